//! What can go wrong with the database.

use std::io;
use std::path::PathBuf;

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot open {}: {cause}; fix it, or move it aside to start afresh", path.display())]
    Open { path: PathBuf, cause: String },
    #[error("{} was written by a newer qcr and is left untouched; upgrade qcr", path.display())]
    Newer { path: PathBuf },
    #[error("cannot read {}: {source}; check the disk", path.display())]
    Read { path: PathBuf, source: rusqlite::Error },
    #[error("cannot save to {}: {source}; free some space or check the disk", path.display())]
    Write { path: PathBuf, source: rusqlite::Error },
    #[error("cannot sync {}: {source}; check the disk", path.display())]
    Sync { path: PathBuf, source: io::Error },
    #[error(
        "event {cursor} of this session is damaged ({cause}); `qcr session show` prints the rest"
    )]
    Damaged { cursor: u64, cause: String },
}
