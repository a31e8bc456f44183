//! How a turn begins and ends.

use futures_util::future::OptionFuture;

use super::host::{EnvChange, SetupError};
use super::{Agent, Flow, Next};
use crate::event::{
    Approval, CallResult, CallStatus, Event, InputKind, Outcome, Question, QuestionKind, Situation,
};
use crate::listener::{Point, Say};
use crate::message::{Message, PartKind, Reply, Stop};
use crate::prompt;
use crate::state::OpenCall;
use crate::text::head;
use crate::tool::Output;
use crate::toolbox::inner_call;

impl Agent {
    /// Starts a turn for the oldest queued input, which its first step delivers.
    pub(super) async fn begin(&mut self) -> Flow {
        let Some(input) = self.state.queued(|queued| !queued.held).next() else { return Ok(()) };
        let (input_id, kind, max_turns) = (input.id.clone(), input.kind, input.max_turns);
        let has_mode = input.terms.as_ref().is_some_and(|terms| terms.mode.is_some());
        (self.kit, self.compaction_failed, self.declined_below) = (None, false, None);
        if let Err(error) = self.host.change_env(EnvChange::Begin(input_id.clone())) {
            tracing::warn!(session = %self.id, "a turn keeps the environment of the last: {error}");
        }
        // A broken set-up is reported by that first step, once there is a turn to fail or pause.
        let default_limit = self.kit().ok().and_then(|kit| kit.settings.max_turns).map(u32::from);
        let started = Event::TurnStarted { input_id, kind, max_turns: max_turns.or(default_limit) };
        let mut events = Vec::from_iter(self.observation(None));
        // An input's mode is weighed against the session's as that is now, so that comes first.
        events.insert(if has_mode { events.len() } else { 0 }, started);
        events.extend(self.kit.iter().flat_map(|kit| self.new_notices(&kit.warnings)));
        self.commit(events).await?;
        if self.state.turn.as_ref().is_some_and(|turn| turn.modes.is_some()) {
            self.kit = None;
            self.kit()?;
            self.commit(Vec::from_iter(self.observation(None))).await?;
        }
        Ok(())
    }

    /// Makes the system prompt, if the session has none or must have a new one.
    pub(super) async fn brief(&mut self) -> Flow {
        if !self.state.needs_briefing {
            return Ok(());
        }
        self.kit()?;
        let recall = self
            .kit
            .as_ref()
            .map(|kit| self.host.recall(kit, &self.state.history.latest_request.1));
        let recalled = self.attend(OptionFuture::from(recall)).await?.flatten();
        self.kit()?;
        let extensions = self.consult(Point::Briefing).await?.context;
        let (kit, state) = self.kit_and_state()?;
        let briefing = prompt::assemble(&prompt::Sources {
            places: &kit.places,
            settings: &kit.settings,
            deferred_tools: &kit.tools.deferred_names(),
            extensions: &extensions,
            recalled: recalled.as_deref(),
            system_prompt: state.options.system_prompt.as_deref(),
        });
        let notices = self.new_notices(&briefing.warnings);
        self.commit(notices.into_iter().chain([Event::Briefed(briefing.prompt)]).collect()).await
    }

    /// Ends a turn whose work is complete.
    pub(super) async fn finish(&mut self) -> Flow {
        if self
            .state
            .turn
            .as_ref()
            .is_some_and(|turn| turn.steps > 0 && turn.stop == Stop::Complete)
        {
            self.kit()?;
            let ruling = self.consult(Point::Stop).await?;
            if !self.heed(&ruling).await? {
                return Ok(());
            }
            if let Some(Say::Deny(reason)) = ruling.say {
                return self.commit(vec![Event::Continued(reason)]).await;
            }
            // Steering text may have come meanwhile.
            if !matches!(self.next(), Some(Next::Finish)) {
                return Ok(());
            }
        }
        let Some(turn) = &self.state.turn else { return Ok(()) };
        let (outcome, reason) = match turn.stop {
            Stop::Length => (
                Outcome::Limit,
                "the answer was cut off at the output limit; continue, or raise model.max_tokens",
            ),
            Stop::Refusal => {
                (Outcome::Failed, "the model declined to answer; rephrase, or use another --model")
            }
            _ if turn.unattended => (
                Outcome::Unattended,
                "a call was denied because there was nobody to ask; use --approval-mode auto, \
                 or --detach and `qcr inbox`",
            ),
            _ => (Outcome::Done, ""),
        };
        let has_more_work = self.state.queued(|queued| !queued.held).next().is_some();
        let offers_plan = turn.kind == InputKind::Plan
            && outcome == Outcome::Done
            && turn.steps > 0
            && !has_more_work;
        // The turn's commands may have changed the branch.
        let mut events = Vec::from_iter(self.observation(None));
        events.extend(self.ending(outcome, reason.into()));
        let said = |message: &Message| {
            if let Message::Assistant(reply) = message { Some(reply.text()) } else { None }
        };
        if offers_plan && let Some(plan) = self.state.history.messages.iter().rev().find_map(said) {
            events.push(Event::Asked(Question::new(QuestionKind::Plan(plan))));
        }
        self.commit(events).await
    }

