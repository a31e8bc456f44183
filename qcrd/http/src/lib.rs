//! The HTTP plumbing that providers and web tools share.
//!
//! [`Clients`] keeps the daemon's connections, and gives each session a [`Network`] that follows
//! its own proxy and certificate variables.

mod address;
mod clients;

pub use address::{PrivateAddress, host_of, is_private_host};
pub use clients::{Clients, Network};
use reqwest::Response;

/// Why there is no client for a URL.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    #[error("the proxy's URL is not valid; correct HTTPS_PROXY, HTTP_PROXY or ALL_PROXY")]
    Proxy,
    #[error(
        "found no root certificates{cause}; install the system's, or point SSL_CERT_FILE at a PEM file"
    )]
    NoRoots { cause: String },
    #[error("{0}")]
    Private(#[from] PrivateAddress),
    #[error(transparent)]
    Client(#[from] reqwest::Error),
}

/// The innermost error, which is the one that says what happened.
pub fn root_cause<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> &'a (dyn std::error::Error + 'static) {
    error.source().map_or(error, root_cause)
}

/// Reads up to `limit` bytes of a body, and returns whether that was all of it. After a failure,
/// `body` holds what had arrived.
pub async fn read_into(
    body: &mut Vec<u8>,
    response: &mut Response,
    limit: usize,
) -> reqwest::Result<bool> {
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            body.truncate(limit);
            return Ok(false);
        }
    }
    Ok(true)
}
