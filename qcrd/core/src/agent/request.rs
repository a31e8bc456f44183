//! Asking the model: streaming, saving text as it comes, and trying again.

use std::borrow::Cow;
use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::{Instant, sleep};

use super::{Agent, Command, Flow, Interrupt};
use crate::backoff::{MAX_RETRY_AFTER, growing_delay};
use crate::event::{Event, Options, Outcome};
use crate::id::CallId;
use crate::listener::Point;
use crate::message::{Message, Reply, Stop};
use crate::model::{Chunk, ModelError, ModelErrorKind, ModelStream, Request, SystemPrompt};

/// Streamed text is in the database within 250 ms.
const SAVE_DELAY: Duration = Duration::from_millis(200);
/// With these, a provider can be down for about two minutes.
const DEFAULT_RETRIES: u32 = 8;
/// A host that is unreachable from the first request is most likely mistyped, so say so soon.
const FIRST_CONTACT_WAITS: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(600)];

const CUT_CALL_NOTE: &str = "The connection dropped while you were writing a tool call, so nothing \
    in that reply ran. Make the call again; if it was very large, split it.";

/// What to send.
pub(super) enum Ask<'a> {
    /// The session's history. The reply is shown as it streams.
    History,
    /// A request of qcr's own, without tools and unseen.
    Aside { system: &'a SystemPrompt, messages: &'a [Message] },
}

pub(super) struct Answered {
    attempt: u64,
    pub reply: Reply,
    took: Duration,
}

impl Agent {
    /// Gets the model's next reply, making room for it first if need be.
    pub(super) async fn ask_model(&mut self) -> Flow {
        self.kit()?;
        let ruling = self.consult(Point::Request).await?;
        if !self.heed(&ruling).await? {
            return Ok(());
        }
        self.compact_if_due().await?;
        self.brief().await?;
        let mut result = self.request(&Ask::History).await?;
        if let Err(ModelError { kind: ModelErrorKind::Overflow { window }, message }) = &result {
            if let Err(why) = self.compact_after_overflow(*window).await? {
                return self
                    .end(Outcome::Failed, format!("{message} (compacting failed: {why})"))
                    .await;
            }
            self.brief().await?;
            result = self.request(&Ask::History).await?;
        }
        match result {
            Ok(Answered { attempt, mut reply, took }) => {
                self.make_ids_unique(&mut reply);
                let is_empty = reply.stop == Stop::Complete
                    && reply.calls().next().is_none()
                    && reply.text().trim().is_empty();
                let notice = is_empty.then(|| Event::Notice("the model's reply was empty".into()));
                let replied = Event::Replied { attempt, reply, took_ms: millis(took) };
                self.commit([replied].into_iter().chain(notice).collect()).await
            }
            Err(error) => self.end(Outcome::Failed, error.message).await,
        }
    }

    /// Makes attempts until one works or no more are worth making.
    pub(super) async fn request(&mut self, ask: &Ask<'_>) -> Flow<Result<Answered, ModelError>> {
        let mut failures = 0;
        loop {
            self.back_off(failures > 0).await?;
            // A pause would waste the pieces of a summary so far, so that is afforded once, as a whole.
            if matches!(ask, Ask::History) {
                self.afford().await?;
            }
            let (attempt, started) = (self.state.summary.cursor + 1, Instant::now());
            let stream = self.open(ask)?;
            let (result, began_call) = self.consume(stream, attempt, ask).await?;
            let error = match result {
                Ok(reply) => return Ok(Ok(Answered { attempt, reply, took: started.elapsed() })),
                Err(error) => error,
            };
            tracing::info!(session = %self.id, failures, "model request failed: {error}");
            let first_contact = error.kind == ModelErrorKind::Unreachable
                && self.state.turn.as_ref().is_some_and(|turn| turn.steps + turn.cut_offs == 0);
            let allowed = self.kit()?.settings.max_retries.unwrap_or(DEFAULT_RETRIES);
            let wait =
                retry_delay(error.kind, failures, first_contact).filter(|_| failures < allowed);
            failures += 1;

            if !first_contact {
                let reason = error.message.clone();
                let mut events =
                    vec![Event::Retracted { attempt, reason, retry_in_ms: wait.map(millis) }];
                if began_call && wait.is_some() && failures == 1 {
                    events.push(Event::Noted(CUT_CALL_NOTE.into()));
                }
                self.commit(events).await?;
            }
            match wait {
                Some(wait) => self.attend(sleep(wait)).await?,
                None if self.fall_back(&error).await? => failures = 0,
                None => return Ok(Err(error)),
            }
        }
    }

