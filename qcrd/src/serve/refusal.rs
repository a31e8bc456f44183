//! Turning an HTTP request down.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use qcr_core::agent::CommandError;
use serde_json::json;

use crate::sessions::SessionError;

#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    /// One line with the cause and the next step.
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }
}

impl From<SessionError> for Refusal {
    fn from(error: SessionError) -> Self {
        let status = match &error {
            SessionError::NotFound(_) | SessionError::Deleted => StatusCode::NOT_FOUND,
            SessionError::Exiting | SessionError::Setup(_) => StatusCode::SERVICE_UNAVAILABLE,
            SessionError::Command(CommandError::QueueFull) => StatusCode::TOO_MANY_REQUESTS,
            SessionError::Crashed
            | SessionError::Store(_)
            | SessionError::Command(CommandError::Save(_) | CommandError::Unreadable(_)) => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(json!({ "error": self.message }))).into_response()
    }
}
