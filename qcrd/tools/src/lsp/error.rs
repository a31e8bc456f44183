use std::time::Duration;

use qcr_core::tool::ToolError;

/// Why a server gave no answer. All but the last follow "The language server …" in a sentence.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}. The next call starts it again")]
    Ended(String),
    #[error("is still busy with the project after {0:?}. Try again later, or use Grep")]
    Busy(Duration),
    #[error("refused the request: {message}")]
    Refused { code: i64, message: String },
    #[error("gave an answer that does not follow the protocol: {0}")]
    Malformed(String),
    #[error("does not offer {0}. Use Grep")]
    Unsupported(&'static str),
    /// The trouble is with a file, not with the server.
    #[error("{0}")]
    File(String),
}

impl Error {
    pub fn of_server(self, command: &str) -> ToolError {
        ToolError::Failed(match self {
            Self::File(problem) => problem,
            error => format!("The language server `{command}` {error}."),
        })
    }
}

impl From<ToolError> for Error {
    fn from(error: ToolError) -> Self {
        Self::File(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(qcr_core::text::one_line(&error.to_string(), 300))
    }
}
