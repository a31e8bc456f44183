//! Why something cannot be done with a worktree.

use std::io;
use std::path::{Path, PathBuf};

use qcr_store::StoreError;

use crate::sessions::SessionError;

const MAX_NAMED: usize = 10;

pub type Result<T = ()> = std::result::Result<T, WorktreeError>;

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum WorktreeError {
    #[error("{} is not in a git checkout, which a worktree needs; run `git init` and commit", .0.display())]
    NotARepository(PathBuf),
    #[error("the branch in {} has no commits yet; make the first one", .0.display())]
    NoCommits(PathBuf),
    #[error("this session has no worktree, so its changes are in its directory already")]
    NoWorktree,
    #[error(
        "session {0} is at work; see `qcr session wait {0}`, or add --now to merge what is there"
    )]
    AtWork(String),
    #[error(
        "the session started from {expected}, but {} is on {found} now; switch back, or add `--into {found}`",
        home.display()
    )]
    OtherBranch { home: PathBuf, expected: String, found: String },
    #[error("{} is on {found}, not {expected}; switch to that first", home.display())]
    NotCheckedOut { home: PathBuf, expected: String, found: String },
    #[error("a merge, rebase or conflict is unfinished in {}; finish or abort it there first", .0.display())]
    Unfinished(PathBuf),
    #[error(
        "nothing was merged: uncommitted changes in {} are in the way ({}); commit or move them first",
        checkout.display(), list(files)
    )]
    InTheWay { checkout: PathBuf, files: Vec<String> },
    #[error(
        "nothing was merged: only git itself can handle a submodule, a nested repository or a file with a filter such as LFS ({}); commit in {}, then use `git merge`",
        list(files), worktree.display()
    )]
    NeedsGit { worktree: PathBuf, files: Vec<String> },
    #[error(
        "session {id} has work in {} that is not merged; run `qcr session merge {id}`, or add --force to discard it",
        path.display()
    )]
    Unmerged { id: String, path: PathBuf },
    #[error(
        "session {id} has ignored files in {} that no merge takes ({}); move them, or add --force to discard them",
        path.display(), list(files)
    )]
    Ignored { id: String, path: PathBuf, files: Vec<String> },
    #[error("git is busy ({0}); try again, or remove the .lock file if no git is running")]
    Locked(String),
    #[error(
        "qcr cannot read a split or sparse index; turn it off with `git update-index --no-split-index` or `git sparse-checkout reapply --no-sparse-index`, or use `git merge`"
    )]
    IndexFormat,
    #[error("git: {0}")]
    Git(String),
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Session(#[from] SessionError),
}

impl WorktreeError {
    pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.into(), source }
    }
}

impl From<git2::Error> for WorktreeError {
    fn from(error: git2::Error) -> Self {
        match error.code() {
            git2::ErrorCode::Locked => Self::Locked(error.message().into()),
            _ if error.message().starts_with("unsupported mandatory extension") => {
                Self::IndexFormat
            }
            _ => Self::Git(error.message().into()),
        }
    }
}

impl From<StoreError> for WorktreeError {
    fn from(error: StoreError) -> Self {
        Self::Session(error.into())
    }
}

impl From<WorktreeError> for SessionError {
    fn from(error: WorktreeError) -> Self {
        match error {
            WorktreeError::Session(error) => error,
            error => Self::Part(error.into()),
        }
    }
}

fn list(files: &[String]) -> String {
    let named = files[..files.len().min(MAX_NAMED)].join(", ");
    match files.len().saturating_sub(MAX_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
