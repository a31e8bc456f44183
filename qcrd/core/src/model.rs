//! What the agent loop needs from a model, whatever its provider.

use std::time::Duration;

use futures_util::stream::BoxStream;
use serde::{Deserialize, Serialize};

use crate::backoff::Backoff;
use crate::message::{Message, ModelName, Reply};

/// One session's line to a model, made afresh for each turn.
pub trait Model: Send {
    fn name(&self) -> &ModelName;

    /// The context window in tokens, if it is known. It may become known after a request.
    fn window(&self) -> Option<u64>;

    /// Shared by all who use the same key at the same endpoint. [`Model::stream`] waits for it too.
    fn backoff(&self) -> Option<&Backoff> {
        None
    }

    /// Makes one attempt: retries belong to the caller. Dropping the stream abandons the request.
    ///
    /// The stream ends with [`Chunk::Done`] or an error, and a silent server is an error.
    fn stream(&mut self, request: &Request<'_>) -> ModelStream;
}

pub type ModelStream = BoxStream<'static, Result<Chunk, ModelError>>;

pub struct Request<'a> {
    pub system: &'a SystemPrompt,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
    /// Requests with the same lineage have the same system prompt and tools, and their messages
    /// only grow. A model may keep what it encoded for the last one.
    pub lineage: u64,
    /// A key for the provider's prompt cache: the session's id.
    pub cache_key: &'a str,
    /// The request follows a person's prompt, and not a tool result or qcr's own work.
    pub by_user: bool,
}

/// A tool as it is declared to the model.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema whose root is an object with `properties`.
    pub parameters: serde_json::Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SystemPrompt {
    /// The same for every session, so providers can cache it across them.
    pub base: String,
    /// The directory, memory and instructions of this session. It may be empty.
    pub project: String,
}

#[derive(Debug, PartialEq)]
pub enum Chunk {
    Text(String),
    Reasoning(String),
    /// The model has begun to write a tool call.
    Calling,
    /// The whole reply. Its text and reasoning are those of the earlier chunks, joined.
    Done(Reply),
}

/// A failed attempt.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ModelErrorKind,
    /// One line with the cause, in the provider's own words where it gave any, and the next step.
    /// It holds no key.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ModelErrorKind {
    /// No connection could be made.
    Unreachable,
    /// Worth another attempt, after the delay if the server named one.
    Transient { retry_after: Option<Duration> },
    /// The request is too long for the model, whose window the error may name.
    Overflow { window: Option<u64> },
    /// Another attempt would fail too: a wrong key, a spent quota, a bad request.
    Fatal,
}
