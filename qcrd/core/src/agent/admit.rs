//! Deciding what becomes of one tool call: it runs, a person is asked, or it is settled unrun.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Agent;
use super::host::Kit;
use crate::asker::Asker;
use crate::event::{
    Answer, Approval, CallResult, CallStatus, Decision, Event, InputKind, Question, QuestionKind,
};
use crate::gate::{Class, Effect, Mode, Verdict};
use crate::id::CallId;
use crate::listener::{Point, Ruling};
use crate::message::{Stop, ToolCall};
use crate::state::OpenCall;
use crate::tool::{Context, Intent, Output, ToolError};
use crate::toolbox::{Call, inner_call};

const CUT_OFF: &str = "Not run: your reply reached the output limit, so this call may be incomplete. \
    Send it again, in smaller pieces if it is large.";
const FILTERED: &str = "Not run: the provider stopped your reply, so this call may be incomplete.";
const NOBODY: &str = "Denied: this call needs a person, and there is nobody to ask. Do what you can \
    without it, and say what is left.";

pub(super) enum Admission {
    /// The listeners come first.
    Check(Prepared, BoxFuture<'static, Ruling>),
    Run(Prepared),
    /// Run it if it would still do what the person was shown.
    Confirm(Prepared, Box<Approval>),
    /// With the reason.
    Ask(Prepared, String),
    /// Commit this: the call's result, or its own question.
    Commit(Event),
}

/// A call whose arguments parse and whose effects are known.
pub(super) struct Prepared {
    /// With the tool's own name.
    pub asked: ToolCall,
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
        let (mut call, turn) = (inner_call(open.call.clone()), self.state.turn.as_ref());
        let check = open.check.clone().unwrap_or_default();
        call.arguments = check.arguments.unwrap_or(call.arguments);
        let subject = open.approval.as_ref().map(|asked| asked.intent.subject.clone());
        let label = Label {
            call_id: call.id.clone(),
            tool: call.name.clone(),
            subject: subject.unwrap_or_default(),
        };
        if let Some(stop) = turn.map(|turn| turn.stop).filter(|stop| *stop != Stop::Complete) {
            let why = if stop == Stop::Length { CUT_OFF } else { FILTERED };
            return Admission::Commit(label.settle(CallStatus::Failed, why.into()));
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
        if open.check.is_none()
            && let Some(hearing) = self.hearing(Point::Call(&prepared.asked, &prepared.intent))
        {
            return Admission::Check(prepared, hearing);
        }
        let verdict = prepared.cx.gate().judge(&prepared.intent.effects);
        if let Verdict::Refuse(class) = verdict {
            let refusal = prepared.cx.gate().refusal(class);
            return Admission::Commit(prepared.label.settle(CallStatus::Denied, refusal));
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
        match (&open.approval, check.ask, verdict) {
            (Some(approval), ..) => Admission::Confirm(prepared, Box::new(approval.clone())),
            // It passed before a crash, and is picked up where it was.
            _ if open.started.is_some() => Admission::Run(prepared),
            // A listener's reason must not hide this one, which decides who may answer.
            (None, Some(reason), Verdict::Ask(class @ Class::WriteSettings)) => {
                Admission::Ask(prepared, format!("{class}; {reason}"))
            }
            (None, Some(reason), _) => Admission::Ask(prepared, reason),
            (None, None, Verdict::Ask(class)) if !(check.allowed && prepared.can_be_waived()) => {
                Admission::Ask(prepared, class.to_string())
            }
            (None, None, _) => Admission::Run(prepared),
        }
    }

    pub(super) fn context(&self, kit: &Kit, tool: &str, call_id: &CallId) -> Context {
        let turn = self.state.turn.as_ref();
        let (feed, output_id) = (self.feed.clone(), call_id.clone());
        let mut settings = kit.settings.clone();
        if let Some(turn) = turn.filter(|turn| !turn.allow.is_empty()) {
            Arc::make_mut(&mut settings).permissions.allow.extend_from_slice(&turn.allow);
        }
        Context {
            options: self.state.options.clone(),
            session: self.id.clone(),
            turn: turn.map_or(0, |turn| turn.cursor),
            tool: tool.into(),
            call: call_id.clone(),
            places: kit.places.clone(),
            settings,
            env: kit.env.clone(),
            mode: match turn.map(|turn| turn.kind) {
                Some(InputKind::Plan) => Mode::ReadOnly,
                // The user's own command, which no sandbox confines.
                Some(InputKind::Command) => Mode::Auto,
                _ => kit.settings.approval_mode,
            },
            planning: turn.is_some_and(|turn| turn.kind == InputKind::Plan),
            granted: self.state.granted.clone(),
            seen: self.state.seen.clone(),
            answer: None,
            progress: Arc::new(move |text| feed.add_output(&output_id, text)),
            asker: Asker::default(),
            models: kit.models.clone(),
        }
    }

    fn prepare(&self, kit: &Kit, asked: &ToolCall) -> Result<Prepared, ToolError> {
        let call = kit.tools.parse(&asked.name, &asked.arguments)?;
        if self.state.options.tools.as_ref().is_some_and(|limits| !limits.allows(call.tool())) {
            return Err(ToolError::Failed(format!(
                "{} is not among this agent's tools.",
                call.tool()
            )));
        }
        let cx = self.context(kit, call.tool(), &asked.id);
        let intent =
            catch_unwind(AssertUnwindSafe(|| call.intent(&cx))).map_err(|_| crashed())??;
        let asked = ToolCall { name: call.tool().into(), ..asked.clone() };
        let label = Label {
            call_id: asked.id.clone(),
            tool: asked.name.clone(),
            subject: intent.subject.clone(),
        };
        Ok(Prepared { asked, call, intent, cx, label })
    }
}

impl Prepared {
    /// Reads may run side by side, and so may work that is only handed to another agent.
    pub fn may_overlap(&self) -> bool {
        let is_local = |effect: &Effect| matches!(effect, Effect::Team | Effect::Write(_));
        self.intent.only_reads()
            || self.call.resumable() && !self.intent.effects.iter().any(is_local)
    }

    /// What a person must say yes to each time, no listener may allow for them.
    pub fn can_be_waived(&self) -> bool {
        self.cx.gate().session_scope(&self.intent.effects).is_some()
    }

    pub fn start(&self) -> Event {
        let Label { call_id, tool, subject } = self.label.clone();
        Event::CallStarted { call_id, tool, subject, resumable: self.call.resumable() }
    }
}

impl Label {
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

    pub fn settle(self, status: CallStatus, text: String) -> Event {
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
