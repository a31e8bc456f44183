//! What waits for the user, and telling them of it.
//!
//! Questions are read from the sessions. A turn enters the inbox with the event that ends it, and
//! leaves as soon as a client follows its session.

mod changes;
mod channels;
mod items;
mod message;
mod notifier;

use std::sync::Arc;

use qcr_core::event::{Entry, Event};
use qcr_core::id::SessionId;
use qcr_core::state::Summary;
use qcr_store::{Row, StoreError};
use tokio::sync::{Notify, watch};

pub use self::changes::ChangedFile;
pub use self::items::{About, Item};
use crate::sessions::{Part, SessionError};
use crate::site::Site;

pub struct Inbox {
    site: Site,
    changed: watch::Sender<()>,
    /// There may be something to notify the user of.
    news: Notify,
}

impl Inbox {
    pub fn new(site: Site) -> Self {
        Self { site, changed: watch::Sender::new(()), news: Notify::new() }
    }

    /// Puts a notice in the inbox and notifies the user, unless one with this key was posted before.
    pub fn post(
        &self,
        key: &str,
        session: Option<&SessionId>,
        text: &str,
    ) -> Result<(), StoreError> {
        if self.site.store.post_notice(key, session, text)? {
            self.changed.send_replace(());
            self.news.notify_one();
        }
        Ok(())
    }

    /// Ids that name nothing, or a question, are passed over.
    pub fn dismiss(&self, ids: &[String]) -> Result<(), StoreError> {
        self.site.store.dismiss(ids)?;
        self.changed.send_replace(());
        Ok(())
    }

    /// Wakes when the list may have changed.
    pub fn watch(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Works for as long as the daemon lives.
    pub async fn run(self: Arc<Self>) {
        // A private daemon's only client sees everything.
        if self.site.state == self.site.home {
            self.keep_notifying().await;
        }
    }

    fn is_watched(&self, id: &SessionId) -> bool {
        self.site.link.sessions().is_ok_and(|sessions| sessions.clients(id) > 0)
    }

    fn mark_seen(&self, id: &SessionId) {
        match self.site.store.mark_seen(id) {
            Ok(true) => self.changed.send_replace(()),
            Ok(false) => {}
            Err(error) => tracing::warn!(session = %id, "seen work stays in the inbox: {error}"),
        }
    }
}

impl Part for Inbox {
    fn committed(&self, id: &SessionId, entries: &[Entry], _: &Summary) {
        let matters = |entry: &Entry| {
            matches!(entry.event, Event::Asked(_) | Event::Answered(_) | Event::TurnEnded(_))
        };
        if !entries.iter().any(matters) {
            return;
        }
        if self.is_watched(id) {
            self.mark_seen(id);
        } else {
            self.news.notify_one();
        }
        self.changed.send_replace(());
    }

    fn attached(&self, id: &SessionId) {
        self.mark_seen(id);
    }

    /// A question that is left open is news from now on.
    fn detached(&self) {
        self.news.notify_one();
    }

    fn before_delete(&self, _: &Row) -> Result<(), SessionError> {
        self.changed.send_replace(());
        Ok(())
    }
}
