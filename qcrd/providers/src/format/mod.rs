//! The wire formats. Each turns messages into a request's JSON, and events into a [`Draft`].

mod chat;
mod draft;
mod encoder;
mod history;
mod text;

use std::collections::BTreeMap;

use qcr_core::message::{ModelName, Part, Reply};
use qcr_core::model::Request;
use qcr_core::settings::{ModelFacts, WireFormat};
use serde_json::{Value, json};

pub(crate) use self::draft::{Draft, MAX_REPLY_BYTES};
pub(crate) use self::encoder::Encoder;
use self::history::Input;
use crate::failure::Failure;

pub(crate) trait Format: Sync {
    /// The path below the base URL, a segment at a time.
    fn path(&self, model: &str) -> Vec<String>;

    /// The name of the request's list of messages.
    fn list_name(&self) -> &'static str;

    /// The request without its history. Null fields are left out; the list may hold first items.
    fn head(&self, options: &Options, request: &Request<'_>) -> Value;

    /// The items for what the model is told between two of its replies.
    fn input(&self, options: &Options, input: &Input<'_>) -> Vec<Value>;

    /// The items for one of the model's replies.
    fn reply(&self, options: &Options, reply: &Reply) -> Vec<Value>;

    fn decoder(&self) -> Box<dyn Decoder>;
}

pub(crate) trait Decoder: Send {
    /// Takes in the data of one event.
    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<Flow, Failure>;

    /// Whether the reply is whole if the body ends here.
    fn may_end(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flow {
    More,
    End,
}

pub(crate) fn of(_: WireFormat) -> &'static dyn Format {
    &chat::Chat
}

/// All that shapes a request, apart from the conversation.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Options {
    pub name: ModelName,
    pub format: WireFormat,
    /// The id that the server knows the model by.
    pub model: String,
    pub facts: ModelFacts,
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub effort: Option<String>,
    pub max_tokens_field: Option<String>,
    pub cache_marks: bool,
    pub always_reasoning: bool,
    /// The server has refused its own signed reasoning, so none goes back.
    pub drop_payloads: bool,
    pub extra_body: BTreeMap<String, Value>,
}

impl Options {
    /// A part's payload, if this model made it in this format.
    fn payload<'a>(&self, reply: &Reply, part: &'a Part) -> Option<&'a Value> {
        let payload =
            part.payload.as_ref().filter(|_| reply.by == self.name && !self.drop_payloads);
        payload?.get(tag(self.format))
    }
}

/// Payloads are stored under this key, as a model's format can change with its settings.
fn tag(format: WireFormat) -> &'static str {
    match format {
        WireFormat::Chat => "chat",
        WireFormat::Responses => "responses",
        WireFormat::Anthropic => "anthropic",
        WireFormat::Gemini => "gemini",
    }
}

/// Marks the last of `blocks` as the end of a prefix to cache.
fn mark_for_cache(blocks: &mut [Value]) {
    if let Some(Value::Object(block)) = blocks.last_mut() {
        block.insert("cache_control".into(), json!({"type": "ephemeral"}));
    }
}

/// A list as a field's value: null, and so left out, when it is empty.
fn unless_empty(items: Vec<Value>) -> Value {
    if items.is_empty() { Value::Null } else { items.into() }
}

fn whole_system_prompt(request: &Request<'_>) -> String {
    system_blocks(request).collect::<Vec<_>>().join("\n\n")
}

fn system_blocks<'a>(request: &Request<'a>) -> impl Iterator<Item = &'a str> {
    [request.system.base.as_str(), &request.system.project]
        .into_iter()
        .filter(|text| !text.trim().is_empty())
}
