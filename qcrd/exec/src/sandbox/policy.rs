//! What a confined command may do with each path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// From the loosest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Write,
    Read,
    Hidden,
}

/// What can stand at a path and mean the same as nothing being there.
#[derive(Clone, Copy, Debug)]
pub enum Blank {
    Directory,
    File(&'static str),
}

/// All is readable and nothing writable, but for the paths that are set. The longest path decides.
/// Paths are absolute, with links resolved.
#[derive(Debug)]
pub struct Policy {
    /// The command's temporary folder. Commands with the same one also share their loopback.
    pub(super) temp: PathBuf,
    /// A directory comes before what it holds.
    pub(super) paths: BTreeMap<PathBuf, Access>,
    pub(super) frozen: Vec<(PathBuf, Blank)>,
    pub(super) stand_ins: BTreeMap<PathBuf, PathBuf>,
    pub(super) scratch: Vec<PathBuf>,
}

impl Policy {
    pub fn new(temp: PathBuf) -> Self {
        let (paths, stand_ins) = Default::default();
        Self { temp, paths, frozen: Vec::new(), stand_ins, scratch: Vec::new() }
    }

    /// Of two settings for one path, the stricter holds.
    pub fn set(&mut self, path: PathBuf, access: Access) {
        let held = self.paths.entry(path).or_insert(access);
        *held = access.max(*held);
    }

    /// Keeps a path that is writable so far from being changed, replaced, or made if it is absent.
    pub fn freeze(&mut self, path: PathBuf, blank: Blank) {
        if self.access(&path) == Access::Write {
            self.set(path.clone(), Access::Read);
            self.frozen.push((path, blank));
        }
    }

    /// On Linux, shows the file `source` in place of a file that is set to be hidden or read-only.
    pub fn replace(&mut self, path: PathBuf, source: PathBuf) {
        self.stand_ins.insert(path, source);
    }

    /// Makes a directory writable. On Linux it shows only the paths that are set in it, and what a
    /// command adds beside those is thrown away.
    pub fn scratch(&mut self, directory: PathBuf) {
        self.set(directory.clone(), Access::Write);
        self.scratch.push(directory);
    }

    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|path| self.paths.get(path).copied()).unwrap_or(Access::Read)
    }

    /// The writable directories that lead to a stricter path. They must stay where they are, or
    /// a command could move one aside and build the path anew.
    pub(super) fn pinned(&self) -> Vec<PathBuf> {
        let strict = self.paths.iter().filter(|(_, access)| **access != Access::Write);
        let above = strict.flat_map(|(path, _)| path.ancestors().skip(1));
        above.filter(|path| self.access(path) == Access::Write).map(PathBuf::from).collect()
    }
}
