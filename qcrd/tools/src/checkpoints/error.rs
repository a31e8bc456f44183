//! Why a checkpoint cannot be made or used.

use std::io;
use std::path::{Path, PathBuf};

use qcr_core::tool::ToolError;

/// More files and directories than this are not looked at in one go.
pub const MAX_ENTRIES: usize = 200_000;

#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    #[error("{}: {source}; check its permissions and the free disk space", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("the checkpoint store failed: {}; check the free disk space", .0.message())]
    Objects(#[from] git2::Error),
    #[error("there are over {MAX_ENTRIES} files to look at; list large directories in .gitignore")]
    TooMany,
    #[error("the project is a whole home directory; start qcr in a directory of its own")]
    WholeHome,
    #[error("the checkpoints from that far back were dropped; checkpoints.keep sets how many stay")]
    Dropped,
    #[error("this session has no change to {0} left to undo")]
    NoEdit(String),
    #[error("{name} {reason}")]
    Refused { name: String, reason: Reason },
}

pub type Result<T = ()> = std::result::Result<T, CheckpointError>;

/// For `map_err`: names the file that an I/O error is about.
pub fn at(path: &Path) -> impl FnOnce(io::Error) -> CheckpointError {
    move |source| CheckpointError::Io { path: path.into(), source }
}

impl From<CheckpointError> for ToolError {
    fn from(error: CheckpointError) -> Self {
        Self::Failed(format!("Nothing was changed: {error}."))
    }
}

/// Why a path stays as it is. Each reads on from a file's name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Reason {
    #[error("has been changed by someone else since")]
    Changed,
    #[error("may have been changed by someone else")]
    Unsure,
    #[error("has no saved copy: it is too large, unreadable, a special file or git's own")]
    Unkept,
    #[error("was renamed only in case; rename it back by hand")]
    Recased,
    #[error("is blocked by something that this session did not put there")]
    Blocked,
    #[error("stays, since it holds ignored files or someone else's")]
    NotEmpty,
    #[error("could not be restored: {0}")]
    Failed(String),
}

impl Reason {
    /// Whether something that the session did would still stand.
    pub fn is_conflict(&self) -> bool {
        *self != Self::NotEmpty
    }
}
