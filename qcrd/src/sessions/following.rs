//! Holds on a session's feed, which keep it in memory.

use std::sync::Arc;

use qcr_core::feed::Feed;
use qcr_core::id::SessionId;
use qcr_store::Row;

use super::Sessions;
use super::error::SessionError;
use super::slots::drop_if_unused;

/// One hold on a session's feed.
pub struct Following {
    pub row: Row,
    pub feed: Arc<Feed>,
    sessions: Arc<Sessions>,
    is_client: bool,
}

impl Sessions {
    pub fn follow(self: &Arc<Self>, id: &SessionId) -> Result<Following, SessionError> {
        let mut following = self.hold(id)?;
        following.is_client = true;
        following.feed.update_state(|live| live.clients += 1);
        self.services.parts.iter().for_each(|part| part.attached(id));
        Ok(following)
    }

    /// How many clients follow the session.
    pub fn clients(&self, id: &SessionId) -> u32 {
        self.slots().get(id).map_or(0, |slot| slot.feed.live().clients)
    }

    /// Keeps the session's feed at hand, without counting as a client.
    pub fn hold(self: &Arc<Self>, id: &SessionId) -> Result<Following, SessionError> {
        let mut slots = self.slots();
        let row = self.row(id)?;
        let slot = self.slot(&mut slots, &row);
        slot.holds += 1;
        Ok(Following { row, feed: slot.feed.clone(), sessions: self.clone(), is_client: false })
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        if self.is_client {
            self.feed.update_state(|live| live.clients -= 1);
            self.sessions.services.parts.iter().for_each(|part| part.detached());
        }
        let mut slots = self.sessions.slots();
        slots.entry(self.row.id.clone()).and_modify(|slot| slot.holds -= 1);
        drop_if_unused(&mut slots, &self.row.id, self.sessions.workshop());
    }
}
