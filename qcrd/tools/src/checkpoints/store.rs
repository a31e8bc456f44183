//! Every project's checkpoints. Nothing is read or made until a session changes a file.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use qcr_core::id::SessionId;
use qcr_core::tool::Stamp;

use super::error::{Result, at};
use super::project::{Layout, Project};
use crate::support::walk::locked;

/// How many projects stay in memory while no call uses them.
const IDLE_PROJECTS: usize = 4;

pub struct Checkpoints {
    directory: PathBuf,
    skipped: Arc<[PathBuf]>,
    /// The most recently used comes last.
    shelves: Mutex<Vec<Arc<Shelf>>>,
    /// Projects that may hold bytes of forgotten sessions.
    unswept: Mutex<BTreeSet<PathBuf>>,
}

/// A project's place in the store. Work on the project happens under its lock.
pub struct Shelf {
    pub layout: Layout,
    project: Mutex<Option<Project>>,
}

impl Checkpoints {
    /// They lie in `state`, the daemon's own directory. That and `qcr_home` are never scanned.
    pub fn new(state: &Path, qcr_home: &Path) -> Self {
        let directory = state.join("checkpoints");
        let skipped = Arc::new([state.into(), qcr_home.into(), directory.clone()]);
        Self { directory, skipped, shelves: Mutex::default(), unswept: Mutex::default() }
    }

    /// Deletes a session's history. The bytes that only it needed go with the next sweep.
    pub fn forget(&self, root: &Path, session: &SessionId) -> Result {
        let shelf = self.shelf(root);
        let file = shelf.layout.history(session);
        if file.exists() {
            shelf.with(|_| fs::remove_file(&file).map_err(at(&file)))?;
            locked(&self.unswept).insert(root.into());
        }
        Ok(())
    }

    pub fn sweep(&self) -> Result {
        let roots = std::mem::take(&mut *locked(&self.unswept));
        roots.iter().try_for_each(|root| self.shelf(root).with(Project::sweep))
    }

    pub(super) fn shelf(&self, root: &Path) -> Arc<Shelf> {
        let mut shelves = locked(&self.shelves);
        let shelf = match shelves.iter().position(|shelf| shelf.layout.root == root) {
            Some(known) => shelves.remove(known),
            None => {
                let name = format!("{:016x}", Stamp::of(root.as_os_str().as_bytes()).hash);
                let (directory, skipped) = (self.directory.join(name), self.skipped.clone());
                let layout = Layout { root: root.into(), directory, skipped };
                Arc::new(Shelf { layout, project: Mutex::default() })
            }
        };
        shelves.push(shelf.clone());
        let idle = (0..shelves.len()).rev().filter(|at| Arc::strong_count(&shelves[*at]) == 1);
        for at in idle.skip(IDLE_PROJECTS).collect::<Vec<_>>() {
            shelves.remove(at);
        }
        shelf
    }
}

impl Shelf {
    /// Runs `work` on the project, once the calls that were cut off in it have been recorded.
    pub fn with<T>(&self, work: impl FnOnce(&mut Project) -> Result<T>) -> Result<T> {
        let mut slot = locked(&self.project);
        // The directory goes with its last session, or when the user clears it by hand.
        let loaded = slot.take().filter(|_| self.layout.directory.exists());
        let mut project = loaded.map_or_else(|| Project::open(self.layout.clone()), Ok)?;
        project.settle();
        let result = work(&mut project);
        *slot = self.layout.directory.exists().then_some(project);
        result
    }
}
