//! A checkout and a branch of its own for a session.

use std::sync::Arc;

use crate::sessions::Part;
use crate::site::Site;

pub struct Worktrees {
    site: Site,
}

impl Worktrees {
    pub fn new(site: Site) -> Self {
        Self { site }
    }

    /// Works for as long as the daemon lives.
    pub async fn run(self: Arc<Self>) {}
}

impl Part for Worktrees {}
