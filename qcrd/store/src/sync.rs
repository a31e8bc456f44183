//! Making commits durable, off the path of a turn.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::{Mutex, Notify};

use crate::{Store, StoreError};

const SYNC_DELAY: Duration = Duration::from_millis(500);

pub(crate) struct Syncer {
    wal: Arc<File>,
    commits: AtomicU64,
    /// The number of commits that are on disk. Held during a sync, so that waiters share the next.
    synced: Mutex<u64>,
    dirty: Notify,
}

impl Syncer {
    pub fn new(wal: File) -> Self {
        Self {
            wal: Arc::new(wal),
            commits: AtomicU64::new(0),
            synced: Mutex::new(0),
            dirty: Notify::new(),
        }
    }

    pub fn note_commit(&self) {
        self.commits.fetch_add(1, Ordering::SeqCst);
        self.dirty.notify_one();
    }
}

impl Store {
    /// Returns once every commit so far is on disk.
    pub async fn sync(&self) -> Result<(), StoreError> {
        let Syncer { wal, commits, synced, .. } = &self.syncer;
        let wanted = commits.load(Ordering::SeqCst);
        let mut synced = synced.lock().await;
        if *synced < wanted {
            let (wal, covered) = (wal.clone(), commits.load(Ordering::SeqCst));
            let done = tokio::task::spawn_blocking(move || wal.sync_data()).await;
            done.unwrap_or_else(|error| Err(io::Error::other(error)))
                .map_err(|source| StoreError::Sync { path: self.path.clone(), source })?;
            *synced = covered;
        }
        Ok(())
    }

    /// Syncs soon after each commit, for ever. It sleeps while nothing is written.
    pub async fn keep_synced(&self) {
        loop {
            self.syncer.dirty.notified().await;
            tokio::time::sleep(SYNC_DELAY).await;
            if let Err(error) = self.sync().await {
                tracing::error!("{error}");
            }
        }
    }
}
