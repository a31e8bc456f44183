//! The conversation as a model sees it, in no provider's format.
//!
//! These types are stored in the log: add fields with defaults, and rename nothing.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::id::CallId;

/// One entry of the history. Several `User` messages may follow each other. An `Assistant`
/// message has text or calls, and is followed at once by one `Tool` message for each call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(Content),
    Assistant(Reply),
    Tool(ToolResult),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl<T: Into<String>> From<T> for Content {
    fn from(text: T) -> Self {
        Self { text: text.into(), images: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// `image/png`, `image/jpeg`, `image/gif` or `image/webp`.
    pub media_type: String,
    pub base64: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: CallId,
    pub tool: String,
    pub content: Content,
    pub is_error: bool,
}

/// A model's answer to one request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// In the order in which they arrived.
    pub parts: Vec<Part>,
    pub by: ModelName,
    pub stop: Stop,
    pub usage: Usage,
}

impl Reply {
    pub fn text(&self) -> String {
        self.joined(|kind| if let PartKind::Text(text) = kind { Some(text) } else { None })
    }

    pub fn reasoning(&self) -> String {
        self.joined(|kind| if let PartKind::Reasoning(text) = kind { Some(text) } else { None })
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match &part.kind {
            PartKind::Call(call) => Some(call),
            _ => None,
        })
    }

    pub fn calls_mut(&mut self) -> impl Iterator<Item = &mut ToolCall> {
        self.parts.iter_mut().filter_map(|part| match &mut part.kind {
            PartKind::Call(call) => Some(call),
            _ => None,
        })
    }

    fn joined(&self, pick: fn(&PartKind) -> Option<&String>) -> String {
        self.parts.iter().filter_map(|part| pick(&part.kind)).map(String::as_str).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub kind: PartKind,
    /// A signature or the like. It goes back unchanged to the model that made it, and to no other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<serde_json::Value>,
}

impl From<PartKind> for Part {
    fn from(kind: PartKind) -> Self {
        Self { kind, payload: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    Text(String),
    Reasoning(String),
    Call(ToolCall),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The loop replaces an empty or repeated id, so a format passes on what it got.
    pub id: CallId,
    pub name: String,
    /// As the model wrote them. In a request's history they are always a valid JSON object.
    pub arguments: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelName {
    pub provider: String,
    pub model: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[default]
    Complete,
    /// The output limit was reached, so the last call may be cut off.
    Length,
    Refusal,
    /// Cut off by a cancel or a crash.
    Interrupted,
}

/// Tokens and cost, of one request or summed over several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// All input, cache reads and writes included.
    pub input: u64,
    /// All output, reasoning included.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub reasoning: u64,
    /// US dollars, for the requests whose price is known.
    pub cost: f64,
    /// Some request's price is unknown, so `cost` is only a lower bound.
    pub unpriced: bool,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.reasoning = self.reasoning.saturating_add(other.reasoning);
        self.cost += other.cost;
        self.unpriced |= other.unpriced;
    }
}
