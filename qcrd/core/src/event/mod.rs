//! The events of a session's log.
//!
//! Their JSON is the stored format, which every later release must open: add variants, and fields
//! with defaults, and rename nothing.

mod call;
mod input;
mod options;
mod question;

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::call::{
    CallResult, CallStatus, Check, Configure, Intent, Output, Stamp, Todo, TodoStatus,
};
pub use self::input::{Attachment, Input, InputKind, Terms};
pub use self::options::{Gateway, Options, Origin, Situation, ToolLimits};
pub use self::question::{Answer, Approval, Choice, Decision, Question, QuestionKind};
use crate::id::{CallId, InputId};
use crate::message::{Message, ModelName, Reply, ToolCall, Usage};
use crate::model::SystemPrompt;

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
