//! Work that starts by itself.

use std::sync::Arc;

use crate::sessions::Part;
use crate::site::Site;

pub struct Schedules {
    site: Site,
}

impl Schedules {
    pub fn new(site: Site) -> Self {
        Self { site }
    }

    /// Works for as long as the daemon lives.
    pub async fn run(self: Arc<Self>) {}
}

impl Part for Schedules {}
