//! The wire formats. Each turns messages into a request's JSON, and events into a [`Draft`].

mod anthropic;
mod chat;
mod draft;
mod encoder;
mod gemini;
mod history;
#[cfg(test)]
mod properties;
mod responses;
mod text;

use std::collections::BTreeMap;

use qcr_core::message::{ModelName, Part, Reply, ToolCall};
use qcr_core::model::Request;
use qcr_core::settings::{ModelFacts, WireFormat};
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use self::anthropic::LOOSE_BINDING_HEADER;
pub(crate) use self::draft::{Draft, MAX_REPLY_BYTES};
pub(crate) use self::encoder::Encoder;
use self::history::Input;
pub(crate) use self::history::has_image;
use crate::failure::Failure;

pub(crate) trait Format: Sync {
    /// Where a request for a reply goes.
    fn url(&self, base: &Url, model: &str) -> Url;

    fn key_header(&self) -> &'static str {
        "authorization"
    }

    /// Headers that every request needs, unless the settings give another value.
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The query that makes the list of models come in one page.
    fn whole_list_query(&self) -> Option<(&'static str, &'static str)> {
        None
    }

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

    /// Whether it is whole if `[DONE]` comes here, which gateways add to any format.
    fn may_end_at_done(&self) -> bool {
        self.may_end()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flow {
    More,
    End,
}

pub(crate) fn of(format: WireFormat) -> &'static dyn Format {
    match format {
        WireFormat::Chat => &chat::Chat,
        WireFormat::Responses => &responses::Responses,
        WireFormat::Anthropic => &anthropic::Anthropic,
        WireFormat::Gemini => &gemini::Gemini,
    }
}

/// Where a Chat server departs from OpenAI's ways.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Dialect {
    /// Every assistant message must have `reasoning_content`.
    pub always_reasoning: bool,
    /// The effort goes in `reasoning.effort`.
    pub nested_effort: bool,
}

/// What the server has refused a session's requests for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Omitted {
    /// The messages before this index go without their images.
    pub images_before: usize,
    pub summaries: bool,
    pub encrypted_reasoning: bool,
}

/// All that shapes a request, apart from the conversation.
#[derive(Clone, Debug, Default, PartialEq)]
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
    pub dialect: Dialect,
    /// Anthropic may be asked to drop thinking that no longer fits the history, and not to fail.
    pub loose_binding: bool,
    /// The server has refused its own signed reasoning, so none goes back.
    pub drop_payloads: bool,
    pub omitted: Omitted,
    pub extra_body: BTreeMap<String, Value>,
}

impl Options {
    fn shows_reasoning(&self) -> bool {
        self.facts.reasoning.unwrap_or(self.effort.is_some())
    }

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

/// An object without its null fields, which strict servers refuse.
fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

/// A call's arguments for the formats that want an object.
fn arguments_object(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments).ok().filter(Value::is_object).unwrap_or_else(|| json!({}))
}

/// A token count, which is zero where the server gave none.
fn count(usage: &Value, pointer: &str) -> u64 {
    usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0)
}

/// A string field, which is empty where the server gave none.
fn field<'a>(object: &'a Value, name: &str) -> &'a str {
    object[name].as_str().unwrap_or_default()
}

fn whole_system_prompt(request: &Request<'_>) -> Option<String> {
    Some(system_blocks(request).collect::<Vec<_>>().join("\n\n")).filter(|text| !text.is_empty())
}

fn system_blocks<'a>(request: &Request<'a>) -> impl Iterator<Item = &'a str> {
    [request.system.base.as_str(), &request.system.project]
        .into_iter()
        .filter(|text| !text.trim().is_empty())
}