    fn open(&mut self, ask: &Ask<'_>) -> Flow<ModelStream> {
        let id = self.id.clone();
        let (kit, state) = self.kit_and_state()?;
        let (history, cache_key) = (&state.history, id.as_str());
        let mut tools = Cow::from(kit.tools.specs());
        if let Some(limits) = &state.options.tools {
            tools.to_mut().retain(|spec| limits.allows(&spec.name));
        }
        Ok(kit.model.stream(&match *ask {
            Ask::History => Request {
                system: &history.system,
                tools: &tools,
                messages: &history.messages,
                lineage: history.lineage,
                cache_key,
                by_user: state.turn.as_ref().is_some_and(|turn| turn.steps == 0),
            },
            Ask::Aside { system, messages } => {
                let lineage = fastrand::u64(..);
                Request { system, tools: &[], messages, lineage, cache_key, by_user: false }
            }
        }))
    }

    /// Reads one attempt to its end. Also tells whether the model had begun a tool call.
    async fn consume(
        &mut self,
        mut stream: ModelStream,
        attempt: u64,
        ask: &Ask<'_>,
    ) -> Flow<(Result<Reply, ModelError>, bool)> {
        let shown = matches!(ask, Ask::History);
        let (mut began_call, mut unsaved) = (false, String::new());
        let mut save_due = pin!(sleep(SAVE_DELAY));
        loop {
            tokio::select! {
                biased;
                command = self.commands.recv() => {
                    let handled = self.handle(command.unwrap_or(Command::Shutdown));
                    if matches!(handled, Err(Interrupt::Shutdown)) {
                        self.save_draft(&mut unsaved);
                    }
                    handled?;
                }
                () = &mut save_due, if !unsaved.is_empty() => {
                    self.save_draft(&mut unsaved);
                    save_due.as_mut().reset(Instant::now() + SAVE_DELAY);
                }
                chunk = stream.next() => match chunk.unwrap_or_else(|| Err(ended_early())) {
                    Ok(Chunk::Done(reply)) => return Ok((Ok(reply), began_call)),
                    Err(error) => return Ok((Err(error), began_call)),
                    Ok(_) if !shown => {}
                    Ok(Chunk::Calling) => began_call = true,
                    Ok(Chunk::Text(text)) => {
                        unsaved.push_str(&text);
                        self.feed.update_text(|live| live.draft.of(attempt).text.push_str(&text));
                    }
                    Ok(Chunk::Reasoning(text)) => {
                        self.feed.update_text(|live| live.draft.of(attempt).reasoning.push_str(&text));
                    }
                },
            }
        }
    }

    /// Text that cannot be saved stays in `unsaved`, for the next time.
    fn save_draft(&mut self, unsaved: &mut String) {
        match self.host.save_draft(unsaved) {
            Ok(()) => unsaved.clear(),
            Err(error) => self.show_fault(&error),
        }
    }

    /// Switches to the fallback model for the rest of the turn, if there is one and it could help.
    async fn fall_back(&mut self, error: &ModelError) -> Flow<bool> {
        let ran_out =
            matches!(error.kind, ModelErrorKind::Unreachable | ModelErrorKind::Transient { .. });
        let kit = self.kit()?;
        let Some(model) = kit.fallback.take().filter(|name| ran_out && name != kit.model.name())
        else {
            return Ok(false);
        };
        let failed = kit.model.name().model.clone();
        let options = Options { model: Some(model.clone()), ..Options::clone(&self.state.options) };
        if let Err(error) = self.host.equip(&options) {
            let notice = format!("the fallback model cannot be used: {error}");
            return self.commit(vec![Event::Notice(notice)]).await.map(|()| false);
        }
        let notice = format!("{failed} keeps failing, so this turn goes on with {}", model.model);
        self.kit = None;
        self.commit(vec![Event::FellBack(model), Event::Notice(notice)]).await.map(|()| true)
    }

    /// Servers send calls without ids, and reuse ids within a reply and between replies.
    fn make_ids_unique(&self, reply: &mut Reply) {
        let mut used = HashSet::new();
        for call in reply.calls_mut() {
            let known = self.state.call_ids.contains(&call.id);
            if call.id.as_str().is_empty() || known || !used.insert(call.id.clone()) {
                call.id = CallId::random();
            }
        }
    }
}

fn retry_delay(kind: ModelErrorKind, failures: u32, first_contact: bool) -> Option<Duration> {
    match kind {
        ModelErrorKind::Fatal | ModelErrorKind::Overflow { .. } => None,
        _ if first_contact => FIRST_CONTACT_WAITS.get(failures as usize).copied(),
        ModelErrorKind::Transient { retry_after: Some(wait) } => {
            (wait <= MAX_RETRY_AFTER).then_some(wait)
        }
        ModelErrorKind::Transient { retry_after: None } | ModelErrorKind::Unreachable => {
            Some(growing_delay(failures))
        }
    }
}

fn ended_early() -> ModelError {
    let kind = ModelErrorKind::Transient { retry_after: None };
    ModelError { kind, message: "the model's reply ended early".into() }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
