//! Lets a command commit, but not plant a program that git would later run outside the sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use qcr_core::paths::{Places, follow_links};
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
/// What else a worktree needs of the git directory that it shares.
const SHARED: &[(&str, Access)] = &[
    ("HEAD", Access::Read),
    ("index", Access::Read),
    ("info", Access::Read),
    ("lfs", Access::Write),
    ("logs", Access::Read),
    ("objects", Access::Write),
    ("refs", Access::Read),
    ("rr-cache", Access::Write),
    ("shallow", Access::Read),
];

pub fn add_to(policy: &mut Policy, places: &Places) -> Result<(), ToolError> {
    let (project, entry) = (&places.project, places.project.join(".git"));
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
    if let Some(folder) = project.parent().filter(|_| places.source.is_some() && own != common) {
        keep_to_branches(policy, &common, folder.file_name().unwrap_or_default().as_ref())?;
    }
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

/// Lets a worktree of qcr's change the branches under `name`, but no other, and nothing of the
/// home's. Even a commit takes locks at the top of the shared directory, so that is not read-only.
fn keep_to_branches(policy: &mut Policy, common: &Path, name: &Path) -> Result<(), ToolError> {
    policy.scratch(common.into());
    SHARED.iter().for_each(|(entry, access)| policy.set(common.join(entry), *access));
    // Refs that a command could pack would be thrown away with the file.
    policy.freeze(common.join("packed-refs"), Blank::File(""));
    for branches in ["refs/heads", "logs/refs/heads"].map(|top| common.join(top).join(name)) {
        // Packing refs removes it.
        fs::create_dir_all(&branches).map_err(ToolError::at(&branches))?;
        policy.set(branches, Access::Write);
    }
    Ok(())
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
