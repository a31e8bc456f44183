//! Puts new content on disk so that a failure leaves the old content whole.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;

use super::entry::{self, directory_of};

/// Makes a file, and its directories. It fails with `AlreadyExists` rather than replace one.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    entry::within(directory_of(path), || {
        let mut draft = draft_beside(path, 0o666)?;
        fill(&mut draft, bytes)?;
        draft.persist_noclobber(path)?;
        Ok(())
    })
}

/// Changes the open `file` at `path` from `old` to `new`.
///
/// A rename is all or nothing, even in a crash. But it makes another file, so one with more names,
/// extended attributes or an owner that cannot be copied is overwritten where it is.
pub fn replace(path: &Path, file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let metadata = file.metadata()?;
    if metadata.nlink() == 1 && !has_attributes(file) {
        match replace_by_rename(path, &metadata, new) {
            // A busy file is a mount point, as a file shared into a container is.
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::PermissionDenied | io::ErrorKind::ResourceBusy
                ) => {}
            done => return done,
        }
    }
    overwrite(file, old, new)
}

fn replace_by_rename(path: &Path, metadata: &Metadata, new: &[u8]) -> io::Result<()> {
    let mut draft = draft_beside(path, 0o600)?;
    fchown(draft.as_file(), Some(metadata.uid()), Some(metadata.gid()))?;
    fill(&mut draft, new)?;
    draft.as_file().set_permissions(metadata.permissions())?;
    draft.persist(path)?;
    Ok(())
}

fn overwrite(file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let (body, growth) = new.split_at(new.len().min(old.len()));
    // The part that needs new space goes first, so a full disk shows before an old byte is touched.
    if let Err(error) = file.write_all_at(growth, old.len() as u64) {
        file.set_len(old.len() as u64)?;
        return Err(error);
    }
    if let Err(error) = file.write_all_at(body, 0) {
        let restored = file.set_len(old.len() as u64).and_then(|()| file.write_all_at(old, 0));
        return Err(match restored {
            Ok(()) => error,
            Err(_) => io::Error::other(format!("{error}; the file may be partly written")),
        });
    }
    file.set_len(new.len() as u64)?;
    file.sync_data()
}

/// Access control lists are among them. A file system that cannot list any has none.
fn has_attributes(file: &File) -> bool {
    let mut names = [0; 1024];
    match rustix::fs::flistxattr(file, &mut names) {
        // The system gives these to every new file by itself.
        Ok(length) => names[..length]
            .split(|byte| *byte == 0)
            .any(|name| !matches!(name, b"" | b"security.selinux" | b"com.apple.provenance")),
        Err(error) => error == rustix::io::Errno::RANGE,
    }
}

fn draft_beside(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder
        .prefix(".qcr-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(directory_of(path))
}

fn fill(draft: &mut NamedTempFile, bytes: &[u8]) -> io::Result<()> {
    draft.as_file_mut().write_all(bytes)?;
    draft.as_file().sync_data()
}
