//! Small questions to a repository, and the commits that qcr makes in it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use git2::{
    AttrCheckFlags, AttrValue, Commit, ErrorClass, ErrorCode, Index, IndexEntryExtendedFlag, Oid,
    Repository, RepositoryState, Signature, Status, StatusOptions,
};

use super::error::{Result, WorktreeError};

/// How long to wait for a lock of git's: an editor's `git status` holds one for a moment.
const LOCK_TRIES: u32 = 40;
const LOCK_PAUSE: Duration = Duration::from_millis(50);

pub enum Combined {
    UpToDate,
    Commit(Oid),
    Conflict(Vec<String>),
}

pub fn open(checkout: &Path) -> Result<Repository> {
    // A file in the git directory, which a sandboxed command may write, says where the files are.
    let is_there = |root: &Path| root.canonicalize().is_ok_and(|root| root == checkout);
    match Repository::open(checkout) {
        Ok(repository) if repository.workdir().is_some_and(is_there) => Ok(repository),
        Err(error) if error.code() != ErrorCode::NotFound => Err(error.into()),
        _ => Err(WorktreeError::NotARepository(checkout.into())),
    }
}

pub fn workdir(repository: &Repository) -> Result<&Path> {
    let root = repository.workdir().map(|root| root.components().as_path());
    root.ok_or_else(|| WorktreeError::NotARepository(repository.path().into()))
}

pub fn head(repository: &Repository) -> Result<Commit<'_>> {
    match repository.head() {
        Err(error) if error.code() == ErrorCode::UnbornBranch => {
            Err(WorktreeError::NoCommits(workdir(repository)?.into()))
        }
        head => Ok(head?.peel_to_commit()?),
    }
}

/// The commit of a branch, if there is such a branch.
pub fn tip(repository: &Repository, branch: &str) -> Result<Option<Oid>> {
    match repository.refname_to_id(&format!("refs/heads/{branch}")) {
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        found => Ok(Some(found?)),
    }
}

/// `None` if HEAD is detached.
pub fn branch(repository: &Repository) -> Result<Option<String>> {
    let head = repository.find_reference("HEAD")?;
    let name = head.symbolic_target_bytes().and_then(|name| name.strip_prefix(b"refs/heads/"));
    Ok(name.map(|name| String::from_utf8_lossy(name).into()))
}

pub fn contains(repository: &Repository, history: Oid, commit: Oid) -> Result<bool> {
    Ok(history == commit || repository.graph_descendant_of(history, commit)?)
}

pub fn has_filter(repository: &Repository, path: &Path) -> Result<bool> {
    let value = repository.get_attr_bytes(path, "filter", AttrCheckFlags::FILE_THEN_INDEX)?;
    Ok(matches!(AttrValue::always_bytes(value), AttrValue::Bytes(_)))
}

pub fn require_settled(repository: &Repository) -> Result {
    if repository.state() != RepositoryState::Clean || repository.index()?.has_conflicts() {
        return Err(WorktreeError::Unfinished(workdir(repository)?.into()));
    }
    Ok(())
}

/// The paths that are staged, changed or untracked.
pub fn uncommitted(repository: &Repository) -> Result<Vec<PathBuf>> {
    let mut options = StatusOptions::new();
    options.include_untracked(true).recurse_untracked_dirs(true);
    let statuses = repository.statuses(Some(&mut options))?;
    let index = repository.index()?;
    let changed = statuses.iter().filter_map(|entry| {
        let path = PathBuf::from(OsStr::from_bytes(entry.path_bytes()));
        (entry.status() != Status::WT_DELETED || !is_left_out(&index, &path)).then_some(path)
    });
    Ok(changed.collect())
}

/// Whether a sparse checkout leaves this file out. libgit2 takes such a file for deleted.
pub fn is_left_out(index: &Index, path: &Path) -> bool {
    index.get_path(path, 0).is_some_and(|entry| {
        IndexEntryExtendedFlag::from_bits_truncate(entry.flags_extended).is_skip_worktree()
    })
}

