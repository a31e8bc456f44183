//! Running calls that have been admitted.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::future::{OptionFuture, join_all, ready};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::admit::{Prepared, crashed};
use super::{Agent, Flow};
use crate::asker::{Asker, Asking};
use crate::event::{CallStatus, Event, Options};
use crate::feed::CallOutput;
use crate::id::CallId;
use crate::listener::{Point, Ruling, Say};
use crate::message::ToolCall;
use crate::paths::Places;
use crate::state::OpenCall;
use crate::text::{head, without_middle};
use crate::tool::{Configure, MAX_RESULT_CHARS, Observer, Output, ToolError};

enum News {
    Finished(ToolCall, Vec<Event>),
    Asks(Box<Asking>),
    /// The call that asked has its answer, or no longer needs one.
    StoppedAsking,
}

impl Agent {
    /// Runs calls side by side, and commits each result as it comes.
    pub(super) async fn run(&mut self, batch: Vec<Prepared>) -> Flow {
        if batch.iter().any(|prepared| prepared.call.asks_model()) {
            self.afford().await?;
        }
        let observers = self.kit()?.observers.clone();
        self.commit(batch.iter().map(Prepared::start).collect()).await?;
        let outputs = batch.iter().map(|prepared| CallOutput::new(prepared.label.call_id.clone()));
        self.feed.update_text(|live| live.outputs = outputs.collect());
        let (asker, mut questions) = Asker::new();
        let start = |mut prepared: Prepared| {
            prepared.cx.asker = asker.clone();
            perform(prepared, observers.clone())
        };
        let mut running: FuturesUnordered<_> = batch.into_iter().map(start).collect();
        let (mut waiting, mut hearings) = (None, Vec::new());

        while !running.is_empty() || waiting.is_some() {
            // A sub-agent has steps of its own, and its call is picked up after a restart.
            let can_wait = |open: &OpenCall| open.started.is_none() || open.resumable;
            if self.state.turn.iter().all(|turn| turn.unfinished().all(can_wait)) {
                self.step = None;
            }
            let is_asking = waiting.is_some();
            let news = async {
                tokio::select! {
                    biased;
                    Some(_) = OptionFuture::from(waiting.as_mut()) => News::StoppedAsking,
                    Some((call, events)) = running.next() => News::Finished(call, events),
                    Some(asking) = questions.recv(), if !is_asking => News::Asks(Box::new(asking)),
                    else => News::StoppedAsking,
                }
            };
            match self.attend(news).await? {
                News::Finished(call, events) => {
                    if let Some(Event::CallFinished(result)) = events.first() {
                        let (id, hearing) =
                            (call.id.clone(), self.hearing(Point::Result(&call, result)));
                        hearings.extend(hearing.map(|hearing| hearing.map(|ruling| (id, ruling))));
                    }
                    if events.iter().any(|event| matches!(event, Event::Configured(_))) {
                        self.kit = None;
                    }
                    self.commit(events).await?;
                }
                News::Asks(asking) if asking.respond.is_closed() => {}
                News::Asks(asking) => {
                    if let Some(no) = self.standing_no(&asking.question) {
                        // A call that no longer waits needs no answer.
                        asking.respond.send((no, None)).ok();
                        continue;
                    }
                    self.commit(vec![Event::Asked(asking.question)]).await?;
                    (self.asking_call, waiting) = (Some(asking.respond), Some(asking.waiting));
                }
                News::StoppedAsking => {
                    (self.asking_call, waiting) = (None, None);
                    self.commit(Vec::from_iter(self.superseding())).await?;
                }
            }
        }
        if hearings.is_empty() {
            return Ok(());
        }
        self.step = Some(self.steps.join(&self.id));
        let mut rulings = self.attend(join_all(hearings)).await?;
        let replaced = rulings.iter_mut().filter_map(|(id, ruling)| {
            let text = without_middle(&ruling.rewrite.take()?, MAX_RESULT_CHARS).into();
            Some(Event::ResultReplaced { call_id: id.clone(), text })
        });
        self.commit(replaced.collect()).await?;
        let mut ruling = self.hear(ready(objections_as_context(rulings)).boxed()).await?;
        ruling.say.take_if(|say| !matches!(say, Say::Halt(_)));
        self.heed(&ruling).await.map(drop)
    }
}

/// It is too late to deny a call that has run, so the model is told the reason.
fn objections_as_context(rulings: Vec<(CallId, Ruling)>) -> Ruling {
    let told = |(_, mut ruling): (_, Ruling)| {
        if let Some(Say::Deny(reason)) = &ruling.say {
            ruling.context.push(reason.clone());
        }
        ruling
    };
    rulings.into_iter().map(told).collect()
}

/// Runs one call between its observers, and returns the events that tell of it, its result first.
async fn perform(
    prepared: Prepared,
    observers: Arc<[Box<dyn Observer>]>,
) -> (ToolCall, Vec<Event>) {
    let Prepared { asked, call, intent, cx, label } = prepared;
    let observers = if cx.gate().changes_no_file(&intent.effects) { &[] } else { &*observers };
    let mut afterwards = Vec::new();
    let result = contained(async {
        for observer in observers {
            afterwards.push(observer.before(&intent, &cx).await?);
        }
        call.run(cx.clone()).await
    });
    let (status, mut output) = match result.await {
        Ok(output) => (CallStatus::Ok, output),
        Err(error) => (CallStatus::Failed, Output::text(error.to_string())),
    };
    for after in afterwards {
        if let Ok(Some(remark)) = contained(after.map(Ok)).await {
            output.content.text += &format!("\n{remark}");
        }
    }
    output.content.text = fit(output.content.text, &cx.places);
    let configured = output.configure.take().map(|Configure { model, mode }| {
        Event::Configured(Options { model, mode, ..Options::default() })
    });
    (asked, std::iter::once(label.with(status, output)).chain(configured).collect())
}

/// A panic in a tool costs only its call. The panic hook has logged it.
pub(super) async fn contained<T>(
    work: impl Future<Output = Result<T, ToolError>>,
) -> Result<T, ToolError> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(crashed()))
}

/// Cuts an oversized result, and keeps the whole where the model can read it.
fn fit(text: String, places: &Places) -> String {
    if head(&text, MAX_RESULT_CHARS).len() == text.len() {
        return text;
    }
    let rest = match places.save_output(&text) {
        Ok(path) => {
            format!("The whole result is in {}; use Grep or ReadFile on it.", path.display())
        }
        Err(error) => format!("The whole result could not be saved: {error}."),
    };
    format!("{}\n[{rest}]", without_middle(&text, MAX_RESULT_CHARS - 5_000))
}
