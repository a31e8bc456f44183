//! What waits for the user, and telling them of it.

use std::sync::Arc;

use qcr_core::id::SessionId;
use qcr_store::StoreError;

use crate::sessions::Part;
use crate::site::Site;

pub struct Inbox {
    site: Site,
}

impl Inbox {
    pub fn new(site: Site) -> Self {
        Self { site }
    }

    /// Puts a notice in the inbox and notifies the user, unless one with this key was posted before.
    pub fn post(
        &self,
        key: &str,
        session: Option<&SessionId>,
        text: &str,
    ) -> Result<(), StoreError> {
        self.site.store.post_notice(key, session, text).map(drop)
    }

    /// Works for as long as the daemon lives.
    pub async fn run(self: Arc<Self>) {}
}

impl Part for Inbox {}
