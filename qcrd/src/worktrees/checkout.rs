//! Moving a checkout from one commit to another, around the changes that someone has made in it.
//!
//! Files and index go first and the branch last. Until it moves, all can be taken back.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use git2::build::CheckoutBuilder;
use git2::{DiffFile, DiffOptions, FileMode, Oid, Repository};
use ignore::WalkBuilder;

use super::error::{Result, WorktreeError};
use super::git::{has_filter, patiently, workdir};

pub struct Advance<'a> {
    repository: &'a Repository,
    from: Oid,
    to: Oid,
    /// Before and after.
    changes: BTreeMap<PathBuf, [Option<Version>; 2]>,
}

#[derive(Clone, Copy)]
struct Version {
    id: Oid,
    mode: FileMode,
}

impl<'a> Advance<'a> {
    pub fn new(repository: &'a Repository, from: Oid, to: Oid) -> Result<Self> {
        let tree = |commit| repository.find_commit(commit)?.tree();
        let mut options = DiffOptions::new();
        options.include_typechange(true);
        let diff = repository.diff_tree_to_tree(
            Some(&tree(from)?),
            Some(&tree(to)?),
            Some(&mut options),
        )?;
        let version = |file: DiffFile<'_>| {
            file.exists().then(|| Version { id: file.id(), mode: file.mode() })
        };
        let changes = diff.deltas().filter_map(|delta| {
            let path = delta.new_file().path()?.to_owned();
            Some((path, [delta.old_file(), delta.new_file()].map(version)))
        });
        Ok(Self { repository, from, to, changes: changes.collect() })
    }

    pub fn files(&self) -> Vec<String> {
        self.changes.keys().map(|path| path.display().to_string()).collect()
    }

    /// What libgit2 would write wrongly, since it runs no filter and updates no submodule.
    pub fn beyond_us(&self) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for (path, versions) in &self.changes {
            let brings_filter = match versions[1].filter(|_| path.ends_with(".gitattributes")) {
                Some(new) => {
                    let blob = self.repository.find_blob(new.id)?;
                    String::from_utf8_lossy(blob.content()).contains("filter=")
                }
                None => false,
            };
            if brings_filter
                || versions.iter().flatten().any(|version| version.mode == FileMode::Commit)
                || has_filter(self.repository, path)?
            {
                found.push(path.display().to_string());
            }
        }
        Ok(found)
    }

    /// The paths where something would be lost: staged, unstaged, untracked or ignored.
    ///
    /// It reads the files, since a status passes over those marked `assume-unchanged`.
    pub fn in_the_way(&self) -> Result<Vec<String>> {
        let (root, index) = (workdir(self.repository)?, self.repository.index()?);
        let mut found = Vec::new();
        for (path, versions) in &self.changes {
            let staged = index.get_path(path, 0).map(|entry| (entry.id, entry.mode));
            let is_staged = |version: &Option<Version>| {
                version.map(|version| (version.id, u32::from(version.mode))) == staged
            };
            let is_blocked_by = |above: &Path| {
                !self.changes.contains_key(above)
                    && (index.get_path(above, 0).is_some()
                        || root.join(above).symlink_metadata().is_ok_and(|it| !it.is_dir()))
            };
            let mut above = path.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty());
            if !versions.iter().any(is_staged)
                || above.any(is_blocked_by)
                || !self.holds_nothing_else(path, versions)?
            {
                found.push(path.display().to_string());
            }
        }
        Ok(found)
    }

    pub fn perform(&self, message: &str) -> Result {
        self.write(self.to, self.changes.keys())?;
        let head = self.repository.head()?;
        let name = String::from_utf8_lossy(head.name_bytes());
        patiently(|| self.repository.reference_matching(&name, self.to, true, self.from, message))
            .map(drop)
    }

    /// Undoes a [`Self::perform`] that stopped half-way. What someone has changed since stays.
    pub fn take_back(&self) -> Result {
        if self.repository.head()?.target() != Some(self.from) {
            return Ok(());
        }
        let mut ours = Vec::new();
        for (path, versions) in &self.changes {
            if self.is_half_written(path, versions)? || self.holds_nothing_else(path, versions)? {
                ours.push(path);
            }
        }
        self.write(self.from, ours.into_iter())
    }

    fn write<'p>(&self, commit: Oid, paths: impl ExactSizeIterator<Item = &'p PathBuf>) -> Result {
        // To libgit2, no paths means all of them.
        if paths.len() == 0 {
            return Ok(());
        }
        let mut options = CheckoutBuilder::new();
        options.force().remove_untracked(true).disable_pathspec_match(true);
        for path in paths {
            options.path(path)?;
        }
        let commit = self.repository.find_object(commit, None)?;
        patiently(|| self.repository.checkout_tree(&commit, Some(&mut options)))
    }

    /// Whether what is on disk at `path` is one of its two versions.
    fn holds_nothing_else(&self, path: &Path, versions: &[Option<Version>; 2]) -> Result<bool> {
        let root = workdir(self.repository)?;
        let file = root.join(path);
        let may_be_absent = versions.iter().any(Option::is_none);
        let Ok(metadata) = file.symlink_metadata() else { return Ok(may_be_absent) };
        if metadata.is_dir() {
            let is_ours = |entry: ignore::DirEntry| {
                entry.file_type().is_some_and(|kind| kind.is_dir())
                    || entry.path().strip_prefix(root).is_ok_and(|it| self.changes.contains_key(it))
            };
            let mut inside = WalkBuilder::new(&file).standard_filters(false).build();
            return Ok(may_be_absent && inside.all(|entry| entry.is_ok_and(is_ours)));
        }
        if !metadata.is_file() && !metadata.is_symlink() {
            return Ok(false);
        }
        // This converts line endings as a commit would.
        let id = self.repository.blob_path(&file)?;
        let is_executable = metadata.permissions().mode() & 0o100 != 0;
        let has_mode = |version: &Version| {
            metadata.is_symlink()
                || is_executable == (version.mode == FileMode::BlobExecutable)
                || self.repository.config().and_then(|it| it.get_bool("core.filemode")) == Ok(false)
        };
        Ok(versions.iter().flatten().any(|version| version.id == id && has_mode(version)))
    }

    /// libgit2 removes or empties a file, and then writes it in place.
    fn is_half_written(&self, path: &Path, versions: &[Option<Version>; 2]) -> Result<bool> {
        let file = workdir(self.repository)?.join(path);
        let Ok(metadata) = file.symlink_metadata() else { return Ok(true) };
        if !metadata.is_file() {
            return Ok(false);
        }
        let written = fs::read(&file).map_err(WorktreeError::at(&file))?;
        for version in versions.iter().flatten() {
            if self.repository.find_blob(version.id)?.content().starts_with(&written) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
