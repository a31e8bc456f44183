//! The events of a session's log.
//!
//! Their JSON is the stored format, which every later release must open: add variants, and fields
//! with defaults, and rename nothing.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::budget::{Allowance, Budget};
use crate::gate::{Effect, Mode};
use crate::id::{CallId, InputId, QuestionId, SessionId};
use crate::message::{Content, Message, ModelName, Reply, ToolCall, Usage};
use crate::model::SystemPrompt;
use crate::tool::{Choice, Intent, Output, Stamp, Todo};

/// An event at its place in the log.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Counts from 1, without gaps.
    pub cursor: u64,
    /// Milliseconds since the Unix epoch.
    pub at: i64,
    pub event: Event,
}

/// The time, as [`Entry::at`] counts it.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Created {
        directory: PathBuf,
        project: PathBuf,
        /// See `Places::source`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        source: Option<PathBuf>,
    },
    Configured(Options),
    /// The system prompt. It is stored so that it stays the same, whatever changes on disk.
    Briefed(SystemPrompt),
    Observed(Situation),
    InputQueued(Input),
    InputWithdrawn(InputId),
    TurnStarted {
        input_id: InputId,
        kind: InputKind,
        max_turns: Option<u32>,
    },
    InputDelivered {
        input: Input,
        attachments: Vec<Attachment>,
    },
    /// qcr's own words to the model.
    Noted(String),
    /// qcr's own words to the user.
    Notice(String),
    Replied {
        attempt: u64,
        reply: Reply,
        took_ms: u64,
    },
    Retracted {
        attempt: u64,
        reason: String,
        retry_in_ms: Option<u64>,
    },
    /// The rest of this turn uses this model, unless the user picks another.
    FellBack(ModelName),
    /// The model was told that it is going in circles.
    WarnedOfLoop,
    /// The model was done, but a listener told it this and the turn goes on.
    Continued(String),
    /// What the listeners said of a call. It is kept so that they are heard once.
    CallChecked {
        call_id: CallId,
        check: Check,
    },
    Asked(Question),
    Answered(Answer),
    /// Committed before the call runs, so that a crash can never make it run twice.
    CallStarted {
        call_id: CallId,
        tool: String,
        subject: String,
        /// See `Tool::RESUMABLE`.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        resumable: bool,
    },
    CallFinished(CallResult),
    /// A listener gave the model this in place of a result that it has yet to see.
    ResultReplaced {
        call_id: CallId,
        text: String,
    },
    /// A new daemon found this turn cut off.
    Recovered,
    /// One request for a summary. It is paid for, whether or not a compaction comes of it.
    Summarised {
        by: ModelName,
        usage: Usage,
    },
    Compacted(Compaction),
    Rewound(Rewind),
    /// A sub-agent spent this.
    Charged(Usage),
    TurnEnded(TurnEnd),
}

/// Choices that a session keeps. `None` leaves the earlier choice, or the settings, in force.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub model: Option<ModelName>,
    pub mode: Option<Mode>,
    pub system_prompt: Option<String>,
    pub title: Option<String>,
    pub gateway: Option<Gateway>,
    /// Set when the session is made, and never again.
    pub origin: Option<Origin>,
    pub tools: Option<ToolLimits>,
    /// What it may spend, with its sub-agents and teammates.
    pub budget: Option<Budget>,
}

/// Who started a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Person,
    /// It is a sub-agent of this session, in the turn that began at this cursor.
    Parent {
        session: SessionId,
        turn: u64,
        /// The agent definition that it follows.
        name: String,
    },
    /// A firing of the schedule with this id.
    Schedule(String),
    Teammate {
        lead: SessionId,
        name: String,
    },
    /// Another agent, over A2A.
    Agent,
}

/// Which tools a sub-agent may call. An MCP server's name stands for all its tools.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolLimits {
    /// A tool must be on each of these lists.
    pub only: Vec<Vec<String>>,
    pub except: Vec<String>,
}

impl ToolLimits {
    pub fn allows(&self, tool: &str) -> bool {
        let names = |name: &String| {
            let rest = tool.strip_prefix(name.trim_end_matches("__*"));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("__"))
        };
        // These two only lead to other tools, each of which is judged by itself.
        let is_gateway = ["ToolSearch", "CallTool"].contains(&tool);
        is_gateway
            || self.only.iter().all(|list| list.iter().any(names)) && !self.except.iter().any(names)
    }
}

