//! Picking up a turn that a crash, a restart or an upgrade cut off.

use super::turn::interrupted;
use super::{Agent, Flow, Next, Rest};
use crate::event::{Event, Question, QuestionKind};

/// A turn that keeps dying in the same place may be what kills the daemon.
const MAX_CUT_OFFS: u32 = 3;

const PARTIAL_NOTE: &str = "A restart cut your reply off. Give the reply again, in full.";

/// What the last daemon left behind.
#[derive(Default)]
pub struct CutOff {
    /// The saved text of the reply that was being streamed.
    pub draft: String,
    /// Why the turn should wait for a person, if it should.
    pub hold: Option<String>,
    /// The session's environment is gone, so whoever resumes the turn must bring one.
    pub needs_environment: bool,
    /// The last daemon made way for this one, so the turn is not to blame.
    pub planned: bool,
}

impl Agent {
    /// Call this before [`Agent::work`] if the session needed its task when it was loaded.
    pub async fn recover(&mut self, cut_off: CutOff) -> Rest {
        let step = self.record_cut_off(cut_off).await;
        self.unwind(step).await
    }

    async fn record_cut_off(&mut self, cut_off: CutOff) -> Flow {
        let CutOff { draft, hold, needs_environment, planned } = cut_off;
        if self.state.turn.is_none() && hold.is_some() {
            self.begin().await?;
        }
        let Some(turn) = &self.state.turn else { return Ok(()) };
        if matches!(self.next(), Some(Next::Finish)) {
            return Ok(());
        }
        // A call that was asking for someone else is gone, or asks again when it is resumed.
        let mut events = Vec::from_iter(self.superseding());
        if let Some(partial) = self.partial_reply(self.state.summary.cursor + 1, &draft) {
            events.extend([partial, Event::Noted(PARTIAL_NOTE.into())]);
        }
        events.extend(
            turn.unfinished()
                .filter(|open| open.started.is_some() && !open.resumable)
                .map(|open| interrupted(open, None)),
        );
        events.extend((!planned).then_some(Event::Recovered));
        let stuck = (!planned && turn.cut_offs + 1 >= MAX_CUT_OFFS).then(|| {
            format!("this turn was cut off {MAX_CUT_OFFS} times without finishing a step")
        });
        events.push(match hold.or(stuck) {
            Some(reason) => {
                Event::Asked(Question::new(QuestionKind::Pause { reason, needs_environment }))
            }
            None => Event::Notice("qcrd restarted; the turn goes on".into()),
        });
        self.commit(events).await
    }
}
