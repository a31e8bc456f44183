//! Small JSON requests to a service that is no model provider, over a session's own network set-up.

use qcr_core::env::Env;
use qcr_http::Clients;
pub use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use crate::failure::{Failure, Peer};
use crate::http;
use crate::{SetupError, url};

#[derive(Clone, Default)]
pub struct ServiceClient(Clients);

pub struct ServiceRequest<'a> {
    /// The service's name, for errors.
    pub service: &'a str,
    pub base: &'a str,
    pub method: Method,
    /// Segments below `base`. Like the query's pairs, they are escaped.
    pub path: &'a [&'a str],
    pub query: &'a [(&'a str, &'a str)],
    pub body: Option<Value>,
}

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error(transparent)]
    Url(#[from] SetupError),
    #[error("{service} answered {status}")]
    Refused { service: String, status: u16 },
    #[error("{0}")]
    Failed(String),
}

impl ServiceClient {
    /// Returns the body of a successful answer.
    pub async fn send(
        &self,
        request: ServiceRequest<'_>,
        env: &Env,
    ) -> Result<Vec<u8>, ServiceError> {
        let ServiceRequest { service, base, method, path, query, body } = request;
        let mut url = url::below(&url::parse(base, &format!("the address of {service}"))?, path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let fetch = async {
            let request = self.0.network(env).client(&url).await?.request(method, url);
            let request = match body {
                Some(body) => {
                    request.header(CONTENT_TYPE, "application/json").body(body.to_string())
                }
                None => request,
            };
            http::fetch(request).await
        };
        fetch.await.map_err(|failure: Failure| match failure.status() {
            Some(status) => ServiceError::Refused { service: service.into(), status },
            None => {
                let peer = Peer { provider: service, key_advice: "", secrets: Vec::new() };
                ServiceError::Failed(failure.explain(&peer).message)
            }
        })
    }
}
