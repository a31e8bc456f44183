//! Requests to a provider, with its refusals as failures.

use std::time::Duration;

use qcr_http::read_into;
use reqwest::{RequestBuilder, Response};

use crate::failure::Failure;

/// For a request that is not a model's reply: a list, a token.
pub(crate) const SMALL_REQUEST_LIMIT: Duration = Duration::from_secs(30);
const MAX_DOCUMENT_BYTES: usize = 16 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// An error's body comes with its head, unless the server is broken.
const ERROR_BODY_LIMIT: Duration = Duration::from_secs(10);

/// Sends a request, and turns any status but success into a failure.
pub(crate) async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    let mut response = request.send().await?;
    if response.status().is_success() {
        return Ok(response);
    }
    let mut body = Vec::new();
    let read = read_into(&mut body, &mut response, MAX_ERROR_BYTES);
    if !matches!(tokio::time::timeout(ERROR_BODY_LIMIT, read).await, Ok(Ok(true))) {
        tracing::debug!("an error's body was cut short");
    }
    Err(Failure::from_response(response.status(), response.headers(), &body))
}

/// Reads a whole body that is not a stream.
pub(crate) async fn read(mut response: Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    let whole = read_into(&mut body, &mut response, MAX_DOCUMENT_BYTES).await?;
    if whole { Ok(body) } else { Err(Failure::too_large(MAX_DOCUMENT_BYTES)) }
}

/// Sends a small request and reads its answer.
pub(crate) async fn fetch(request: RequestBuilder) -> Result<Vec<u8>, Failure> {
    read(send(request.timeout(SMALL_REQUEST_LIMIT)).await?).await
}