/// What an input allows beyond the session's own rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// More `permissions.allow` rules, for its turn.
    pub allow: Vec<String>,
    /// What the user had allowed for the parent's session.
    pub granted: Vec<Effect>,
    /// The mode of its turn, in place of the session's.
    pub mode: Option<Mode>,
    /// What its turn may spend.
    pub budget: Option<Budget>,
    /// The turn goes on until this command passes.
    pub until: Option<String>,
    /// The schedule that sent it.
    pub schedule: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Check {
    /// In place of the model's.
    pub arguments: Option<String>,
    pub allowed: bool,
    /// Why a person must be asked, whatever the gate says.
    pub ask: Option<String>,
}

/// Records which provider a shell's `QCR_API_BASE` was given for, so that it gets no other's key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gateway {
    pub provider: String,
    /// Of the URL, which may hold a password. `None` if that shell had none.
    pub base: Option<Stamp>,
}

/// Facts that change during a session, and so stay out of the system prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Situation {
    pub date: String,
    pub branch: Option<String>,
    pub mode: Mode,
    /// The model's context window in tokens.
    pub window: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub id: InputId,
    pub kind: InputKind,
    pub text: String,
    /// Follows the text, and is never searched for `@path`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub data: String,
    /// Pasted images, each with its caption. They become attachments when the input is delivered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Content>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_turns: Option<u32>,
    /// It starts no turn, and goes with the next one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms: Option<Box<Terms>>,
    /// What the model sees in place of `text`, such as the body of a slash command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expansion: Option<String>,
}

impl Input {
    pub fn new(kind: InputKind, text: impl Into<String>) -> Self {
        let (id, text, data) = (InputId::random(), text.into(), String::new());
        Self {
            id,
            kind,
            text,
            data,
            images: Vec::new(),
            max_turns: None,
            terms: None,
            expansion: None,
            held: false,
        }
    }

    /// Whether a turn for it begins a [`Run`](crate::budget::Run). News belongs to the run before it.
    pub fn begins_run(&self) -> bool {
        let has_own = |terms: &Terms| {
            terms.mode.is_some() || terms.budget.is_some() || terms.schedule.is_some()
        };
        match self.kind {
            InputKind::Prompt | InputKind::Steer | InputKind::Plan => true,
            InputKind::Report => self.terms.as_deref().is_some_and(has_own),
            InputKind::Command | InputKind::Compact => false,
        }
    }

    /// The text with its data.
    pub fn whole(&self) -> String {
        self.with_data(&self.text)
    }

    /// The words for the model, without the data.
    pub fn words(&self) -> &str {
        self.expansion.as_ref().unwrap_or(&self.text)
    }

    pub fn with_data(&self, text: &str) -> String {
        let gap = if text.is_empty() || self.data.is_empty() { "" } else { "\n\n" };
        [text, gap, &self.data].concat()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    Prompt,
    /// Joins the running turn, if there is one.
    Steer,
    /// A read-only turn that ends by offering its plan.
    Plan,
    /// The user's own shell command.
    Command,
    Compact,
    /// News from qcr itself, such as a background command's end. It joins the running turn, if any.
    Report,
}

impl InputKind {
    /// Whether the text is a message to the model.
    pub fn is_message(self) -> bool {
        matches!(self, Self::Prompt | Self::Steer | Self::Plan | Self::Report)
    }

    pub fn joins_turn(self) -> bool {
        matches!(self, Self::Steer | Self::Report)
    }
}

/// A file that a prompt named with `@path`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub path: String,
    pub output: Output,
}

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallResult {
    pub call_id: CallId,
    pub tool: String,
    pub subject: String,
    pub status: CallStatus,
    pub output: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    Ok,
    Failed,
    Denied,
    Interrupted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compaction {
    pub summary: String,
    /// The message that stands in for the older history: the summary and what goes with it.
    pub message: String,
    /// How many of the latest messages stay.
    pub kept: usize,
}

/// Puts the model's view back as it was at an earlier cursor. It holds the difference between the
/// two views, so that replaying a log never needs to look back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    pub to: u64,
    /// How many of the oldest messages stay.
    pub kept: usize,
    /// The messages to put after them: those that a compaction or another rewind had taken away.
    pub restored: Vec<Message>,
    pub latest_request: (usize, String),
    pub todos: Vec<Todo>,
    pub seen: HashMap<PathBuf, Stamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnEnd {
    pub input_id: InputId,
    pub outcome: Outcome,
    pub reason: String,
    pub steps: u32,
    pub usage: Usage,
    pub duration_ms: u64,
    pub model_ms: u64,
    pub denied: Vec<ToolCall>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Failed,
    Cancelled,
    MaxTurns,
    /// A budget was used up, the model repeated itself, or its answer reached the output limit.
    Limit,
    /// The model finished, but a call was denied because there was nobody to ask.
    Unattended,
}
