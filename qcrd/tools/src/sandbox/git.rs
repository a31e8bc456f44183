//! Lets a command commit, but not plant a program that git would later run outside the sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use qcr_core::paths::follow_links;
use qcr_core::tool::ToolError;
use qcr_exec::{Access, Blank, Policy};

use super::freeze;

/// In a git directory, each with what means the same as its absence.
const FROZEN: &[(&str, Blank)] = &[
    // It names the directory whose config and hooks count.
    ("commondir", Blank::File("./\n")),
    ("config", Blank::File("")),
    ("config.worktree", Blank::File("")),
    ("hooks", Blank::Directory),
];
/// These hold the git directories of other checkouts.
const OTHERS: &[&str] = &["modules", "worktrees"];

pub fn add_to(policy: &mut Policy, project: &Path) -> Result<(), ToolError> {
    let entry = project.join(".git");
    let own = pointer(&entry, "gitdir:", project).unwrap_or_else(|| entry.clone());
    if own != entry || entry.is_symlink() || !is_git_directory(&own) {
        policy.freeze(entry, Blank::Directory);
    }
    // A `.git` file can come with a download, and must not make just any directory writable.
    if !is_git_directory(&own) {
        return Ok(());
    }
    let common = pointer(&own.join("commondir"), "", &own).filter(|path| is_git_directory(path));
    let common = common.unwrap_or_else(|| own.clone());
    for directory in [&common, &own] {
        policy.set(directory.clone(), Access::Write);
        for (name, blank) in FROZEN {
            policy.freeze(directory.join(name), *blank);
        }
        for others in OTHERS.iter().map(|name| directory.join(name)).filter(|path| path.exists()) {
            policy.freeze(others, Blank::Directory);
        }
    }
    freeze_what_config_names(policy, project, &common).map_err(|error| {
        ToolError::Failed(format!("The command was not run: git's config: {}", error.message()))
    })
}

fn is_git_directory(path: &Path) -> bool {
    path.join("HEAD").is_file() || path.join("objects").is_dir()
}

/// The place that a one-line file such as `.git` or `commondir` names.
fn pointer(file: &Path, prefix: &str, base: &Path) -> Option<PathBuf> {
    let text = fs::read_to_string(file).ok()?;
    base.join(text.strip_prefix(prefix)?.trim()).canonicalize().ok()
}

/// Hooks and more config may lie in the project itself.
fn freeze_what_config_names(
    policy: &mut Policy,
    project: &Path,
    common: &Path,
) -> Result<(), git2::Error> {
    let config = git2::Config::open(&common.join("config"))?;
    config.entries(Some(r"^(core\.hookspath|include(if\..*)?\.path)$"))?.for_each(|entry| {
        let (base, blank) = match entry.name_bytes() {
            b"core.hookspath" => (project, Blank::Directory),
            _ => (common, Blank::File("")),
        };
        let value = entry.has_value().then(|| String::from_utf8_lossy(entry.value_bytes()));
        let value = value.filter(|value| !value.is_empty() && !value.starts_with('~'));
        if let Some(Ok(path)) = value.map(|value| follow_links(&base.join(&*value))) {
            freeze(policy, path, blank);
        }
    })
}
