//! Why a plugin was not installed, updated or removed.

use std::io;
use std::path::{Path, PathBuf};

use crate::problem::Problem;

/// Each is one line with the cause and the next step. After any of them, nothing has changed.
#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("{0:?} is neither a folder nor a git URL; give one such as https://host/plugin.git")]
    UnknownSource(String),
    #[error("the URL holds a password, which would be stored; give it to a git credential helper")]
    Password,
    #[error("git could not fetch {url}: {cause}; check the URL and your access to it")]
    Git { url: String, cause: String },
    #[error("{0} holds no plugin; it needs a plugin.json, or commands, skills, agents or hooks")]
    NoPlugin(String),
    #[error("{0} is not a marketplace; leave the plugin's name out")]
    NoMarketplace(String),
    #[error("that is a marketplace, so add the name of one of its plugins: {0}")]
    Ambiguous(String),
    #[error("the marketplace has no plugin called {name:?}; {hint}")]
    NotListed { name: String, hint: String },
    #[error(
        "the marketplace's source for {name:?} {problem}; install it from a folder or a git URL"
    )]
    Entry { name: String, problem: &'static str },
    #[error("{0:?} is already installed; use `qcr plugin update`, or remove it first")]
    Installed(String),
    #[error("no plugin called {name:?} is in {}; see `qcr plugin list`, and add --project for a project's", folder.display())]
    NotInstalled { name: String, folder: PathBuf },
    #[error(
        "{0:?} was put in place by hand, so qcr knows no source for it; update it the same way"
    )]
    NoSource(String),
    #[error("the source now calls it {0:?}; remove the old plugin and install that")]
    Renamed(String),
    #[error("the project says where its plugins come from, and it is not trusted; see `qcr trust`")]
    Untrusted,
    #[error(transparent)]
    Broken(#[from] Problem),
    #[error("{}: {source}; nothing was changed", path.display())]
    Io { path: PathBuf, source: io::Error },
}

impl InstallError {
    /// For `map_err`.
    pub(super) fn at<E: Into<io::Error>>(path: &Path) -> impl FnOnce(E) -> Self {
        move |error| Self::Io { path: path.into(), source: error.into() }
    }
}
