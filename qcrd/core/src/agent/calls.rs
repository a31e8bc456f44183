//! Working through a reply's tool calls.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::admit::{Admission, Prepared, crashed};
use super::{Agent, Flow};
use crate::event::{Approval, CallStatus, Event, Options, Question, QuestionKind};
use crate::feed::CallOutput;
use crate::gate::Class;
use crate::message::ToolCall;
use crate::paths::Places;
use crate::text::{head, without_middle};
use crate::tool::{Configure, MAX_RESULT_CHARS, Observer, Output, ToolError};

const MAX_PARALLEL_READS: usize = 16;

const CHANGED: &str = "Not run: what this call would change is no longer what the user approved. \
    Read the file again, then make a new call.";

impl Agent {
    /// Moves the open calls one step on: the next call, or a run of calls that only read.
    pub(super) async fn run_calls(&mut self) -> Flow {
        self.kit()?;
        let (Some(kit), Some(turn)) = (&self.kit, &self.state.turn) else { return Ok(()) };
        let Some(first) = turn.unfinished().next() else { return Ok(()) };
        match self.admit(kit, first) {
            Admission::Commit(event) => self.commit(vec![event]).await,
            Admission::Ask(prepared, call, class) => self.ask(prepared, call, class).await,
            Admission::Confirm(prepared, approval) => self.confirm(prepared, &approval).await,
            Admission::Run(prepared) if prepared.intent.only_reads() => {
                let reads =
                    turn.unfinished().skip(1).map_while(|open| match self.admit(kit, open) {
                        Admission::Run(next) if next.intent.only_reads() => Some(next),
                        _ => None,
                    });
                let batch =
                    std::iter::once(prepared).chain(reads).take(MAX_PARALLEL_READS).collect();
                self.run(batch).await
            }
            Admission::Run(prepared) => self.run(vec![prepared]).await,
        }
    }

    async fn ask(&mut self, prepared: Prepared, asked: ToolCall, class: Class) -> Flow {
        let Prepared { call, intent, cx, label } = prepared;
        let event = match self.attend(contained(call.preview(cx.clone()))).await? {
            Ok(diff) => Event::Asked(Question::new(QuestionKind::Approval(Approval {
                call: asked,
                session_scope: cx.gate().session_scope(&intent.effects).map(String::from),
                rules: cx.gate().suggest_rules(&intent.effects),
                intent,
                reason: class.to_string(),
                diff,
            }))),
            Err(error) => label.finish(Err(error)),
        };
        self.commit(vec![event]).await
    }

    /// A yes may come hours later, when the file or the link behind its name has changed.
    async fn confirm(&mut self, prepared: Prepared, approval: &Approval) -> Flow {
        let error = match self.attend(contained(prepared.call.preview(prepared.cx.clone()))).await?
        {
            Ok(diff) if diff == approval.diff && prepared.intent == approval.intent => {
                return self.run(vec![prepared]).await;
            }
            Ok(_) => ToolError::Failed(CHANGED.into()),
            Err(error) => error,
        };
        self.commit(vec![prepared.label.finish(Err(error))]).await
    }

    /// Runs calls side by side, and commits each result as it comes.
    async fn run(&mut self, batch: Vec<Prepared>) -> Flow {
        let observers = self.kit()?.observers.clone();
        self.commit(batch.iter().map(|prepared| prepared.label.clone().start()).collect()).await?;
        let outputs = batch.iter().map(|prepared| CallOutput::new(prepared.label.call_id.clone()));
        self.feed.update_text(|live| live.outputs = outputs.collect());
        let mut running: FuturesUnordered<_> =
            batch.into_iter().map(|call| perform(call, observers.clone())).collect();
        while !running.is_empty() {
            let events = self.attend(running.next()).await?.unwrap_or_default();
            if events.iter().any(|event| matches!(event, Event::Configured(_))) {
                self.kit = None;
            }
            self.commit(events).await?;
        }
        Ok(())
    }
}

/// Runs one call between its observers, and returns the events that tell of it.
async fn perform(prepared: Prepared, observers: Arc<[Box<dyn Observer>]>) -> Vec<Event> {
    let Prepared { call, intent, cx, label } = prepared;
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
    std::iter::once(label.with(status, output)).chain(configured).collect()
}

/// A panic in a tool costs only its call. The panic hook has logged it.
async fn contained<T>(work: impl Future<Output = Result<T, ToolError>>) -> Result<T, ToolError> {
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
