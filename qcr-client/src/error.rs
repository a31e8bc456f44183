//! What can go wrong between a client and the daemon.

use std::io;

use qcr_proto::{HomeError, VERSION};
use tonic::{Code, Status};

use crate::service::ManagerError;

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Home(#[from] HomeError),
    #[error("cannot use the current directory: {0}; change to another one")]
    Directory(io::Error),
    #[error("qcrd did not start: {0}")]
    Start(String),
    #[error("qcrd is stopped; start it with `qcr daemon start`")]
    Stopped,
    #[error("cannot reach qcrd: {0}; see `qcr daemon logs`")]
    Unreachable(String),
    #[error("qcrd does not answer; end the process whose id is in qcrd.lock under QCR_HOME")]
    Frozen,
    #[error("qcrd has not exited yet; see `qcr daemon logs`")]
    NotExited,
    #[error("qcrd {daemon} is too old for qcr {VERSION}, and {why}")]
    OlderDaemon { daemon: String, why: String },
    #[error("{0}; mend the service, or run `qcr daemon uninstall` to do without it")]
    Service(#[from] ManagerError),
    /// The daemon understood the call and refused it.
    #[error("{}", .0.message())]
    Refused(Box<Status>),
}

impl Error {
    /// The gRPC code of a refusal.
    pub fn code(&self) -> Option<Code> {
        if let Self::Refused(status) = self { Some(status.code()) } else { None }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        if is_disconnect(&status) {
            Self::Unreachable(status.message().into())
        } else {
            Self::Refused(Box::new(status))
        }
    }
}

/// A status made on this side has a source; one that the daemon sent has none.
pub(crate) fn is_disconnect(status: &Status) -> bool {
    status.code() == Code::Unavailable || std::error::Error::source(status).is_some()
}
