//! Deciding what becomes of one tool call: it runs, a person is asked, or it is settled unrun.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::Agent;
use super::host::Kit;
use crate::event::{
    Answer, Approval, CallResult, CallStatus, Decision, Event, InputKind, Question, QuestionKind,
};
use crate::gate::{Class, Mode, Verdict};
use crate::id::CallId;
use crate::message::{Stop, ToolCall};
use crate::state::OpenCall;
use crate::tool::{Context, Intent, Output, ToolError};
use crate::toolbox::{Call, inner_call};

const CUT_OFF: &str = "Not run: your reply reached the output limit, so this call may be incomplete. \
    Send it again, in smaller pieces if it is large.";
const NOBODY: &str = "Denied: this call needs a person, and there is nobody to ask. Do what you can \
    without it, and say what is left.";

pub(super) enum Admission {
    Run(Prepared),
    /// Run it if it would still do what the person was shown.
    Confirm(Prepared, Box<Approval>),
    Ask(Prepared, ToolCall, Class),
    /// Commit this: the call's result, or its own question.
    Commit(Event),
}

/// A call whose arguments parse and whose effects are known.
pub(super) struct Prepared {
    pub call: Box<dyn Call>,
    pub intent: Intent,
    pub cx: Context,
    pub label: Label,
}

/// What the log says of a call.
#[derive(Clone)]
pub(super) struct Label {
    pub call_id: CallId,
    tool: String,
    subject: String,
}

impl Agent {
    pub(super) fn admit(&self, kit: &Kit, open: &OpenCall) -> Admission {
        let (call, turn) = (inner_call(open.call.clone()), self.state.turn.as_ref());
        let subject = open.approval.as_ref().map(|asked| asked.intent.subject.clone());
        let label = Label {
            call_id: call.id.clone(),
            tool: call.name.clone(),
            subject: subject.unwrap_or_default(),
        };
        if turn.is_some_and(|turn| turn.stop == Stop::Length) {
            return Admission::Commit(label.settle(CallStatus::Failed, CUT_OFF.into()));
        }
        if let Some(answer) = open.answer.as_ref().filter(|answer| !answer.decision.allows()) {
            return Admission::Commit(label.settle(CallStatus::Denied, denial(answer)));
        }
        let mut prepared = match self.prepare(kit, &call) {
            Ok(prepared) => prepared,
            Err(error) => return Admission::Commit(label.finish(Err(error))),
        };
        if turn.is_some_and(|turn| turn.kind == InputKind::Command) {
            return Admission::Run(prepared);
        }
        let verdict = prepared.cx.gate().judge(&prepared.intent.effects);
        if let Verdict::Refuse(class) = verdict {
            return Admission::Commit(prepared.label.settle(CallStatus::Denied, class.refusal()));
        }
        if let Some(choice) = prepared.call.question() {
            let Some(answer) = &open.answer else {
                return Admission::Commit(Event::Asked(Question::new(QuestionKind::Choice {
                    call_id: call.id,
                    choice,
                })));
            };
            prepared.cx.answer = Some(answer.reason.clone());
        }
        match (verdict, &open.approval) {
            (_, Some(approval)) => Admission::Confirm(prepared, Box::new(approval.clone())),
            (Verdict::Ask(class), None) => {
                let name = prepared.label.tool.clone();
                Admission::Ask(prepared, ToolCall { name, ..call }, class)
            }
            (_, None) => Admission::Run(prepared),
        }
    }

    pub(super) fn context(&self, kit: &Kit, tool: &str, call_id: &CallId) -> Context {
        let turn = self.state.turn.as_ref();
        let (feed, call_id) = (self.feed.clone(), call_id.clone());
        Context {
            session: self.id.clone(),
            turn: turn.map_or(0, |turn| turn.cursor),
            tool: tool.into(),
            places: kit.places.clone(),
            settings: kit.settings.clone(),
            env: kit.env.clone(),
            mode: match turn.map(|turn| turn.kind) {
                Some(InputKind::Plan) => Mode::ReadOnly,
                // The user's own command, which no sandbox confines.
                Some(InputKind::Command) => Mode::Auto,
                _ => kit.settings.approval_mode,
            },
            granted: self.state.granted.clone(),
            seen: self.state.seen.clone(),
            answer: None,
            progress: Arc::new(move |text| feed.add_output(&call_id, text)),
            models: kit.models.clone(),
        }
    }

    fn prepare(&self, kit: &Kit, asked: &ToolCall) -> Result<Prepared, ToolError> {
        let call = kit.tools.parse(&asked.name, &asked.arguments)?;
        let cx = self.context(kit, call.tool(), &asked.id);
        let intent =
            catch_unwind(AssertUnwindSafe(|| call.intent(&cx))).map_err(|_| crashed())??;
        let (tool, subject) = (call.tool().into(), intent.subject.clone());
        Ok(Prepared { call, intent, cx, label: Label { call_id: asked.id.clone(), tool, subject } })
    }
}

impl Label {
    pub fn start(self) -> Event {
        Event::CallStarted { call_id: self.call_id, tool: self.tool, subject: self.subject }
    }

    pub fn finish(self, result: Result<Output, ToolError>) -> Event {
        match result {
            Ok(output) => self.with(CallStatus::Ok, output),
            Err(error) => self.settle(CallStatus::Failed, error.to_string()),
        }
    }

    pub fn with(self, status: CallStatus, output: Output) -> Event {
        let Self { call_id, tool, subject } = self;
        Event::CallFinished(CallResult { call_id, tool, subject, status, output })
    }

    fn settle(self, status: CallStatus, text: String) -> Event {
        self.with(status, Output::text(text))
    }
}

pub(super) fn crashed() -> ToolError {
    ToolError::Failed("The tool crashed, and may have partly run. Try another way.".into())
}

fn denial(answer: &Answer) -> String {
    match (answer.decision, answer.reason.trim()) {
        (Decision::DenyUnattended, _) => NOBODY.into(),
        (_, "") => "Denied by the user.".into(),
        (_, reason) => format!("Denied by the user: {reason}"),
    }
}
