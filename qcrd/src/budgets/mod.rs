//! Budgets, and runs that go on until a command passes.

use std::sync::Arc;

use crate::sessions::Part;
use crate::site::Site;

pub struct Budgets {
    site: Site,
}

impl Budgets {
    pub fn new(site: Site) -> Self {
        Self { site }
    }

    /// Works for as long as the daemon lives.
    pub async fn run(self: Arc<Self>) {}
}

impl Part for Budgets {}
