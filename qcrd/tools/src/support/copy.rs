//! Copies a tree so that it appears whole or not at all.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;

use super::cancel::Cancel;
use super::entry::{self, directory_of};
use super::file;
use super::tree::{Entry, Tree};

/// A cancel is noticed between pieces of this size.
const PIECE_BYTES: u64 = 8 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Duplicate,
    /// The original is about to be deleted, so files keep their times and are synced.
    Replace,
}

/// `destination` must not exist, and its directory must. Links are copied as links.
pub fn tree(tree: &Tree, destination: &Path, purpose: Purpose, cancel: &Cancel) -> io::Result<()> {
    let staging = tempfile::Builder::new().prefix(".qcr-").tempdir_in(directory_of(destination))?;
    let draft = staging.path().join("draft");
    for entry in &tree.entries {
        cancel.check()?;
        one(entry, &tree.moved(entry, &draft), purpose, cancel).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot copy {}: {error}", entry.path.display()))
        })?;
    }
    entry::rename(&draft, destination)?;
    // Last, since a read-only directory can be neither filled, renamed nor cleared away.
    for entry in tree.entries.iter().rev().filter(|entry| entry.kind.is_dir()) {
        fs::set_permissions(tree.moved(entry, destination), permissions(&entry.path.metadata()?))?;
    }
    staging.close()
}

fn one(entry: &Entry, to: &Path, purpose: Purpose, cancel: &Cancel) -> io::Result<()> {
    if entry.kind.is_dir() {
        return fs::DirBuilder::new().mode(0o700).create(to);
    }
    if entry.kind.is_symlink() {
        return symlink(entry.path.read_link()?, to);
    }
    let (source, metadata) = file::open(&entry.path, &file::options())?;
    let mut copy: File = OpenOptions::new().write(true).create_new(true).mode(0o600).open(to)?;
    while io::copy(&mut (&source).take(PIECE_BYTES), &mut copy)? > 0 {
        cancel.check()?;
    }
    copy.set_permissions(permissions(&metadata))?;
    if purpose == Purpose::Replace {
        copy.set_modified(metadata.modified()?)?;
        copy.sync_all()?;
    }
    Ok(())
}

/// Without the set-id bits, as the copy may have another owner.
fn permissions(metadata: &Metadata) -> Permissions {
    Permissions::from_mode(metadata.mode() & 0o1777)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cancelled_copy_leaves_nothing() {
        let (root, cancel) = (tempfile::tempdir().unwrap(), Cancel::default());
        fs::write(root.path().join("a"), "text").unwrap();
        let source = Tree::read(root.path().join("a"), &cancel).unwrap();
        cancel.set();
        assert!(tree(&source, &root.path().join("b"), Purpose::Duplicate, &cancel).is_err());
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    }
}