/// As `git add -A` and `git commit` would, without hooks. A crash leaves the files staged at worst.
pub fn commit_all(repository: &Repository, message: &str) -> Result {
    require_settled(repository)?;
    let (root, paths) = (workdir(repository)?, uncommitted(repository)?);
    if paths.is_empty() {
        return Ok(());
    }
    let mut files = Vec::new();
    for path in &paths {
        if root.join(path).join(".git").exists() || has_filter(repository, path)? {
            files.push(path.display().to_string());
        }
    }
    if !files.is_empty() {
        return Err(WorktreeError::NeedsGit { worktree: root.into(), files });
    }

    let mut index = repository.index()?;
    let is_file = |path: &&PathBuf| root.join(path).symlink_metadata().is_ok_and(|it| !it.is_dir());
    let (present, gone): (Vec<_>, Vec<_>) = paths.iter().partition(is_file);
    gone.into_iter().try_for_each(|path| index.remove_path(path))?;
    for path in present {
        // After `git rm --cached`, a file that is now ignored must stay out.
        if index.get_path(path, 0).is_some() || !repository.is_path_ignored(path)? {
            index.add_path(path)?;
        }
    }
    let (tree, parent) = (repository.find_tree(index.write_tree()?)?, head(repository)?);
    patiently(|| index.write())?;
    if tree.id() != parent.tree_id() {
        let (by, message) = (signature(repository)?, git2::message_prettify(message, None)?);
        patiently(|| repository.commit(Some("HEAD"), &by, &by, &message, &tree, &[&parent]))?;
    }
    Ok(())
}

/// A commit that has both histories. No branch or file changes.
pub fn combine(repository: &Repository, ours: Oid, theirs: Oid, message: &str) -> Result<Combined> {
    if contains(repository, ours, theirs)? {
        return Ok(Combined::UpToDate);
    }
    if contains(repository, theirs, ours)? {
        return Ok(Combined::Commit(theirs));
    }
    let (ours, theirs) = (repository.find_commit(ours)?, repository.find_commit(theirs)?);
    let mut index = repository.merge_commits(&ours, &theirs, None)?;
    if index.has_conflicts() {
        let mut files = Vec::new();
        for conflict in index.conflicts()? {
            let conflict = conflict?;
            let entry = conflict.our.or(conflict.their).or(conflict.ancestor);
            files.extend(entry.map(|entry| String::from_utf8_lossy(&entry.path).into()));
        }
        return Ok(Combined::Conflict(files));
    }
    let tree = repository.find_tree(index.write_tree_to(repository)?)?;
    let (by, message) = (signature(repository)?, git2::message_prettify(message, None)?);
    Ok(Combined::Commit(repository.commit(None, &by, &by, &message, &tree, &[&ours, &theirs])?))
}

/// A checkout writes files before it finds the index locked, so this comes first.
pub fn wait_for_index(repository: &Repository) -> Result {
    let lock = repository.path().join("index.lock");
    let held = || git2::Error::new(ErrorCode::Locked, ErrorClass::Index, lock.to_string_lossy());
    patiently(|| if lock.exists() { Err(held()) } else { Ok(()) })
}

/// Repeats `attempt` for a while if it meets a lock.
pub fn patiently<T>(mut attempt: impl FnMut() -> std::result::Result<T, git2::Error>) -> Result<T> {
    for _ in 0..LOCK_TRIES {
        match attempt() {
            Err(error) if error.code() == ErrorCode::Locked => std::thread::sleep(LOCK_PAUSE),
            done => return Ok(done?),
        }
    }
    Ok(attempt()?)
}

fn signature(repository: &Repository) -> Result<Signature<'static>> {
    Ok(repository.signature().or_else(|_| Signature::now("qcr", "qcr@localhost"))?)
}
