//! Visits the files under a directory, on all cores, as git would see them.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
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
    /// Directories with these names are not entered, and nor is `.git`.
    pub skipped: &'static [&'static str],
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
        self.run_on(|_, _| true, visitor)
    }

    /// The same for the files that are `wanted`, going by their path and its part below the root.
    /// The others never enter the threads' queue, which is most of what they would cost.
    pub fn run_on<V>(
        &self,
        wanted: impl Fn(&Path, &Path) -> bool + Send + Sync + 'static,
        visitor: impl Fn() -> V,
    ) -> String
    where
        V: FnMut(&DirEntry) -> Result<(), String> + Send,
    {
        let (problems, skipped) = (Mutex::new(BTreeSet::new()), self.skipped);
        let root_bytes = self.root.as_os_str().len();
        WalkBuilder::new(self.root)
            .current_dir(self.root)
            .max_depth(self.max_depth)
            .hidden(false)
            // The global list is found through the daemon's environment, which is not the session's.
            .git_global(false)
            // In a repository, .gitignore files above it do not count. Outside one, all do.
            .require_git(project_root(self.root).join(".git").exists())
            .filter_entry(move |entry| {
                let passes = match is_directory(entry) {
                    true => !skipped.iter().any(|skip| entry.file_name() == *skip),
                    false => wanted(entry.path(), below(entry.path(), root_bytes)),
                };
                passes && entry.file_name() != ".git"
            })
            .build_parallel()
            .run(|| {
                let (mut visit, problems) = (visitor(), &problems);
                Box::new(move |entry| {
                    let visited = match entry {
                        Ok(entry) if is_directory(&entry) => Ok(()),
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
        below(entry.path(), self.root.as_os_str().len())
    }
}

/// Every path in a walk starts with the root's bytes, and `strip_prefix` is slow enough to show.
fn below(path: &Path, root_bytes: usize) -> &Path {
    let rest = path.as_os_str().as_bytes().get(root_bytes..).unwrap_or_default();
    Path::new(OsStr::from_bytes(rest.strip_prefix(b"/").unwrap_or(rest)))
}

fn is_directory(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// A glob that picks files in a walk. Without a `/` it matches names at any depth.
#[derive(Clone)]
pub struct Filter(GlobSet);

impl Filter {
    /// `None` for an empty pattern.
    pub fn new(pattern: &str) -> Result<Option<Self>, ToolError> {
        Ok(match pattern.trim_start_matches("./") {
            "" => None,
            path if pattern.contains('/') => Some(Self(glob(path)?)),
            name => Some(Self(glob(&format!("**/{name}"))?)),
        })
    }

    /// The pattern may start at the walk's root or at the session's directory.
    pub fn matches(&self, path: &Path, below_root: &Path, cwd: &Path) -> bool {
        self.0.is_match(below_root)
            || path.strip_prefix(cwd).is_ok_and(|path| self.0.is_match(path))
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
