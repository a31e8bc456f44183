//! Something to mount over, where a path must not come into being.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::policy::Blank;

/// The sticky bit tells a placeholder from the user's own empty file, even after a crash.
const STICKY: u32 = 0o1000;

/// Removing it would lift the mount in every sandbox, so each holds a shared lock, whichever daemon
/// it belongs to, and the last one to leave removes it.
pub struct Placeholder {
    path: PathBuf,
    blank: Blank,
    lock: File,
}

impl Placeholder {
    /// `None` if the real thing is there.
    pub fn hold(path: &Path, blank: Blank) -> io::Result<Option<Self>> {
        loop {
            let attempt = match path.symlink_metadata() {
                Ok(found) if found.mode() & STICKY == 0 => return Ok(None),
                Ok(_) => File::open(path),
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    make(path, blank)?;
                    continue;
                }
                Err(error) => return Err(error),
            };
            let lock = match attempt {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                opened => opened?,
            };
            lock.lock_shared()?;
            // Its last holder may have removed it meanwhile.
            if lock.metadata()?.nlink() > 0 {
                return Ok(Some(Self { path: path.into(), blank, lock }));
            }
        }
    }

    fn remove(&self) -> io::Result<()> {
        if self.lock.try_lock().is_err() || self.lock.metadata()?.nlink() == 0 {
            return Ok(());
        }
        match self.blank {
            Blank::Directory if self.path.read_dir()?.next().is_none() => {
                fs::remove_dir(&self.path)
            }
            Blank::File(text) if fs::read(&self.path)? == text.as_bytes() => {
                fs::remove_file(&self.path)
            }
            // Someone outside the sandbox has put it to use.
            _ => {
                let mode = self.lock.metadata()?.mode() & !STICKY;
                self.lock.set_permissions(Permissions::from_mode(mode))
            }
        }
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        if let Err(error) = self.remove() {
            tracing::warn!(path = %self.path.display(), %error, "cannot remove a placeholder");
        }
    }
}

fn make(path: &Path, blank: Blank) -> io::Result<()> {
    let made = match blank {
        Blank::Directory => DirBuilder::new().mode(STICKY | 0o777).create(path),
        // It appears whole, since git may read it at any moment.
        Blank::File(text) => {
            let mut file = tempfile::Builder::new()
                .permissions(Permissions::from_mode(STICKY | 0o666))
                .tempfile_in(path.parent().unwrap_or(path))?;
            file.write_all(text.as_bytes())?;
            file.persist_noclobber(path).map(drop).map_err(io::Error::from)
        }
    };
    match made {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        made => made,
    }
}
