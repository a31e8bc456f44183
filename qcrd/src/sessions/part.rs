//! How what is built on sessions takes part in them, without sessions knowing what it is.

use std::sync::{Arc, OnceLock, Weak};

use futures_util::future::BoxFuture;
use qcr_core::agent::{Kit, SetupError};
use qcr_core::budget::Funds;
use qcr_core::event::Entry;
use qcr_core::gate::Effect;
use qcr_core::id::SessionId;
use qcr_core::listener::Listener;
use qcr_core::state::{State, Summary};
use qcr_core::tool::{Context, Output, ToolError};
use qcr_core::toolbox::Toolbox;
use qcr_store::{Row, StoreError};

use super::{SessionError, Sessions};

pub trait Part: Send + Sync {
    fn add_tools(self: Arc<Self>, tools: Toolbox) -> Toolbox {
        tools
    }

    fn listener(self: Arc<Self>) -> Option<Box<dyn Listener>> {
        None
    }

    /// See [`Host::funds`](qcr_core::agent::Host::funds).
    fn funds(
        self: Arc<Self>,
        _id: &SessionId,
        _state: &State,
        _kit: &Kit,
    ) -> Option<BoxFuture<'static, Result<Funds, SetupError>>> {
        None
    }

    /// The agent of this name, if the part has one for the Task tool.
    fn agent(&self, _name: &str, _cx: &Context) -> Option<Box<dyn OutsideAgent>> {
        None
    }

    /// Sees each commit, on the session's task, so it must be quick. A crash can come between the two.
    fn committed(&self, _id: &SessionId, _entries: &[Entry], _summary: &Summary) {}

    /// A client has begun to follow this session.
    fn attached(&self, _id: &SessionId) {}

    /// A client has stopped following one.
    fn detached(&self) {}

    /// Why a prune must leave this session, as in "has a worktree".
    fn reason_to_keep(&self, _row: &Row) -> Result<Option<&'static str>, SessionError> {
        Ok(None)
    }

    /// An error keeps the session.
    fn before_delete(&self, _row: &Row) -> Result<(), SessionError> {
        Ok(())
    }
}

impl Sessions {
    /// For a part that looks at other sessions often: from memory if it can. `None` if there is no such session.
    pub fn summary(&self, id: &SessionId) -> Result<Option<Arc<Summary>>, StoreError> {
        if let Some(slot) = self.slots().get(id) {
            return Ok(Some(slot.feed.live().summary.clone()));
        }
        Ok(self.store().session(id)?.map(|row| Arc::new(row.summary)))
    }
}

/// Takes a Task call in place of a sub-agent.
pub trait OutsideAgent: Send + Sync {
    /// What giving it work does, for the gate.
    fn effects(&self) -> Result<Vec<Effect>, ToolError>;

    /// After a crash the same call is run again, and must find its work.
    fn run(&self, task: String, cx: Context) -> BoxFuture<'_, Result<Output, ToolError>>;
}

/// The way to the sessions for what is made before them.
#[derive(Clone, Default)]
pub struct Link(pub(super) Arc<OnceLock<Weak<Sessions>>>);

impl Link {
    pub fn sessions(&self) -> Result<Arc<Sessions>, SessionError> {
        self.0.get().and_then(Weak::upgrade).ok_or(SessionError::Exiting)
    }
}
