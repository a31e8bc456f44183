//! A worktree's files: making them, removing them, and clearing the locks that a crash left.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use git2::{BranchType, ErrorCode, Repository, WorktreeAddOptions};
use qcr_core::paths::WORKTREE_SOURCE;
use qcr_store::Worktree;

use super::error::{Result, WorktreeError};
use super::git::{self, patiently};

/// `source` is the project whose settings and trust it has.
pub fn make(worktree: &Worktree, source: &Path) -> Result {
    let folder = folder(worktree);
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(folder.join(WORKTREE_SOURCE), source.as_os_str().as_bytes()))
        .map_err(WorktreeError::at(folder))?;
    let repository = Repository::open(&worktree.repository)?;
    let branch = match repository.find_branch(&worktree.branch, BranchType::Local) {
        Err(error) if error.code() == ErrorCode::NotFound => {
            let base = repository.revparse_single(&worktree.base)?.peel_to_commit()?;
            patiently(|| repository.branch(&worktree.branch, &base, false))?
        }
        found => found?,
    };
    let mut options = WorktreeAddOptions::new();
    options.reference(Some(branch.get()));
    repository.worktree(name(worktree), &worktree.path, Some(&options))?;
    Ok(())
}

/// Removes whatever there is of it but its branch.
pub fn clear(worktree: &Worktree) -> Result {
    for directory in [folder(worktree), &git_directory(worktree)] {
        unless_absent(fs::remove_dir_all(directory)).map_err(WorktreeError::at(directory))?;
    }
    Ok(())
}

/// Removes its branch too.
pub fn wipe(worktree: &Worktree) -> Result {
    clear(worktree)?;
    let repository = match Repository::open(&worktree.repository) {
        Err(error) if error.code() == ErrorCode::NotFound => return Ok(()),
        opened => opened?,
    };
    // The user may have checked the branch out to have a look.
    let at_home = Repository::open(&worktree.home).ok().map(|home| git::branch(&home));
    if git::tip(&repository, &worktree.branch)?.is_some()
        && at_home.transpose()?.flatten().as_ref() != Some(&worktree.branch)
    {
        let mut branch = repository.find_reference(&format!("refs/heads/{}", worktree.branch))?;
        patiently(|| branch.delete())?;
    }
    Ok(())
}

/// Where git keeps this worktree's index, HEAD and submodules.
pub fn git_directory(worktree: &Worktree) -> PathBuf {
    worktree.repository.join("worktrees").join(name(worktree))
}

/// Removes the locks on a checkout's index, HEAD and branch, if they were taken at such a time.
pub fn unlock_checkout(checkout: &Repository, is_stale: &dyn Fn(SystemTime) -> bool) -> Result {
    let branch = git::branch(checkout)?.map(|name| format!("refs/heads/{name}.lock"));
    let own = ["index.lock", "HEAD.lock"].map(|name| checkout.path().join(name));
    let mut locks = own.into_iter().chain(branch.map(|lock| checkout.commondir().join(lock)));
    locks.try_for_each(|lock| unlock(&lock, is_stale))
}

/// The same for the locks that making and deleting the worktree's branch take.
pub fn unlock_branch(worktree: &Worktree, is_stale: &dyn Fn(SystemTime) -> bool) -> Result {
    let locks = [format!("refs/heads/{}.lock", worktree.branch), "packed-refs.lock".into()];
    locks.iter().try_for_each(|lock| unlock(&worktree.repository.join(lock), is_stale))
}

fn unlock(lock: &Path, is_stale: &dyn Fn(SystemTime) -> bool) -> Result {
    let taken = match lock.metadata() {
        // With reftable, `refs/heads` is a file.
        Err(error) if error.kind() == ErrorKind::NotADirectory => return Ok(()),
        metadata => metadata.and_then(|metadata| metadata.modified()),
    };
    let removed = taken.and_then(|at| if is_stale(at) { fs::remove_file(lock) } else { Ok(()) });
    unless_absent(removed).map_err(WorktreeError::at(lock))
}

/// Of its folder, its git directory and the directory of its branch.
fn name(worktree: &Worktree) -> &str {
    worktree.branch.split('/').next().unwrap_or_default()
}

fn folder(worktree: &Worktree) -> &Path {
    worktree.path.parent().unwrap_or(&worktree.path)
}

fn unless_absent(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
