//! Why the listener cannot be turned on, or a caller cannot have its way.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

use crate::sessions::SessionError;

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("the listener is off; turn it on with `qcr serve`")]
    Off,
    #[error("the listener serves {}; turn it off first with `qcr serve stop`", .0.display())]
    OtherProject(PathBuf),
    #[error("cannot listen on {address}: {source}; choose another with --port or --bind")]
    Bind { address: SocketAddr, source: io::Error },
    #[error("on {0}, say by which names other machines reach this one: add --allow-host NAME")]
    NoHosts(IpAddr),
    #[error("{0:?} is not a host; give a name or an IP address, such as box.example.com")]
    BadHost(String),
    #[error("{0:?} in serve.cors_origins is not an origin; write it as http://localhost:3000")]
    BadOrigin(String),
    #[error("cannot serve the page in {}: {cause}", path.display())]
    Page { path: PathBuf, cause: String },
    #[error("cannot use {}: {source}; fix or remove it", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("cannot keep this shell's environment: {0}; check XDG_RUNTIME_DIR")]
    Environment(io::Error),
    #[error("the system gave no random bytes for a token: {0}")]
    Random(getrandom::Error),
    #[error("this goes beyond the served mode and rules; allow it in a terminal: qcr approve {0}")]
    Loosens(String),
    #[error("a caller cannot renew a budget; allow it in a terminal: qcr approve {0}")]
    Budget(String),
    #[error("the listener is closing; the turn is not lost, so connect again to rejoin it")]
    Closing,
    #[error(transparent)]
    Session(#[from] SessionError),
}

impl ServeError {
    /// For `map_err`: names the file that an I/O error is about.
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { path: path.into(), source }
    }
}
