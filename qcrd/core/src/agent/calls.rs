//! Taking a reply's tool calls through the gate, and running those that pass.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::host::Kit;
use super::{Agent, Flow};
use crate::event::{
    Answer, Approval, CallResult, CallStatus, Decision, Event, InputKind, Question, QuestionKind,
};
use crate::feed::CallOutput;
use crate::gate::{Class, Mode, Verdict};
use crate::id::CallId;
use crate::message::{Stop, ToolCall};
use crate::state::OpenCall;
use crate::text::without_middle;
use crate::tool::{Context, Intent, MAX_RESULT_CHARS, Output, ToolError};
use crate::toolbox::Call;

const MAX_PARALLEL_READS: usize = 16;

const CUT_OFF: &str = "Not run: your reply reached the output limit, so this call may be incomplete. \
    Send it again, in smaller pieces if it is large.";
const CHANGED: &str = "Not run: what this call would change is no longer what the user approved. \
    Read the file again, then make a new call.";

/// A call whose arguments parse and whose effects are known.
struct Prepared {
    call: Box<dyn Call>,
    intent: Intent,
    cx: Context,
    label: Label,
}

/// What the log says of a call.
#[derive(Clone)]
struct Label {
    call_id: CallId,
    tool: String,
    subject: String,
}

enum Admission {
    Run(Prepared),
    /// Run it if it would still do what the person was shown.
    Confirm(Prepared, Box<Approval>),
    Ask(Prepared, Class),
    Settled(Event),
}

