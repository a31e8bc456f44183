//! How a turn begins and ends.

use futures_util::future::OptionFuture;

use super::host::SetupError;
use super::{Agent, Flow};
use crate::event::{
    CallResult, CallStatus, Event, InputKind, Outcome, Question, QuestionKind, Situation,
};
use crate::message::{Message, PartKind, Reply, Stop};
use crate::prompt;
use crate::state::OpenCall;
use crate::tool::Output;

impl Agent {
    /// Starts a turn for the oldest queued input.
    pub(super) async fn begin(&mut self) -> Flow {
        let Some(input) = self.state.queued(|queued| !queued.held).next().cloned() else {
            return Ok(());
        };
        self.kit = None;
        self.compaction_failed = false;
        // A broken set-up fails the turn at its first step, with its prompt safely in the history.
        let default_limit = self.kit().ok().and_then(|kit| kit.settings.max_turns).map(u32::from);
        let max_turns = input.max_turns.or(default_limit);
        let mut events =
            vec![Event::TurnStarted { input_id: input.id.clone(), kind: input.kind, max_turns }];
        events.extend(self.observation(None));
        let takes_held = input.kind.is_message();
        let held = self.state.queued(|queued| queued.held && takes_held);
        let inputs: Vec<_> = held.cloned().chain([input]).collect();
        events.extend(self.deliveries(inputs).await);
        events.extend(self.kit.iter().flat_map(|kit| self.new_notices(&kit.warnings)));
        self.commit(events).await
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
        let (kit, state) = self.kit_and_state()?;
        let briefing = prompt::assemble(&prompt::Sources {
            places: &kit.places,
            settings: &kit.settings,
            deferred_tools: &kit.tools.deferred_names(),
            recalled: recalled.as_deref(),
            system_prompt: state.options.system_prompt.as_deref(),
        });
        let notices = self.new_notices(&briefing.warnings);
        self.commit(notices.into_iter().chain([Event::Briefed(briefing.prompt)]).collect()).await
    }

    /// Ends a turn whose work is complete.
    pub(super) async fn finish(&mut self) -> Flow {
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
        let offers_plan =
            turn.kind == InputKind::Plan && outcome == Outcome::Done && !has_more_work;
        // The turn's commands may have changed the branch.
        let mut events = Vec::from_iter(self.observation(None));
        events.extend(self.ending(outcome, reason.into()));
        if let (true, Some(Message::Assistant(plan))) =
            (offers_plan, self.state.history.messages.last())
        {
            events.push(Event::Asked(Question::new(QuestionKind::Plan(plan.text()))));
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
            let pause = QuestionKind::Pause { reason: message, needs_environment };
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
        events.extend(turn.unfinished().map(interrupted));
        events.push(Event::TurnEnded(turn.end(outcome, reason)));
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
        let known = &self.state.summary.situation;
        let seen = self.host.observe(self.kit.as_ref()?);
        let situation = Situation { window: window.or(seen.window).or(known.window), ..seen };
        (situation != *known).then_some(Event::Observed(situation))
    }

    fn new_notices(&self, warnings: &[String]) -> Vec<Event> {
        let new = warnings.iter().filter(|warning| !self.state.notices.contains(*warning));
        new.cloned().map(Event::Notice).collect()
    }
}

/// The result of a call that a cancel or a crash got to first.
pub(super) fn interrupted(open: &OpenCall) -> Event {
    let (text, (tool, subject)) = match open.started.clone() {
        Some(started) => {
            ("This call was interrupted, may have partly run, and was not run again.", started)
        }
        None => (
            "This call was not run: the turn ended first.",
            (open.call.name.clone(), String::new()),
        ),
    };
    let (call_id, status) = (open.call.id.clone(), CallStatus::Interrupted);
    Event::CallFinished(CallResult { call_id, tool, subject, status, output: Output::text(text) })
}
