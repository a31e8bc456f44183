//! A reply as it is put together from a stream.

use std::collections::VecDeque;

use qcr_core::message::{Part, PartKind, Reply, Stop, ToolCall, Usage};
use qcr_core::model::Chunk;
use serde_json::{Value, json};

use super::{Options, tag};
use crate::failure::Failure;
use crate::price::charge;

/// Several times what the largest output limit allows.
pub(crate) const MAX_REPLY_BYTES: usize = 16 << 20;
/// What a part counts for when empty, so that their number is bounded too.
const PART_BYTES: usize = 1 << 10;

#[derive(Default)]
pub(crate) struct Draft {
    pub stop: Stop,
    pub usage: Usage,
    /// The cost in dollars, where the server states it.
    pub billed: Option<f64>,
    parts: Vec<Part>,
    /// Not yet passed on. Deltas that arrive together are joined, so a burst is a few chunks.
    chunks: VecDeque<Chunk>,
    bytes: usize,
}

impl Draft {
    /// Adds an empty part for text, and returns its index.
    pub fn open_text(&mut self) -> usize {
        self.open(PartKind::Text(String::new()))
    }

    pub fn open_reasoning(&mut self) -> usize {
        self.open(PartKind::Reasoning(String::new()))
    }

    pub fn open_call(&mut self, id: &str, name: &str) -> usize {
        self.chunks.push_back(Chunk::Calling);
        self.count(id.len() + name.len());
        self.open(PartKind::Call(ToolCall {
            id: id.into(),
            name: name.into(),
            arguments: String::new(),
        }))
    }

    fn open(&mut self, kind: PartKind) -> usize {
        self.count(PART_BYTES);
        self.parts.push(kind.into());
        self.parts.len() - 1
    }

    /// Adds to a part's text, reasoning or arguments.
    pub fn append(&mut self, index: usize, more: &str) {
        self.count(more.len());
        let Some(part) = self.parts.get_mut(index).filter(|_| !more.is_empty()) else { return };
        match (&mut part.kind, self.chunks.back_mut()) {
            (PartKind::Call(call), _) => call.arguments.push_str(more),
            (PartKind::Text(text), Some(Chunk::Text(chunk)))
            | (PartKind::Reasoning(text), Some(Chunk::Reasoning(chunk))) => {
                text.push_str(more);
                chunk.push_str(more);
            }
            (PartKind::Text(text), _) => {
                text.push_str(more);
                self.chunks.push_back(Chunk::Text(more.into()));
            }
            (PartKind::Reasoning(text), _) => {
                text.push_str(more);
                self.chunks.push_back(Chunk::Reasoning(more.into()));
            }
        }
    }

    /// Whether a part has no text, reasoning or arguments yet.
    pub fn is_blank(&self, index: usize) -> bool {
        self.parts.get(index).is_none_or(|part| match &part.kind {
            PartKind::Text(text) | PartKind::Reasoning(text) => text.is_empty(),
            PartKind::Call(call) => call.arguments.is_empty(),
        })
    }

    pub fn call(&mut self, index: usize) -> Option<&mut ToolCall> {
        match &mut self.parts.get_mut(index)?.kind {
            PartKind::Call(call) => Some(call),
            _ => None,
        }
    }

    /// A part's payload, which starts as an empty object. `bytes` is how much it is about to grow.
    pub fn payload(&mut self, index: usize, bytes: usize) -> &mut Value {
        self.count(bytes);
        self.parts[index].payload.get_or_insert_with(|| json!({}))
    }

    fn count(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_add(bytes);
    }

    pub fn check_size(&self) -> Result<(), Failure> {
        if self.bytes > MAX_REPLY_BYTES { Err(Failure::too_large(MAX_REPLY_BYTES)) } else { Ok(()) }
    }

    pub fn has_begun(&self) -> bool {
        !self.parts.is_empty()
    }

    pub fn next_chunk(&mut self) -> Option<Chunk> {
        self.chunks.pop_front()
    }

    pub fn into_reply(self, options: &Options) -> Reply {
        let Self { mut parts, stop, mut usage, billed, .. } = self;
        parts.retain_mut(|part| {
            part.payload = part.payload.take().map(|payload| json!({tag(options.format): payload}));
            match &mut part.kind {
                PartKind::Text(text) | PartKind::Reasoning(text) => {
                    !text.is_empty() || part.payload.is_some()
                }
                PartKind::Call(call) => {
                    // At the output limit, no arguments may mean that they were cut off.
                    if call.arguments.trim().is_empty() && stop != Stop::Length {
                        call.arguments = "{}".into();
                    }
                    true
                }
            }
        });
        match billed {
            Some(cost) => usage.cost = cost,
            None => charge(&mut usage, options.facts.price),
        }
        Reply { parts, by: options.name.clone(), stop, usage }
    }
}