impl Agent {
    /// Moves the open calls one step on: the next call, or a run of calls that only read.
    pub(super) async fn run_calls(&mut self) -> Flow {
        self.kit()?;
        let (Some(kit), Some(turn)) = (&self.kit, &self.state.turn) else { return Ok(()) };
        let Some(first) = turn.unfinished().next() else { return Ok(()) };
        match self.admit(kit, first) {
            Admission::Settled(event) => self.commit(vec![event]).await,
            Admission::Ask(prepared, class) => self.ask(first.call.clone(), prepared, class).await,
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

    pub(super) fn context(&self, kit: &Kit, call_id: &CallId) -> Context {
        let planning = self.state.turn.as_ref().is_some_and(|turn| turn.kind == InputKind::Plan);
        let (feed, call_id) = (self.feed.clone(), call_id.clone());
        Context {
            places: kit.places.clone(),
            env: kit.env.clone(),
            mode: if planning { Mode::ReadOnly } else { kit.settings.approval_mode },
            granted: self.state.granted.clone(),
            seen: self.state.seen.clone(),
            progress: Arc::new(move |text| feed.add_output(&call_id, text)),
        }
    }

    fn admit(&self, kit: &Kit, open: &OpenCall) -> Admission {
        let OpenCall { call, answer, .. } = open;
        let turn = self.state.turn.as_ref();
        let subject =
            answer.as_ref().map(|(asked, _)| asked.intent.subject.clone()).unwrap_or_default();
        let label = Label { call_id: call.id.clone(), tool: call.name.clone(), subject };
        if turn.is_some_and(|turn| turn.stop == Stop::Length) {
            return Admission::Settled(label.settle(CallStatus::Failed, CUT_OFF.into()));
        }
        if let Some((_, answer)) = answer.as_ref().filter(|(_, answer)| !answer.decision.allows()) {
            return Admission::Settled(label.settle(CallStatus::Denied, denial(answer)));
        }
        let prepared = match self.prepare(kit, call) {
            Ok(prepared) => prepared,
            Err(error) => return Admission::Settled(label.finish(Err(error))),
        };
        if turn.is_some_and(|turn| turn.kind == InputKind::Command) {
            return Admission::Run(prepared);
        }
        match (prepared.cx.gate().judge(&prepared.intent.effects), answer) {
            (Verdict::Refuse(class), _) => {
                Admission::Settled(prepared.label.settle(CallStatus::Denied, refusal(class)))
            }
            (_, Some((approval, _))) => Admission::Confirm(prepared, Box::new(approval.clone())),
            (Verdict::Ask(class), None) => Admission::Ask(prepared, class),
            (Verdict::Run, None) => Admission::Run(prepared),
        }
    }

    fn prepare(&self, kit: &Kit, asked: &ToolCall) -> Result<Prepared, ToolError> {
        let cx = self.context(kit, &asked.id);
        let call = kit.tools.parse(&asked.name, &asked.arguments)?;
        let intent =
            catch_unwind(AssertUnwindSafe(|| call.intent(&cx))).map_err(|_| crashed())??;
        let (tool, subject) = (call.tool().into(), intent.subject.clone());
        Ok(Prepared { call, intent, cx, label: Label { call_id: asked.id.clone(), tool, subject } })
    }

    async fn ask(&mut self, asked: ToolCall, prepared: Prepared, class: Class) -> Flow {
        let Prepared { call, intent, cx, label } = prepared;
        let event = match self.attend(contained(call.preview(cx.clone()))).await? {
            Ok(diff) => Event::Asked(Question::new(QuestionKind::Approval(Approval {
                call: ToolCall { name: label.tool, ..asked },
                session_scope: cx.gate().session_scope(&intent.effects).map(String::from),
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
        let result =
            match self.attend(contained(prepared.call.preview(prepared.cx.clone()))).await? {
                Ok(diff) if diff == approval.diff && prepared.intent == approval.intent => {
                    return self.run(vec![prepared]).await;
                }
                Ok(_) => ToolError::Failed(CHANGED.into()),
                Err(error) => error,
            };
        self.commit(vec![prepared.label.finish(Err(result))]).await
    }

    /// Runs calls side by side, and commits each result as it comes.
    async fn run(&mut self, batch: Vec<Prepared>) -> Flow {
        self.commit(batch.iter().map(|prepared| prepared.label.clone().start()).collect()).await?;
        let outputs = batch.iter().map(|prepared| CallOutput::new(prepared.label.call_id.clone()));
        self.feed.update_text(|live| live.outputs = outputs.collect());
        let run = |Prepared { call, cx, label, .. }| async move {
            label.finish(match contained(call.run(cx.clone())).await {
                Ok(mut output) => {
                    output.content.text = fit(output.content.text, &cx);
                    Ok(output)
                }
                Err(error) => Err(ToolError::Failed(fit(error.to_string(), &cx))),
            })
        };
        let mut running: FuturesUnordered<_> = batch.into_iter().map(run).collect();
        while !running.is_empty() {
            let finished = self.attend(running.next()).await?;
            self.commit(Vec::from_iter(finished)).await?;
        }
        Ok(())
    }
}

impl Label {
    fn start(self) -> Event {
        Event::CallStarted { call_id: self.call_id, tool: self.tool, subject: self.subject }
    }

    fn finish(self, result: Result<Output, ToolError>) -> Event {
        match result {
            Ok(output) => self.with(CallStatus::Ok, output),
            Err(error) => self.settle(CallStatus::Failed, error.to_string()),
        }
    }

    fn settle(self, status: CallStatus, text: String) -> Event {
        self.with(status, Output::text(text))
    }

    fn with(self, status: CallStatus, output: Output) -> Event {
        let Self { call_id, tool, subject } = self;
        Event::CallFinished(CallResult { call_id, tool, subject, status, output })
    }
}

/// A panic in a tool costs only its call.
async fn contained<T>(work: BoxFuture<'static, Result<T, ToolError>>) -> Result<T, ToolError> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(crashed()))
}

fn crashed() -> ToolError {
    ToolError::Failed("The tool crashed, and may have partly run. Try another way.".into())
}

/// Cuts an oversized result, and keeps the whole where the model can read it.
fn fit(text: String, cx: &Context) -> String {
    if crate::text::head(&text, MAX_RESULT_CHARS).len() == text.len() {
        return text;
    }
    let rest = match cx.places.save_output(&text) {
        Ok(path) => {
            format!("The whole result is in {}; use Grep or ReadFile on it.", path.display())
        }
        Err(error) => format!("The whole result could not be saved: {error}."),
    };
    format!("{}\n[{rest}]", without_middle(&text, MAX_RESULT_CHARS - 5_000))
}

fn denial(answer: &Answer) -> String {
    match (answer.decision, answer.reason.trim()) {
        (Decision::DenyUnattended, _) => {
            "Denied: this call needs approval, and there is nobody to ask. Do what you can without it, \
             and say what is left."
                .into()
        }
        (_, "") => "Denied by the user.".into(),
        (_, reason) => format!("Denied by the user: {reason}"),
    }
}

fn refusal(class: Class) -> String {
    match class {
        Class::WriteProtected => format!("Refused: this call {class}, which no mode allows."),
        _ => format!("Refused: this call {class}, and this turn is read-only."),
    }
}
