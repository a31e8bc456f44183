//! One run: doing what the client asks, then following the session until it rests or asks.

use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use qcr_core::agent::CommandError;
use qcr_core::event::{Event, Origin, Outcome, Question, QuestionKind};
use qcr_core::id::{InputId, SessionId, random_hex};
use qcr_core::message::Usage;
use qcr_core::state::Status;
use serde_json::{Value, json};

use super::input::{Resume, ResumeStatus, RunInput};
use super::transcript::{NOTICE, Transcript};
use super::translate::Translator;
use super::{Failure, interrupt, threads};
use crate::serve::closing::Tap;
use crate::serve::door::Door;
use crate::sessions::{News, SessionError, View};

struct Run {
    thread_id: String,
    run_id: String,
    reader: Tap,
    translator: Translator,
    /// The run ends with this input's turn. Without one, it ends when the session is idle.
    input: Option<InputId>,
    /// How that turn ended.
    ended: Option<(Outcome, String)>,
    /// The last that was sent.
    state: Value,
    usage: Usage,
    is_over: bool,
}

/// `RUN_STARTED`, and at the end exactly one `RUN_FINISHED` or `RUN_ERROR`.
pub fn events(door: Arc<Door>, input: RunInput) -> impl Stream<Item = Value> {
    let run_id = input.run_id.clone().unwrap_or_else(|| random_hex(16));
    let started = json!({
        "type": "RUN_STARTED", "threadId": input.thread_id, "runId": run_id, "protocolVersion": "1.0",
    });
    // On a task of its own, so that a caller who hangs up now has had all of its say.
    let begun = tokio::spawn(async move { Run::begin(&door, input, run_id).await });
    let rest = stream::once(begun).flat_map(|begun| {
        let run = begun.unwrap_or_else(|_| Err(SessionError::Crashed.into()));
        stream::unfold(Some(run), |run| async {
            Some(match run? {
                Ok(mut run) => (run.next().await, (!run.is_over).then_some(Ok(run))),
                Err(failure) => (vec![failure.event()], None),
            })
        })
    });
    stream::iter([started]).chain(rest.flat_map(stream::iter))
}

impl Run {
    async fn begin(door: &Door, input: RunInput, run_id: String) -> Result<Self, Failure> {
        let id = door.session_id(&input.thread_id);
        match door.session(&id) {
            Err(SessionError::NotFound(_))
                if input.resume.is_empty()
                    && !input.prompts(&Transcript::default())?.is_empty() =>
            {
                door.open(&id, Origin::Person)?
            }
            found => found?,
        };
        let (mut reader, mut translator) = (door.read(&id, 0, true)?, Translator::default());
        let (view, deltas) = loop {
            let News { entries, view, deltas } = reader.next().await?;
            entries.iter().for_each(|entry| drop(translator.transcript.apply(entry)));
            match view {
                Some(view) => break (view, deltas),
                None => tokio::task::yield_now().await,
            }
        };

        let prompts = input.prompts(&translator.transcript)?;
        let open = view.summary.question.as_deref();
        let answered = resume(door, &id, &input.resume, open, &translator.transcript).await?;
        let blocks = |question: &&Question| {
            matches!(question.kind, QuestionKind::Approval(_) | QuestionKind::Choice { .. })
        };
        if let Some(question) = open.filter(blocks).filter(|_| !answered && !prompts.is_empty()) {
            let message =
                format!("interrupt {} is open; answer it in `resume`, or cancel", question.id);
            return Err(Failure::new("interrupt_open", message));
        }
        let only_looks = prompts.is_empty() && !answered;
        translator.begin(&input.messages, &prompts, only_looks);
        if !prompts.is_empty() && !input.tools.is_empty() {
            translator.events.push(json!({
                "type": "ACTIVITY_SNAPSHOT", "messageId": "notice-tools", "activityType": NOTICE,
                "content": { "text": "the page's own tools are not offered to the model" },
            }));
        }
        let mut run = Self {
            thread_id: input.thread_id,
            run_id,
            reader,
            translator,
            input: prompts.last().map(|prompt| prompt.id.clone()),
            ended: None,
            state: Value::Null,
            usage: Usage::default(),
            is_over: false,
        };
        for prompt in prompts {
            door.submit(&id, prompt).await?;
        }
        run.show_state(&view);
        // What the run has done makes that view stale, and brings a new one.
        run.hear(News { entries: Vec::new(), view: only_looks.then_some(view), deltas });
        Ok(run)
    }

    async fn next(&mut self) -> Vec<Value> {
        while self.translator.events.is_empty() {
            match self.reader.next().await {
                Ok(news) => self.hear(news),
                Err(error) => self.end(Err(error.into())),
            }
        }
        std::mem::take(&mut self.translator.events)
    }

