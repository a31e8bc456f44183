//! What each part of the daemon is given.

use std::sync::Arc;

use qcr_proto::Home;
use qcr_store::Store;

use crate::activity::Count;
use crate::sessions::Link;

#[derive(Clone)]
pub struct Site {
    /// Holds the user's settings and keys.
    pub home: Home,
    /// Holds the database. It differs from `home` for an ephemeral daemon.
    pub state: Home,
    pub store: Arc<Store>,
    pub link: Link,
    /// Counts what keeps an idle daemon from exiting, such as a schedule.
    pub duties: Count,
}
