//! Finds what changed in a project by listing it again.
//!
//! A watcher would cost less per call, but its events may come after the question that needs them.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use lsp_types::FileChangeType;
use qcr_core::tool::ToolError;

use crate::support::cancel::cancellable;
use crate::support::walk::{Walk, locked};

const MAX_FILES: usize = 200_000;
const MAX_TIME: Duration = Duration::from_secs(10);

/// Each file that git would not ignore, with its size and the time of its last change.
pub struct Listing(HashMap<PathBuf, (u64, i64, i64)>);

impl Listing {
    /// `None` if the project is too large to list on every call.
    pub async fn take(project: &Path) -> Result<Option<Self>, ToolError> {
        let root = project.to_owned();
        let listing = cancellable(move |cancel| {
            let files = Mutex::new(HashMap::new());
            let unread = Walk { root: &root, max_depth: None, skipped: &[], cancel }.run(|| {
                |entry| {
                    let file = entry.metadata().map_err(|error| error.to_string())?;
                    let mut files = locked(&files);
                    if files.len() <= MAX_FILES {
                        let stamp = (file.len(), file.ctime(), file.ctime_nsec());
                        files.insert(entry.path().to_owned(), stamp);
                    }
                    Ok(())
                }
            });
            if !unread.is_empty() {
                tracing::debug!(unread, "a language server may miss changes");
            }
            let files = std::mem::take(&mut *locked(&files));
            Ok((files.len() <= MAX_FILES).then_some(Self(files)))
        });
        tokio::time::timeout(MAX_TIME, listing).await.unwrap_or(Ok(None))
    }

    pub fn changes_since(&self, earlier: &Self) -> Vec<(PathBuf, FileChangeType)> {
        let present = self.0.iter().filter_map(|(file, stamp)| match earlier.0.get(file) {
            None => Some((file.clone(), FileChangeType::CREATED)),
            Some(was) => (was != stamp).then(|| (file.clone(), FileChangeType::CHANGED)),
        });
        let gone = earlier.0.keys().filter(|file| !self.0.contains_key(*file));
        present.chain(gone.map(|file| (file.clone(), FileChangeType::DELETED))).collect()
    }
}