    fn hear(&mut self, News { entries, view, deltas }: News) {
        // What follows the run's own turn is for another run to tell.
        for entry in &entries {
            if self.ended.is_some() {
                break;
            }
            self.translator.entry(entry);
            match &entry.event {
                Event::Replied { reply, .. } => self.usage += reply.usage,
                Event::TurnEnded(end) if self.input.as_ref() == Some(&end.input_id) => {
                    self.ended = Some((end.outcome, end.reason.clone()));
                }
                Event::InputWithdrawn(id) if self.input.as_ref() == Some(id) => {
                    self.ended = Some((Outcome::Cancelled, String::new()));
                }
                _ => {}
            }
        }
        if self.ended.is_none() {
            deltas.into_iter().for_each(|delta| self.translator.delta(delta));
        }
        let Some(view) = view else { return };
        let outcome = self.outcome(&view);
        if outcome.is_some() {
            self.translator.close();
            self.state = Value::Null;
        }
        self.show_state(&view);
        if let Some(outcome) = outcome {
            self.end(outcome);
        }
    }

    /// `None` while the run goes on.
    fn outcome(&self, view: &View) -> Option<Result<Value, Failure>> {
        let summary = &view.summary;
        if view.damaged {
            return Some(Err(Failure::new("session", view.fault.clone().unwrap_or_default())));
        }
        if let Some(question) = summary.question.as_ref().filter(|_| self.ended.is_none()) {
            let interrupts = [interrupt::of(question, &self.translator.transcript)];
            return Some(Ok(json!({ "type": "interrupt", "interrupts": interrupts })));
        }
        if self.ended.is_none() && summary.status() != Status::Idle {
            return None;
        }
        Some(match self.ended.as_ref().or(summary.last.as_ref()) {
            None | Some((Outcome::Done | Outcome::Unattended, _)) => {
                Ok(json!({ "type": "success" }))
            }
            Some((Outcome::Cancelled, _)) => Ok(json!({ "type": "cancelled" })),
            Some((Outcome::Failed, reason)) => Err(Failure::new("turn_failed", reason)),
            Some((_, reason)) => Err(Failure::new("turn_limit", reason)),
        })
    }

    fn show_state(&mut self, view: &View) {
        let mut state = threads::describe(view);
        (state["todos"], state["usage"]) = (json!(view.summary.todos), json!(view.summary.usage));
        // These two alone are no news.
        let position = ["cursor", "updatedAt"].map(|key| (key, state[key].take()));
        if self.state != state {
            self.state = state.clone();
            position.into_iter().for_each(|(key, value)| state[key] = value);
            state["cursor"] = self.translator.transcript.cursor.into();
            self.translator.events.push(json!({ "type": "STATE_SNAPSHOT", "snapshot": state }));
        }
    }

    fn end(&mut self, outcome: Result<Value, Failure>) {
        self.translator.close();
        let Usage { input, output, reasoning, cache_read, .. } = self.usage;
        let usage = json!({
            "model": self.state["model"], "inputTokens": input, "outputTokens": output,
            "reasoningTokens": reasoning, "cachedInputTokens": cache_read,
        });
        self.translator.events.push(match outcome {
            Ok(outcome) => json!({
                "type": "RUN_FINISHED", "threadId": self.thread_id, "runId": self.run_id,
                "outcome": outcome, "usage": [usage],
            }),
            Err(failure) => failure.event(),
        });
        self.is_over = true;
    }
}

/// Returns whether it answered the open question. An answer to an earlier one is harmless: it is
/// a retry, or another client was first.
async fn resume(
    door: &Door,
    id: &SessionId,
    entries: &[Resume],
    open: Option<&Question>,
    transcript: &Transcript,
) -> Result<bool, Failure> {
    if entries.iter().any(|entry| !transcript.has_asked(&entry.interrupt_id)) {
        let message =
            "this thread has had no such interrupt; run without `resume` to see the open one";
        return Err(Failure::new("bad_resume", message));
    }
    let Some(question) = open else { return Ok(false) };
    let Some(entry) = entries.iter().find(|entry| entry.interrupt_id == question.id.as_str())
    else {
        return Ok(false);
    };
    if entry.status == ResumeStatus::Cancelled {
        door.cancel(id, None).await?;
        return Ok(true);
    }
    let (yes, words) = interrupt::reply(question, &entry.payload)?;
    match door.answer(id, question.id.clone(), yes, words).await {
        Ok(()) | Err(SessionError::Command(CommandError::NotOpen)) => Ok(true),
        Err(error) => Err(error.into()),
    }
}
