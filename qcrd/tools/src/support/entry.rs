//! Names in a directory, whatever lies behind them: finding one, and making one.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use qcr_core::tool::{Context, ToolError};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

/// An empty path would stand for the session's directory, which is never what was meant here.
pub fn require_named(path: &str) -> Result<&str, ToolError> {
    match path.trim() {
        "" => Err(ToolError::Arguments("a path is empty".into())),
        _ => Ok(path),
    }
}

/// Like [`Context::resolve`], but a link at the end stands for itself and not for its target.
pub fn resolve(path: &str, cx: &Context) -> Result<PathBuf, ToolError> {
    let whole = Path::new(require_named(path)?);
    match (whole.parent().and_then(Path::to_str), whole.file_name()) {
        (Some(parent), Some(name)) if whole != Path::new("~") => Ok(cx.resolve(parent)?.join(name)),
        _ => cx.resolve(path),
    }
}

/// A link that leads nowhere exists too.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Makes `directory` and those above it, then does `work`. If either fails, they are removed again.
pub fn within<T>(directory: &Path, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let missing: Vec<_> = directory.ancestors().take_while(|path| !exists(path)).collect();
    let made = fs::create_dir_all(directory).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => io::ErrorKind::NotADirectory.into(),
        _ => error,
    });
    made.and_then(|()| work()).inspect_err(|_| {
        for path in missing.into_iter().filter(|path| exists(path)) {
            // One that is no longer empty has become someone else's.
            if fs::remove_dir(path).is_err() {
                break;
            }
        }
    })
}

pub fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Renames, but fails with `AlreadyExists` rather than replace anything.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // Network file systems lack the flag.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match exists(to) {
            true => Err(io::ErrorKind::AlreadyExists.into()),
            false => fs::rename(from, to),
        },
        done => Ok(done?),
    }
}
