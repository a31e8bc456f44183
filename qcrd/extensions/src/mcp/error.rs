//! What can go wrong with a server.

use std::time::Duration;

use qcr_core::text::one_line;
use qcr_http::root_cause;
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::streamable_http_client::StreamableHttpError;

/// Each is one line, to follow the server's name.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("is not configured; `qcr mcp list` shows those that are")]
    Unknown,
    #[error("is turned off by \"disabled\" in its entry")]
    Disabled,
    #[error("belongs to a project that is not trusted; run `qcr trust`")]
    Untrusted,
    #[error("has a wrong entry in {origin}: {problem}")]
    Entry { origin: String, problem: String },
    #[error("did not start: {0}")]
    Start(String),
    #[error("did not answer in {} s", .0.as_secs())]
    Timeout(Duration),
    #[error("was lost: {0}")]
    Lost(String),
    #[error("answered with an error: {0}")]
    Refused(String),
    #[error("gave an answer that qcr cannot use: {0}")]
    Protocol(String),
    /// With the `WWW-Authenticate` header, which says where to sign in and for what.
    #[error("needs a sign-in")]
    Unauthorized(Option<String>),
    #[error("could not be signed in to: {0}")]
    SignIn(String),
    #[error("has saved tokens that cannot be used: {0}")]
    Tokens(String),
}

impl Error {
    /// With the server's name and the next step.
    pub fn explain(&self, server: &str) -> String {
        let next = match self {
            Self::Unauthorized(_) => format!("; run `qcr mcp login {server}`"),
            Self::Tokens(_) => format!("; run `qcr mcp logout {server}`, and sign in again"),
            Self::Start(_) | Self::Timeout(_) | Self::Lost(_) => {
                format!("; see `qcr mcp logs {server}`")
            }
            _ => String::new(),
        };
        format!("the MCP server {server} {}{next}", one_line(&self.to_string(), 2_000))
    }

    /// A server may quote what it was sent.
    pub(super) fn without(mut self, secrets: &[String]) -> Self {
        if let Self::Start(text)
        | Self::Lost(text)
        | Self::Refused(text)
        | Self::Protocol(text)
        | Self::SignIn(text) = &mut self
        {
            hide(text, secrets);
        }
        self
    }
}

pub(super) fn hide(text: &mut String, secrets: &[String]) {
    secrets.iter().for_each(|secret| *text = text.replace(secret, "[hidden]"));
}

impl From<ServiceError> for Error {
    fn from(error: ServiceError) -> Self {
        match error {
            _ if error.is_authorization_required() || error.auth_challenge().is_some() => {
                Self::Unauthorized(error.auth_challenge().map(String::from))
            }
            // Its data may hold all that is of use, such as the page that the user must open.
            ServiceError::McpError(error) => {
                let data = error.data.map(|data| format!(" {data}")).unwrap_or_default();
                Self::Refused(format!("{}{data}", error.message))
            }
            ServiceError::TransportSend(error) => Self::Lost(cause(&*error.error)),
            ServiceError::TransportClosed => Self::Lost("it closed the connection".into()),
            other => Self::Protocol(other.to_string()),
        }
    }
}

impl From<ClientInitializeError> for Error {
    fn from(error: ClientInitializeError) -> Self {
        use ClientInitializeError::{ConnectionClosed, LegacyFallbackFailed, TransportError};
        match error {
            _ if error.is_authorization_required() || error.auth_challenge().is_some() => {
                Self::Unauthorized(error.auth_challenge().map(String::from))
            }
            LegacyFallbackFailed { fallback, .. } => Self::from(*fallback),
            TransportError { error, .. } => Self::Start(cause(&*error.error)),
            ConnectionClosed(_) => Self::Start("it closed the connection".into()),
            other => Self::Start(other.to_string()),
        }
    }
}

/// The outer errors of an HTTP client quote the URL, which may hold a key.
fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => root_cause(error).to_string(),
        _ => root_cause(error).to_string(),
    }
}
