//! What a session asks of a person, and the answer.

use serde::{Deserialize, Serialize};

use super::call::Intent;
use super::now;
use crate::budget::Allowance;
use crate::id::{CallId, QuestionId};
use crate::message::ToolCall;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: QuestionId,
    pub asked_at: i64,
    pub kind: QuestionKind,
    /// Set when a running call asks on behalf of this sub-agent or server, and takes the answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// For a pause: the budget that is used up. A yes renews it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowance: Option<Allowance>,
}

impl Question {
    pub fn new(kind: QuestionKind) -> Self {
        Self { id: QuestionId::random(), asked_at: now(), kind, from: None, allowance: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    Approval(Approval),
    Choice { call_id: CallId, choice: Choice },
    Plan(String),
    Pause { reason: String, needs_environment: bool },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub call: ToolCall,
    pub intent: Intent,
    pub reason: String,
    pub diff: String,
    pub session_scope: Option<String>,
    /// The rules that [`Decision::AllowAlways`] would save.
    #[serde(default)]
    pub rules: Vec<String>,
}

/// A question with ready answers. The user may also give one of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub question: String,
    pub options: Vec<String>,
    pub multi_select: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub question_id: QuestionId,
    pub decision: Decision,
    /// Why not; or, for a choice, the answer itself.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    AllowForSession,
    /// The approval's rules were saved as well.
    AllowAlways,
    Deny,
    /// There was nobody to ask.
    DenyUnattended,
    /// A cancel, a new prompt or a change of mode made the question moot.
    Superseded,
}

impl Decision {
    pub fn allows(self) -> bool {
        matches!(self, Self::Allow | Self::AllowForSession | Self::AllowAlways)
    }
}
