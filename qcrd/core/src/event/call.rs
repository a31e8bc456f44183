//! What a tool call declares and gives back.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::gate::{Effect, Mode};
use crate::id::CallId;
use crate::message::{Content, ModelName, Usage};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    /// What people see beside the tool's name: the path, the pattern or the whole command.
    pub subject: String,
    pub effects: Vec<Effect>,
}

impl Intent {
    /// Calls that only read may run side by side.
    pub fn only_reads(&self) -> bool {
        self.effects.iter().all(|effect| matches!(effect, Effect::Read(_)))
    }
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    /// What the model is told.
    pub content: Content,
    /// A unified diff of what changed, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub diff: String,
    /// Files whose present content the model now knows; later calls find them in `Context::seen`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<(PathBuf, Stamp)>,
    /// The session's new todo list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub todos: Option<Vec<Todo>>,
    /// What the call spent on a model of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spent: Option<(ModelName, Usage)>,
    /// Options to give the session. They are committed as an event of their own.
    #[serde(skip)]
    pub configure: Option<Configure>,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: text.into().into(), ..Self::default() }
    }
}

/// What a call changes of its session's own choices.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Configure {
    pub model: Option<ModelName>,
    pub mode: Option<Mode>,
}

/// Tells one version of a file from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub hash: u64,
    /// From this line on, the model's own edits have made the line numbers that it read wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<usize>,
}

impl Stamp {
    pub fn of(bytes: &[u8]) -> Self {
        Self { hash: xxhash_rust::xxh3::xxh3_64(bytes), moved_from: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Todo {
    #[serde(default)]
    pub id: String,
    pub content: String,
    pub status: TodoStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    Completed,
}
