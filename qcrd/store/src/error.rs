//! What can go wrong with the database.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {}: {source}; check its permissions and the free disk space", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("cannot open {}: {source}; {}", path.display(), advice(source))]
    Open { path: PathBuf, source: rusqlite::Error },
    #[error("cannot upgrade {}: {source}; move it aside to start afresh", path.display())]
    Upgrade { path: PathBuf, source: Box<rusqlite_migration::Error> },
    #[error("{} was written by a newer qcr and is left untouched; upgrade qcr", path.display())]
    Newer { path: PathBuf },
    #[error("cannot read {}: {source}; {}", path.display(), advice(source))]
    Read { path: PathBuf, source: rusqlite::Error },
    #[error("cannot save to {}: {source}; {}", path.display(), advice(source))]
    Write { path: PathBuf, source: rusqlite::Error },
    #[error("cannot sync {}: {source}; check the disk", path.display())]
    Sync { path: PathBuf, source: io::Error },
    #[error(
        "event {cursor} of this session is damaged ({cause}); `qcr session show` prints the rest"
    )]
    Damaged { cursor: u64, cause: String },
}

impl StoreError {
    /// For `map_err`: names the file that an I/O error is about.
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { path: path.into(), source }
    }
}

pub(crate) fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn advice(error: &rusqlite::Error) -> &'static str {
    match error.sqlite_error_code() {
        _ if is_damage(error) => "`qcr daemon repair` saves all that can still be read",
        Some(ErrorCode::DatabaseBusy) => "close the other program that has it open",
        Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            "make it, the files beside it and their directory writable"
        }
        Some(ErrorCode::CannotOpen) => "check its permissions, the free disk space and `ulimit -n`",
        _ => "free some space or check the disk",
    }
}
