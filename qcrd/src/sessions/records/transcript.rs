//! A log that is being put together for a new session.

use qcr_core::event::{
    Answer, CallResult, CallStatus, Decision, Entry, Event, Options, Outcome, TurnEnd,
};
use qcr_core::state::State;
use qcr_core::tool::Output;

const NO_RESULT: &str =
    "This session is a copy that lacks this call's result. The call may or may not have run.";

#[derive(Default)]
pub struct Transcript {
    pub entries: Vec<Entry>,
    pub state: State,
    /// The time for the next event.
    pub at: i64,
}

impl Transcript {
    pub fn next_cursor(&self) -> u64 {
        self.state.summary.cursor + 1
    }

    pub fn push(&mut self, event: Event) {
        let entry = Entry { cursor: self.next_cursor(), at: self.at, event };
        self.state.apply(entry.clone());
        self.entries.push(entry);
    }

    pub fn retitle(&mut self, title: String) {
        self.push(Event::Configured(Options { title: Some(title), ..Options::default() }));
    }

    /// Gives each open call a result, so that it never runs.
    pub fn close_calls(&mut self) {
        let open = self.state.turn.iter().flat_map(|turn| turn.unfinished());
        for open in open.cloned().collect::<Vec<_>>() {
            let (tool, subject) = open.started.unwrap_or((open.call.name, String::new()));
            let (call_id, status) = (open.call.id, CallStatus::Interrupted);
            let output = Output::text(NO_RESULT);
            self.push(Event::CallFinished(CallResult { call_id, tool, subject, status, output }));
        }
    }

    /// Ends the turn in progress, if there is one.
    pub fn close_turn(&mut self) {
        self.close_calls();
        let Some(turn) = &self.state.turn else { return };
        let end = if turn.complete {
            turn.end(Outcome::Done, String::new())
        } else {
            turn.end(Outcome::Cancelled, "this turn was unfinished when it was copied".into())
        };
        let duration_ms = self.at.saturating_sub(turn.started_at).try_into().unwrap_or(0);
        self.push(Event::TurnEnded(TurnEnd { duration_ms, ..end }));
    }

    /// Leaves the session with nothing to do and nothing to ask.
    pub fn settle(&mut self) {
        let summary = self.state.summary.clone();
        if let Some(question) = &summary.question {
            let (question_id, decision) = (question.id.clone(), Decision::Superseded);
            self.push(Event::Answered(Answer { question_id, decision, reason: String::new() }));
        }
        for queued in &summary.queued {
            self.push(Event::InputWithdrawn(queued.id.clone()));
        }
        self.close_turn();
    }
}
