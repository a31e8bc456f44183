//! The sessions in memory, and the way to their tasks.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, MutexGuard, PoisonError};

use qcr_core::agent::{Command, Responder};
use qcr_core::feed::{Feed, Live};
use qcr_core::id::SessionId;
use qcr_core::state::Status;
use qcr_store::Row;
use tokio::sync::{mpsc, oneshot};

use super::error::SessionError;
use super::workshop::Workshop;
use super::{Sessions, task};

pub(super) struct Slot {
    pub feed: Arc<Feed>,
    pub task: Option<mpsc::UnboundedSender<Command>>,
    /// Clients, and a parent that waits for this session.
    pub holds: u32,
}

impl Sessions {
    /// Sends a command to the session's task, which is started if need be, and waits for its response.
    pub async fn send<T>(
        self: &Arc<Self>,
        id: &SessionId,
        command: impl FnOnce(Responder<T>) -> Command,
    ) -> Result<T, SessionError> {
        let (respond, response) = oneshot::channel();
        self.with_task(id, |task| task.send(command(respond)).is_ok())?;
        match response.await {
            Ok(result) => Ok(result?),
            Err(_) if self.exiting.load(Ordering::SeqCst) => Err(SessionError::Exiting),
            Err(_) => Err(SessionError::Crashed),
        }
    }

    fn with_task<T>(
        self: &Arc<Self>,
        id: &SessionId,
        then: impl FnOnce(&mpsc::UnboundedSender<Command>) -> T,
    ) -> Result<T, SessionError> {
        let mut slots = self.slots();
        if self.exiting.load(Ordering::SeqCst) {
            return Err(SessionError::Exiting);
        }
        if let Some(task) = slots.get(id).and_then(|slot| slot.task.as_ref()) {
            return Ok(then(task));
        }
        let row = self.row(id)?;
        Ok(then(self.start_task(self.slot(&mut slots, &row), row)))
    }

    pub(super) fn start_task<'a>(
        self: &Arc<Self>,
        slot: &'a mut Slot,
        row: Row,
    ) -> &'a mpsc::UnboundedSender<Command> {
        let (task, commands) = mpsc::unbounded_channel();
        let (sessions, feed, counted) = (self.clone(), slot.feed.clone(), self.working.add());
        self.turns.spawn(async move {
            let id = row.id.clone();
            let end_if = |done: &dyn Fn() -> bool| sessions.end_task_if(&id, done);
            task::run(&sessions.services, sessions.recovery, row, feed, commands, &end_if).await;
            drop(counted);
        });
        slot.task.insert(task)
    }

    /// Takes the task out of its slot if `done` holds while no command can be sent.
    fn end_task_if(&self, id: &SessionId, done: &dyn Fn() -> bool) -> bool {
        let mut slots = self.slots();
        let done = done();
        if let Some(slot) = slots.get_mut(id).filter(|_| done) {
            slot.task = None;
            drop_if_unused(&mut slots, id, self.workshop());
        }
        done
    }

    pub(super) fn slot<'a>(
        &self,
        slots: &'a mut HashMap<SessionId, Slot>,
        row: &Row,
    ) -> &'a mut Slot {
        slots.entry(row.id.clone()).or_insert_with(|| {
            let (changes, id) = (self.changes.clone(), row.id.clone());
            let summary = Arc::new(row.summary.clone());
            let live = Live {
                summary,
                damaged: row.fault.is_some(),
                fault: row.fault.clone(),
                ..Live::default()
            };
            Slot {
                feed: Arc::new(Feed::new(live, move || changes.announce(&id))),
                task: None,
                holds: 0,
            }
        })
    }

    pub(super) fn slots(&self) -> MutexGuard<'_, HashMap<SessionId, Slot>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn drop_if_unused(
    slots: &mut HashMap<SessionId, Slot>,
    id: &SessionId,
    workshop: &Workshop,
) {
    if slots.get(id).is_some_and(|slot| slot.task.is_none() && slot.holds == 0)
        && slots.remove(id).is_some_and(|slot| slot.feed.live().summary.status() == Status::Idle)
    {
        workshop.hooks.end(id);
    }
}
