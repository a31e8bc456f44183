//! The work that a restart would cut short, and finding a moment when there is none.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use crate::id::SessionId;

/// How long sessions are held between steps for the sake of one that is slower.
const HOLD: Duration = Duration::from_secs(2);

/// The steps under way in all sessions.
#[derive(Clone, Default)]
pub struct Steps(watch::Sender<Board>);

#[derive(Default)]
struct Board {
    /// While there are any, no step begins.
    holds: u32,
    issued: u64,
    open: BTreeMap<u64, (SessionId, Kind)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Only time and tokens are lost by doing it again, as with a request to a model.
    Repeatable,
    /// It may run a command or change a file.
    Once,
}

/// Is under way until it is dropped.
pub struct Step(Steps, u64);

/// Keeps new steps from beginning until it is dropped.
pub struct Hold(Steps);

impl Steps {
    /// Begins a step, unless they are held.
    pub fn try_begin(&self, session: &SessionId, kind: Kind) -> Option<Step> {
        let mut step = None;
        self.0.send_if_modified(|board| {
            step = (board.holds == 0).then(|| Step(self.clone(), board.add(session, kind)));
            false
        });
        step
    }

    /// For work that cannot wait, or has begun already.
    pub fn join(&self, session: &SessionId) -> Step {
        let mut number = 0;
        self.0.send_modify(|board| number = board.add(session, Kind::Once));
        Step(self.clone(), number)
    }

    pub async fn released(&self) {
        self.until(|board| board.holds == 0).await;
    }

    /// Returns at a moment when the session has no step under way, and so no background job.
    pub async fn rested(&self, session: &SessionId) {
        self.until(|board| board.open.values().all(|(id, _)| id != session)).await;
    }

    /// The sessions that have a step under way, each once.
    pub fn busy(&self) -> Vec<SessionId> {
        let mut ids: Vec<_> = self.0.borrow().open.values().map(|(id, _)| id.clone()).collect();
        // The daemon's own work has no session.
        ids.retain(|id| !id.as_str().is_empty());
        ids.sort_by(|a, b| a.as_str().cmp(b.as_str()));
        ids.dedup();
        ids
    }

    /// Holds every session at its next step, if they all get there soon. From `cut_at` on, one that
    /// is in a repeatable step counts as there.
    pub async fn try_drain(&self, cut_at: Instant) -> Option<Hold> {
        self.0.send_modify(|board| board.holds += 1);
        let hold = Hold(self.clone());
        let drained = timeout(HOLD, self.until(|board| board.open.is_empty())).await.is_ok();
        let may_cut = || self.0.borrow().open.values().all(|(_, kind)| *kind == Kind::Repeatable);
        (drained || Instant::now() >= cut_at && may_cut()).then_some(hold)
    }

    /// Waits out the steps that are under way now, while all others go on as usual.
    pub async fn outlast(&self, cut_at: Instant) {
        let last = self.0.borrow().issued;
        let ended = self.until(|board| board.open.range(..=last).next().is_none());
        if timeout_at(cut_at, ended).await.is_err() {
            let is_repeatable = |step: &(SessionId, Kind)| step.1 == Kind::Repeatable;
            self.until(|board| board.open.range(..=last).all(|(_, step)| is_repeatable(step)))
                .await;
        }
    }

    async fn until(&self, reached: impl FnMut(&Board) -> bool) {
        // Waiting fails only without a sender, and `self` is one.
        self.0.subscribe().wait_for(reached).await.ok();
    }
}

impl Board {
    fn add(&mut self, session: &SessionId, kind: Kind) -> u64 {
        self.issued += 1;
        self.open.insert(self.issued, (session.clone(), kind));
        self.issued
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        self.0.0.send_modify(|board| drop(board.open.remove(&self.1)));
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.0.send_modify(|board| board.holds -= 1);
    }
}
