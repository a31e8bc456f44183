//! Picking sessions up from the last daemon, and leaving them for the next.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use qcr_core::agent::Command;
use qcr_core::state::Status;
use qcr_store::StoreError;

use super::Sessions;

impl Sessions {
    /// Picks up the turns that the last daemon left.
    pub fn resume_running(self: &Arc<Self>) -> Result<(), StoreError> {
        let unsettled = [self.all(Status::Running)?, self.all(Status::Waiting)?].concat();
        for row in unsettled.into_iter().filter(|row| row.summary.needs_task()) {
            let slot = &mut self.slots();
            self.start_task(self.slot(slot, &row), row);
        }
        Ok(())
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
