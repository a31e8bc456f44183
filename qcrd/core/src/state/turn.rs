//! The turn in progress.

use super::repeats::Repeats;
use crate::event::{Answer, Approval, CallResult, Check, InputKind, Outcome, TurnEnd, now};
use crate::gate::{Mode, Rule};
use crate::id::{CallId, InputId};
use crate::message::{ModelName, Stop, ToolCall, Usage};
use crate::until::Until;

#[derive(Debug)]
pub struct Turn {
    pub input_id: InputId,
    pub kind: InputKind,
    /// The text of the input that began it.
    pub text: String,
    /// The cursor of the event that began it.
    pub cursor: u64,
    pub started_at: i64,
    pub max_turns: Option<u32>,
    pub fallback: Option<ModelName>,
    /// Its own mode, and the session's, which comes back afterwards.
    pub modes: Option<(Mode, Mode)>,
    pub until: Option<Until>,
    /// More `permissions.allow` rules.
    pub allow: Vec<Rule>,
    /// How often a listener has made it go on after the model was done.
    pub continuations: u32,
    /// Notes for the model, which must wait until the open calls have their results.
    pub(super) notes: Vec<String>,
    /// Whole replies so far.
    pub steps: u32,
    pub usage: Usage,
    pub model_ms: u64,
    /// The calls of the last reply, until each has its result.
    pub calls: Vec<OpenCall>,
    /// Why the last reply stopped.
    pub stop: Stop,
    /// All is said: only steering text can make the turn go on.
    pub complete: bool,
    pub denied: Vec<ToolCall>,
    /// A call was denied because there was nobody to ask.
    pub unattended: bool,
    /// Crashes and restarts since a call last ran to its end.
    pub cut_offs: u32,
    pub repeats: Repeats,
}

#[derive(Clone, Debug)]
pub struct OpenCall {
    pub call: ToolCall,
    pub check: Option<Check>,
    /// What a person was shown when asked to approve it.
    pub approval: Option<Approval>,
    /// What a person said to that, or to the call's own question.
    pub answer: Option<Answer>,
    /// The tool's name and the call's subject, once it has started.
    pub started: Option<(String, String)>,
    pub resumable: bool,
    pub result: Option<CallResult>,
}

impl From<ToolCall> for OpenCall {
    fn from(call: ToolCall) -> Self {
        Self {
            call,
            check: None,
            resumable: false,
            approval: None,
            answer: None,
            started: None,
            result: None,
        }
    }
}

impl Turn {
    pub(super) fn new(
        input_id: InputId,
        kind: InputKind,
        max_turns: Option<u32>,
        cursor: u64,
        at: i64,
    ) -> Self {
        Self {
            input_id,
            kind,
            text: String::new(),
            cursor,
            started_at: at,
            max_turns,
            allow: Vec::new(),
            continuations: 0,
            notes: Vec::new(),
            fallback: None,
            modes: None,
            until: None,
            steps: 0,
            usage: Usage::default(),
            model_ms: 0,
            calls: Vec::new(),
            stop: Stop::Complete,
            complete: false,
            denied: Vec::new(),
            unattended: false,
            cut_offs: 0,
            repeats: Repeats::default(),
        }
    }

    /// The calls that have no result yet, in the model's order.
    pub fn unfinished(&self) -> impl Iterator<Item = &OpenCall> {
        self.calls.iter().filter(|open| open.result.is_none())
    }

    pub fn end(&self, outcome: Outcome, reason: String) -> TurnEnd {
        TurnEnd {
            input_id: self.input_id.clone(),
            outcome,
            reason,
            steps: self.steps,
            usage: self.usage,
            duration_ms: u64::try_from(now() - self.started_at).unwrap_or(0),
            model_ms: self.model_ms,
            denied: self.denied.clone(),
        }
    }

    pub(super) fn call_mut(&mut self, id: &CallId) -> Option<&mut OpenCall> {
        self.calls.iter_mut().find(|open| open.call.id == *id)
    }
}
