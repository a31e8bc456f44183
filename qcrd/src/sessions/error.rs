//! Why a request about a session fails.

use qcr_core::agent::CommandError;
use qcr_store::StoreError;

use super::workshop::WorkshopError;

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("no session matches {0:?}; see `qcr session list`")]
    NotFound(String),
    #[error("{query:?} matches several sessions ({candidates}); give more of the id")]
    Ambiguous { query: String, candidates: String },
    #[error("session {0} still has work; stop it with `qcr session cancel {0}` first")]
    Busy(String),
    #[error("qcrd is exiting")]
    Exiting,
    #[error("the session's task crashed; see `qcr daemon logs`")]
    Crashed,
    #[error(
        "the session is deleted, but not its saved output in {path}: {source}; remove that by hand"
    )]
    OutputsLeft { path: String, source: std::io::Error },
    #[error(transparent)]
    Setup(#[from] WorkshopError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Command(#[from] CommandError),
}
