//! Sessions that share a list of tasks and send each other mail.

use std::sync::Arc;

use crate::sessions::Part;
use crate::site::Site;

pub struct Teams {
    site: Site,
}

impl Teams {
    pub fn new(site: Site) -> Self {
        Self { site }
    }

    /// Works for as long as the daemon lives.
    pub async fn run(self: Arc<Self>) {}
}

impl Part for Teams {}
