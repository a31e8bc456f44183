//! How what is built on sessions takes part in them, without sessions knowing what it is.

use std::sync::{Arc, OnceLock, Weak};

use qcr_core::event::Entry;
use qcr_core::id::SessionId;
use qcr_core::listener::Listener;
use qcr_core::state::Summary;
use qcr_core::toolbox::Toolbox;
use qcr_store::Row;

use super::{SessionError, Sessions};

pub trait Part: Send + Sync {
    fn add_tools(self: Arc<Self>, tools: Toolbox) -> Toolbox {
        tools
    }

    fn listener(self: Arc<Self>) -> Option<Box<dyn Listener>> {
        None
    }

    /// Sees each commit, on the session's task, so it must be quick. A crash can come between the two.
    fn committed(&self, _id: &SessionId, _entries: &[Entry], _summary: &Summary) {}

    /// An error keeps the session.
    fn before_delete(&self, _row: &Row) -> Result<(), SessionError> {
        Ok(())
    }
}

/// The way to the sessions for what is made before them.
#[derive(Clone, Default)]
pub struct Link(pub(super) Arc<OnceLock<Weak<Sessions>>>);

impl Link {
    pub fn sessions(&self) -> Result<Arc<Sessions>, SessionError> {
        self.0.get().and_then(Weak::upgrade).ok_or(SessionError::Exiting)
    }
}