    pub(super) async fn end(&mut self, outcome: Outcome, reason: String) -> Flow {
        self.commit(self.ending(outcome, reason)).await
    }

    /// A turn with work behind it, or whose key is gone, waits for a person to mend the set-up.
    pub(super) async fn cannot_go_on(&mut self, error: SetupError) -> Flow {
        let SetupError { message, needs_environment } = error;
        if needs_environment || self.state.turn.as_ref().is_some_and(|turn| turn.steps > 0) {
            // Whatever is wrong, the shell that approves may be the one that mends it.
            let pause = QuestionKind::Pause { reason: message, needs_environment: true };
            return self.commit(vec![Event::Asked(Question::new(pause))]).await;
        }
        self.end(Outcome::Failed, message).await
    }

    /// The events that close the open question and the turn, wherever it stands.
    pub(super) fn ending(&self, outcome: Outcome, reason: String) -> Vec<Event> {
        self.superseding().into_iter().chain(self.closing(outcome, reason)).collect()
    }

    /// The events that close the turn: text so far is kept, and every call gets its result.
    pub(super) fn closing(&self, outcome: Outcome, reason: String) -> Vec<Event> {
        let Some(turn) = &self.state.turn else { return Vec::new() };
        let live = self.feed.live();
        let mut events = Vec::from_iter(self.partial_reply(live.draft.attempt, &live.draft.text));
        // The question that this closes knows the subject of the call that it was about.
        let asked = self.state.summary.question.as_ref().filter(|question| question.from.is_none());
        let approval = asked.and_then(|question| match &question.kind {
            QuestionKind::Approval(approval) => Some(approval),
            _ => None,
        });
        events.extend(turn.unfinished().map(|open| interrupted(open, approval)));
        if let Some((_, mode)) = turn.modes {
            events.push(Event::Observed(Situation { mode, ..self.situation(None) }));
        }
        events.push(Event::TurnEnded(turn.end(outcome, reason)));
        // Its own input, if still undelivered, must not run by surprise with some later prompt.
        for input in self.state.queued(|queued| queued.id == turn.input_id) {
            events.push(Event::InputWithdrawn(input.id.clone()));
            events.push(Event::Notice(format!(
                "not sent to the model: {}",
                head(&input.whole(), 2_000)
            )));
        }
        events
    }

    pub(super) fn partial_reply(&self, attempt: u64, text: &str) -> Option<Event> {
        (!text.trim().is_empty()).then(|| {
            let parts = vec![PartKind::Text(text.into()).into()];
            let by = self.state.summary.model.clone();
            let reply = Reply { parts, by, stop: Stop::Interrupted, ..Reply::default() };
            Event::Replied { attempt, reply, took_ms: 0 }
        })
    }

    /// An event with the changing facts, if they have changed. `window` is one that an error named.
    pub(super) fn observation(&self, window: Option<u64>) -> Option<Event> {
        let situation = self.situation(window);
        (situation != self.state.summary.situation).then_some(Event::Observed(situation))
    }

    fn situation(&self, window: Option<u64>) -> Situation {
        let known = &self.state.summary.situation;
        let Some(kit) = &self.kit else { return known.clone() };
        let seen = self.host.observe(kit);
        Situation { window: window.or(seen.window).or(known.window), ..seen }
    }

    pub(super) fn new_notices(&self, warnings: &[String]) -> Vec<Event> {
        let new = warnings.iter().filter(|warning| !self.state.notices.contains(*warning));
        new.cloned().map(Event::Notice).collect()
    }
}

/// The result of a call that a cancel or a crash got to first.
pub(super) fn interrupted(open: &OpenCall, asked: Option<&Approval>) -> Event {
    let (text, (tool, subject)) = match open.started.clone() {
        Some(started) => {
            ("This call was interrupted, may have partly run, and was not run again.", started)
        }
        None => {
            let asked = asked.filter(|asked| asked.call.id == open.call.id);
            let subject = asked.map(|asked| asked.intent.subject.clone());
            let tool = inner_call(open.call.clone()).name;
            ("This call was not run: the turn ended first.", (tool, subject.unwrap_or_default()))
        }
    };
    let (call_id, status) = (open.call.id.clone(), CallStatus::Interrupted);
    Event::CallFinished(CallResult { call_id, tool, subject, status, output: Output::text(text) })
}
