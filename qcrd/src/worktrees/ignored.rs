//! The ignored files in a worktree that may be nowhere else. No merge takes them home.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use git2::{ObjectType, Oid, Repository, StatusOptions};
use ignore::WalkBuilder;

use super::error::{Result, WorktreeError};
use super::git::workdir;

/// What a build or an install makes again. Some such directories say so in a `CACHEDIR.TAG`.
const MADE_AGAIN: &str = ".DS_Store .build .cache .coverage .dart_tool .eslintcache .gradle \
    .mypy_cache .next .nuxt .parcel-cache .pytest_cache .ruff_cache .svelte-kit .tox .turbo .venv \
    .zig-cache __pycache__ _build bin build coverage dist node_modules obj target vendor venv";
const MADE_AGAIN_EXTENSIONS: &str = "class egg-info o pyc tsbuildinfo";
/// Enough to show what is at stake.
const MAX_FOUND: usize = 10;

/// Some of those that neither a build would make nor `home` has too.
pub fn unique(checkout: &Repository, home: &Path) -> Result<Vec<String>> {
    let (root, mut found) = (workdir(checkout)?, Vec::new());
    let mut options = StatusOptions::new();
    // Without the first two, an ignored file in an untracked directory is passed over.
    options.include_untracked(true).recurse_untracked_dirs(true).include_ignored(true);
    for status in checkout.statuses(Some(&mut options))?.iter() {
        let name = Path::new(OsStr::from_bytes(status.path_bytes())).components().as_path();
        let top = root.join(name);
        if !status.status().is_ignored() || top.is_symlink() || is_made_again(&top) {
            continue;
        }
        let mut walk = WalkBuilder::new(&top);
        walk.standard_filters(false).filter_entry(|entry| !is_made_again(entry.path()));
        for entry in walk.build() {
            let entry = entry.map_err(std::io::Error::other).map_err(WorktreeError::at(&top))?;
            let name = entry.path().strip_prefix(root).unwrap_or(entry.path());
            if entry.file_type().is_some_and(|kind| kind.is_file())
                && !is_copy(entry.path(), &home.join(name))
            {
                found.push(name.display().to_string());
            }
            if found.len() == MAX_FOUND {
                return Ok(found);
            }
        }
    }
    Ok(found)
}

fn is_made_again(path: &Path) -> bool {
    let is_among = |name: Option<&OsStr>, list: &str| {
        name.is_some_and(|name| list.split(' ').any(|listed| name == listed))
    };
    is_among(path.file_name(), MADE_AGAIN)
        || is_among(path.extension(), MADE_AGAIN_EXTENSIONS)
        || path.join("CACHEDIR.TAG").exists()
}

/// A file that cannot be read counts as different. So does a link, which may lead to `file`.
fn is_copy(file: &Path, other: &Path) -> bool {
    let size = |path| fs::symlink_metadata(path).ok().filter(|it| it.is_file()).map(|it| it.len());
    let hash = |path| Oid::hash_file(ObjectType::Blob, path).ok();
    size(file) == size(other) && hash(other).is_some_and(|other| Some(other) == hash(file))
}
