//! What a worktree holds that its home does not.

use git2::{Delta, DiffOptions, ErrorCode, Oid, Patch, Repository};
use qcr_store::Worktree;

use super::error::Result;
use super::{disk, git};

/// A larger file is shown as binary.
const MAX_FILE_BYTES: i64 = 1 << 20;
const MAX_DIFF_BYTES: usize = 16 << 20;

pub struct Change {
    pub path: String,
    pub kind: Delta,
    pub diff: String,
    pub note: String,
}

/// A worktree as it is on disk.
pub struct Work<'a> {
    worktree: &'a Worktree,
    /// `None` if its directory was deleted by hand. Its branch may still have commits.
    pub checkout: Option<Repository>,
}

impl<'a> Work<'a> {
    pub fn open(worktree: &'a Worktree) -> Result<Self> {
        let checkout = worktree.path.exists().then(|| git::open(&worktree.path)).transpose()?;
        Ok(Self { worktree, checkout })
    }

    /// Its latest commit, on whichever branch the session has switched to.
    pub fn tip(&self, shared: &Repository) -> Result<Option<Oid>> {
        match &self.checkout {
            Some(checkout) => Ok(Some(git::head(checkout)?.id())),
            None => git::tip(shared, &self.worktree.branch),
        }
    }

    pub fn is_unmerged(&self) -> Result<bool> {
        let Worktree { repository, home, home_branch, branch, base, .. } = self.worktree;
        if let Some(checkout) = &self.checkout
            && !git::uncommitted(checkout)?.is_empty()
        {
            return Ok(true);
        }
        // Commits in a submodule of the worktree may be nowhere else.
        if disk::git_directory(self.worktree).join("modules").exists() {
            return Ok(true);
        }
        let shared = match Repository::open(repository) {
            Err(error) if error.code() == ErrorCode::NotFound => return Ok(false),
            opened => opened?,
        };
        let mut histories = vec![shared.revparse_single(base)?.id()];
        histories.extend(Repository::open(home).ok().and_then(|home| home.head().ok()?.target()));
        if let Some(home_branch) = home_branch {
            histories.extend(git::tip(&shared, home_branch)?);
        }
        for tip in [self.tip(&shared)?, git::tip(&shared, branch)?].into_iter().flatten() {
            let kept = histories.iter().map(|history| git::contains(&shared, *history, tip));
            if !kept.collect::<Result<Vec<_>>>()?.contains(&true) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What a merge would bring, uncommitted files included.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let home = git::open(&self.worktree.home)?;
        let repository = self.checkout.as_ref().unwrap_or(&home);
        let Some(tip) = self.tip(&home)? else { return Ok(Vec::new()) };
        let base = repository.merge_base(git::head(&home)?.id(), tip)?;
        let tree = |commit| repository.find_commit(commit)?.tree();
        let mut options = DiffOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).show_untracked_content(true);
        options.max_size(MAX_FILE_BYTES);
        let (base, options) = (tree(base)?, Some(&mut options));
        let diff = match self.checkout {
            Some(_) => repository.diff_tree_to_workdir_with_index(Some(&base), options)?,
            None => repository.diff_tree_to_tree(Some(&base), Some(&tree(tip)?), options)?,
        };

        let (mut changes, mut room) = (Vec::new(), MAX_DIFF_BYTES);
        let staged = self.checkout.as_ref().map(Repository::index).transpose()?;
        for (index, delta) in diff.deltas().enumerate() {
            let file = staged.as_ref().zip(delta.old_file().path());
            if delta.status() == Delta::Deleted
                && file.is_some_and(|(staged, path)| git::is_left_out(staged, path))
            {
                continue;
            }
            let patch = Patch::from_diff(&diff, index)?;
            let is_binary = patch.as_ref().is_none_or(|patch| patch.delta().flags().is_binary());
            let text = patch.map(|mut patch| patch.to_buf()).transpose()?;
            let text = text.as_deref().map(String::from_utf8_lossy).unwrap_or_default();
            let hunks = text.find("\n--- ").map_or("", |start| &text[start + 1..]);
            let [old, new] = [delta.old_file(), delta.new_file()].map(|it| u32::from(it.mode()));
            let (diff, note) = if is_binary {
                ("", "binary, or over 1 MiB".into())
            } else if hunks.len() > room {
                ("", "left out, as the whole diff is over 16 MiB".into())
            } else if delta.status() == Delta::Modified && old != new {
                (hunks, format!("mode {:o} to {:o}", old & 0o777, new & 0o777))
            } else {
                (hunks, String::new())
            };
            room -= diff.len();
            let path = delta.new_file().path().map(|path| path.display().to_string());
            let (path, kind) = (path.unwrap_or_default(), delta.status());
            changes.push(Change { path, kind, diff: diff.into(), note });
        }
        Ok(changes)
    }
}
