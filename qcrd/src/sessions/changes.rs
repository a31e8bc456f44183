//! Telling dashboards which sessions have changed.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use qcr_core::id::SessionId;
use tokio::sync::watch;

type Pending = watch::Sender<HashSet<SessionId>>;

#[derive(Default)]
pub struct Changes {
    watchers: Mutex<Vec<Weak<Pending>>>,
}

/// Collects ids, not updates, so however slow its reader is it misses nothing and stays small.
pub struct Watcher(Arc<Pending>);

impl Changes {
    pub fn watch(&self) -> Watcher {
        let pending = Arc::<Pending>::default();
        self.watchers.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(&pending));
        Watcher(pending)
    }

    pub fn announce(&self, id: &SessionId) {
        self.watchers.lock().unwrap_or_else(PoisonError::into_inner).retain(|watcher| {
            let note =
                |pending: Arc<Pending>| pending.send_if_modified(|ids| ids.insert(id.clone()));
            watcher.upgrade().map(note).is_some()
        });
    }
}

impl Watcher {
    /// Waits for a change, and returns the sessions that have changed since the last call.
    pub async fn next(&self) -> HashSet<SessionId> {
        // Waiting fails only without a sender, and `self` holds one.
        self.0.subscribe().wait_for(|ids| !ids.is_empty()).await.ok();
        self.0.send_replace(HashSet::new())
    }
}
