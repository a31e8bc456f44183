//! Taking in the daemon's news, and its absence.

use std::time::Duration;

use agent_client_protocol_schema::v1::{self as acp, ErrorCode};
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{Decision, FollowResponse, SessionState};
use tokio::time::Instant;

use super::Task;
use crate::acp::questions::Asked;
use crate::acp::wire::failure;

/// Between looks for a daemon that is stopped or cannot be reached.
const OUTAGE_PAUSE: Duration = Duration::from_secs(1);

impl Task {
    pub(super) fn hear(&mut self, news: FollowResponse) {
        self.retry_at = None;
        for event in &news.events {
            if let Some(Kind::Answered(answer)) = &event.kind
                && self.asked.as_ref().is_some_and(|asked| asked.question.id == answer.question_id)
            {
                self.withdraw_question(answer.decision());
            }
            let is_own = self.turns.event(event);
            self.teller.event(event, is_own);
        }
        let caught_up = news.session.map(|session| {
            let question = session.question.clone();
            self.teller.state(session);
            question
        });
        news.deltas.iter().for_each(|delta| self.teller.delta(delta));
        let Some(question) = caught_up else { return };

        if self.teller.session.state() == SessionState::Damaged {
            self.lose(&failure(&self.teller.session.fault));
            return;
        }
        for request in std::mem::take(&mut self.loading) {
            self.respond_opened(request, false);
        }
        if self.asked.as_ref().map(|asked| &asked.question) != question.as_ref() {
            self.withdraw_question(Decision::Superseded);
            self.asked = question.map(|question| Asked::put(question, &mut self.teller));
        }
        // A turn may have started a server with prompts, or written a command.
        if self.turns.settle(&mut self.teller.out) {
            self.look_up_commands();
        }
    }

    /// Fails the requests that wait for news, and tells whether the session may come back.
    pub(super) fn lose(&mut self, error: &acp::Error) -> bool {
        self.retry_at = Some(Instant::now() + OUTAGE_PAUSE);
        self.withdraw_question(Decision::Superseded);
        self.turns.release(&Err(error.clone()), &mut self.teller.out);
        let was_loading = !self.loading.is_empty();
        for request in self.loading.drain(..) {
            self.teller.out.respond(request, Err::<(), _>(error.clone()));
        }
        !was_loading && error.code != ErrorCode::ResourceNotFound
    }
}
