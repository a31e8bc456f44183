//! Picking sessions up from the last daemon, and leaving them for the next.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use qcr_core::agent::Command;
use qcr_core::event::{Event, Origin};
use qcr_core::state::Status;
use qcr_store::{Row, StoreError};
use tokio::sync::oneshot;

use super::Sessions;

impl Sessions {
    /// Picks up the turns that the last daemon left.
    pub fn resume_running(self: &Arc<Self>) -> Result<(), StoreError> {
        let unsettled = [self.all(Status::Running)?, self.all(Status::Waiting)?].concat();
        for row in unsettled {
            let is_abandoned = self.is_abandoned(&row)?;
            if is_abandoned || row.summary.needs_task() {
                let slot = &mut self.slots();
                let task = self.start_task(self.slot(slot, &row), row);
                if is_abandoned {
                    // A task that cannot take it has flagged its session as damaged.
                    task.send(Command::Cancel { only: None, respond: oneshot::channel().0 }).ok();
                }
            }
        }
        Ok(())
    }

    /// Whether a sub-agent has outlived its parent's turn: a crash can fall between their cancels.
    fn is_abandoned(&self, row: &Row) -> Result<bool, StoreError> {
        let Origin::Parent { session, turn, .. } = &row.summary.origin else { return Ok(false) };
        // A person may prompt a sub-agent that has finished its errand.
        if row.summary.last.is_some() {
            return Ok(false);
        }
        let Some(parent) = self.store().session(session)? else { return Ok(true) };
        let mut cursor = *turn;
        loop {
            let entries = self.store().events_after(&parent, cursor, u64::MAX)?;
            let Some(last) = entries.last() else { return Ok(false) };
            if entries.iter().any(|entry| matches!(entry.event, Event::TurnEnded(_))) {
                return Ok(true);
            }
            cursor = last.cursor;
        }
    }

    /// Returns once each of those has said whether it goes on, so that a first look at the inbox is whole.
    pub async fn recovered(self: &Arc<Self>) {
        let resumed: Vec<_> = self.slots().keys().cloned().collect();
        // A task takes no command before that, and this one changes nothing.
        let nothing =
            |respond| Command::Configure { options: Default::default(), env: None, respond };
        let answers =
            futures_util::future::join_all(resumed.iter().map(|id| self.send(id, nothing)));
        for error in answers.await.into_iter().filter_map(Result::err) {
            tracing::warn!("a session was not recovered: {error}");
        }
    }

    /// Stops every task where it stands. To the next daemon that is the same as a crash.
    pub async fn shut_down(&self) {
        self.exiting.store(true, Ordering::SeqCst);
        for task in self.slots().values().filter_map(|slot| slot.task.as_ref()) {
            // A task that is gone has stopped already.
            task.send(Command::Shutdown).ok();
        }
        let browsers = self.workshop().browsers.close_all(None);
        tokio::join!(self.workshop().jobs.remove(None), browsers, self.working.none());
        self.workshop().hooks.end_all().await;
        self.memorix().flush().await;
    }
}
