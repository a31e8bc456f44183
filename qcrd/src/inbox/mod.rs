//! What waits for the user, and telling them of it.

use std::sync::Arc;

use crate::sessions::Part;
use crate::site::Site;

pub struct Inbox {
    site: Site,
}

impl Inbox {
    pub fn new(site: Site) -> Self {
        Self { site }
    }

    /// Works for as long as the daemon lives.
    pub async fn run(self: Arc<Self>) {}
}

impl Part for Inbox {}
