//! The files by which a client and a daemon find each other.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// `sun_path` holds 104 bytes on macOS and 108 on Linux.
const MAX_SOCKET_PATH: usize = 100;

/// The directory that one daemon owns: `QCR_HOME`, or `~/.qcr`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home(PathBuf);

#[derive(Debug, thiserror::Error)]
pub enum HomeError {
    #[error("cannot find your home directory; set QCR_HOME to a directory for qcr's files")]
    Unknown,
    #[error("cannot use {} for qcr's files: {source}; fix it or set QCR_HOME", path.display())]
    Unusable { path: PathBuf, source: io::Error },
}

impl Home {
    /// The home that this process's environment names. It is created if need be.
    pub fn from_env() -> Result<Self, HomeError> {
        let path = std::env::var_os("QCR_HOME").filter(|value| !value.is_empty());
        let path = PathBuf::from(path.unwrap_or_else(|| "~/.qcr".into()));
        // Service files and editors pass `~` on unexpanded.
        match path.strip_prefix("~") {
            Ok(rest) => Self::at(&dirs::home_dir().ok_or(HomeError::Unknown)?.join(rest)),
            Err(_) => Self::at(&path),
        }
    }

    /// The home at `path`, which is created if need be.
    pub fn at(path: &Path) -> Result<Self, HomeError> {
        // Every spelling of one directory must lead to the same socket.
        let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
        let resolved = created.and_then(|()| path.canonicalize());
        resolved.map(Self).map_err(|source| HomeError::Unusable { path: path.into(), source })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The daemon's socket. It depends on no variable, so every shell and service agrees on it.
    pub fn socket(&self) -> PathBuf {
        let near = self.0.join("run/qcrd.sock");
        if near.as_os_str().len() <= MAX_SOCKET_PATH {
            return near;
        }
        let uid = rustix::process::geteuid().as_raw();
        format!("/tmp/qcr-{uid}/{}.sock", self.digest()).into()
    }

    /// A short name that tells this home from others.
    pub fn digest(&self) -> String {
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(self.0.as_os_str().as_bytes()))
    }

    /// The file that the daemon keeps locked for as long as it lives.
    pub fn lock_file(&self) -> PathBuf {
        self.0.join("qcrd.lock")
    }

    /// Exists while the daemon is stopped on purpose, so that attached clients leave it stopped.
    pub fn stopped_marker(&self) -> PathBuf {
        self.0.join("qcrd.stopped")
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("qcr.db")
    }

    pub fn log_file(&self) -> PathBuf {
        self.0.join("logs/qcrd.log")
    }
}

/// Makes sure that `path` is a real directory that only this user can enter.
pub fn make_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let metadata = path.symlink_metadata()?;
    if !metadata.is_dir() || metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            "it is a link or belongs to another user",
        ));
    }
    if metadata.mode() & 0o077 != 0 {
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}
