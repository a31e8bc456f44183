//! Why a request about a session fails.

use qcr_core::agent::CommandError;
use qcr_store::StoreError;
use qcr_tools::checkpoints::CheckpointError;

use super::workshop::WorkshopError;

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("no session matches {0:?}; see `qcr session list`")]
    NotFound(String),
    #[error("the session was deleted")]
    Deleted,
    #[error("{query:?} matches several sessions ({candidates}); give more of the id")]
    Ambiguous { query: String, candidates: String },
    #[error("session {0} still has work; stop it with `qcr session cancel {0}` first")]
    Busy(String),
    /// From a part of the daemon that is built on sessions.
    #[error(transparent)]
    Part(Box<dyn std::error::Error + Send + Sync>),
    #[error("qcrd is exiting")]
    Exiting,
    #[error("the session's task crashed; see `qcr daemon logs`")]
    Crashed,
    #[error(
        "the session is deleted, but not its saved output in {path}: {source}; remove that by hand"
    )]
    OutputsLeft { path: String, source: std::io::Error },
    #[error("the session is deleted, but not all of its checkpoints: {0}")]
    CheckpointsLeft(CheckpointError),
    #[error("the session is deleted, but its room in the database is not freed yet: {0}")]
    SpaceLeft(StoreError),
    #[error(transparent)]
    Rewind(#[from] RewindError),
    #[error(transparent)]
    Setup(#[from] WorkshopError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Command(#[from] CommandError),
}

#[derive(Debug, thiserror::Error)]
pub enum RewindError {
    #[error("this session has no checkpoint {0}; list them with `qcr session rewind ID`")]
    NoSuchCheckpoint(u32),
    #[error("there is nothing to undo: {0}")]
    NothingToUndo(String),
    #[error("the session has moved on meanwhile; see where it stands with `qcr session rewind ID`")]
    Moved,
    #[error(transparent)]
    Checkpoints(#[from] CheckpointError),
}
