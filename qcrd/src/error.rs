//! Why the daemon cannot start or go on.

use std::io;
use std::path::{Path, PathBuf};

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum DaemonError {
    #[error(transparent)]
    Home(#[from] qcr_proto::HomeError),
    #[error(transparent)]
    Store(#[from] qcr_store::StoreError),
    #[error("another qcrd already serves {}; stop it with `qcr daemon stop`", .0.display())]
    AlreadyRunning(PathBuf),
    #[error("cannot use {}: {source}; fix it, or set QCR_HOME to another directory", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("the system refused a thread, signal or descriptor: {0}; check `ulimit -a`")]
    System(#[from] io::Error),
    #[error("cannot start {} to take over: {source}; run `qcr daemon start`", path.display())]
    Successor { path: PathBuf, source: io::Error },
    #[error("the gRPC server failed: {0}")]
    Serve(#[from] tonic::transport::Error),
}

impl DaemonError {
    /// For `map_err`: names the file that an I/O error is about.
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { path: path.into(), source }
    }
}
