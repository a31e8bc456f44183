//! The HTTP listener, and the doors behind it.

use std::sync::Arc;

use crate::sessions::Part;
use crate::site::Site;

pub struct Serve {
    site: Site,
}

impl Serve {
    pub fn new(site: Site) -> Self {
        Self { site }
    }

    /// Works for as long as the daemon lives.
    pub async fn run(self: Arc<Self>) {}
}

impl Part for Serve {}
