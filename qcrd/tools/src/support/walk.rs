//! Visits the files under a directory, on all cores, as git would see them.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use globset::{GlobBuilder, GlobSet};
use ignore::{DirEntry, WalkBuilder, WalkState};
use qcr_core::paths::project_root;
use qcr_core::text::one_line;
use qcr_core::tool::ToolError;

use super::cancel::Cancel;
use super::report::some_of;

pub struct Walk<'a> {
    pub root: &'a Path,
    pub max_depth: Option<usize>,
    pub cancel: &'a Cancel,
}

impl Walk<'_> {
    /// Gives each thread a visitor, and that every entry that is not a directory, in no order.
    /// Links are not followed: the gate has judged only what lies under the root.
    ///
    /// Returns a note on what could not be read, empty if everything could.
    pub fn run<V>(&self, visitor: impl Fn() -> V) -> String
    where
        V: FnMut(&DirEntry) -> Result<(), String> + Send,
    {
        let problems = Mutex::new(BTreeSet::new());
        WalkBuilder::new(self.root)
            .current_dir(self.root)
            .max_depth(self.max_depth)
            .hidden(false)
            // The global list is found through the daemon's environment, which is not the session's.
            .git_global(false)
            // In a repository, .gitignore files above it do not count. Outside one, all do.
            .require_git(project_root(self.root).join(".git").exists())
            .filter_entry(|entry| entry.file_name() != ".git")
            .build_parallel()
            .run(|| {
                let (mut visit, problems) = (visitor(), &problems);
                Box::new(move |entry| {
                    let visited = match entry {
                        Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => Ok(()),
                        Ok(entry) => visit(&entry),
                        Err(error) => Err(error.to_string()),
                    };
                    if let Err(problem) = visited {
                        locked(problems).insert(one_line(&problem, 200));
                    }
                    if self.cancel.is_set() { WalkState::Quit } else { WalkState::Continue }
                })
            });
        let problems: Vec<_> = locked(&problems).iter().cloned().collect();
        match problems.is_empty() {
            true => String::new(),
            false => format!("[Could not read: {}]\n", some_of(&problems)),
        }
    }

    /// An entry's path below the root.
    pub fn relative<'e>(&self, entry: &'e DirEntry) -> &'e Path {
        entry.path().strip_prefix(self.root).unwrap_or(entry.path())
    }
}

/// A pattern in which `*` stays within one name and `**` crosses directories.
pub fn glob(pattern: &str) -> Result<GlobSet, ToolError> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build();
    // A set of one, since a lone matcher panics on a pattern that is too large.
    let set = glob.and_then(|glob| GlobSet::new([glob]));
    set.map_err(|error| ToolError::Arguments(error.to_string()))
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
