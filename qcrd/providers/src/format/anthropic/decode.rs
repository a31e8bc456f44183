//! Reads a Messages stream.

use std::collections::BTreeMap;

use qcr_core::message::Stop;
use serde::Deserialize;
use serde_json::Value;

use crate::failure::Failure;
use crate::format::text::Text;
use crate::format::{Decoder, Draft, Flow, field};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    index: Option<u64>,
    delta: Option<Delta<'a>>,
    content_block: Value,
    message: Value,
    usage: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Delta<'a> {
    text: Text<'a>,
    thinking: Text<'a>,
    signature: Text<'a>,
    partial_json: Text<'a>,
    stop_reason: Text<'a>,
}

#[derive(Default)]
pub(super) struct AnthropicDecoder {
    /// The draft's part for each block that qcr knows the type of.
    parts: BTreeMap<Option<u64>, usize>,
    /// Input that no cache held, which is all that the API calls input.
    fresh_input: u64,
    finished: bool,
}

impl Decoder for AnthropicDecoder {
    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<Flow, Failure> {
        let event: Event = serde_json::from_str(data)?;
        if !event.error.is_null() {
            return Err(Failure::from_json(&event.error));
        }
        let delta = event.delta.unwrap_or_default();
        match &*event.kind {
            "message_start" => self.read_usage(&event.message["usage"], draft),
            "content_block_start" => self.open(event.index, &event.content_block, draft),
            "content_block_delta" => {
                if let Some(&part) = self.parts.get(&event.index) {
                    for more in [&delta.text, &delta.thinking, &delta.partial_json] {
                        draft.append(part, more);
                    }
                    add_signature(part, &delta.signature, draft);
                }
            }
            "message_delta" => {
                self.read_usage(&event.usage, draft);
                self.finished |= !delta.stop_reason.is_empty();
                match &*delta.stop_reason {
                    "max_tokens" => draft.stop = Stop::Length,
                    "refusal" => draft.stop = Stop::Refusal,
                    reason @ ("model_context_window_exceeded" | "schema_enforcement_failed") => {
                        return Err(Failure::from_json(&reason.into()));
                    }
                    _ => {}
                }
            }
            "message_stop" => return Ok(Flow::End),
            _ => {}
        }
        Ok(Flow::More)
    }

    fn may_end(&self) -> bool {
        self.finished
    }
}

impl AnthropicDecoder {
    fn open(&mut self, index: Option<u64>, block: &Value, draft: &mut Draft) {
        let part = match field(block, "type") {
            "text" => draft.open_text(),
            "thinking" | "redacted_thinking" => draft.open_reasoning(),
            "tool_use" => draft.open_call(field(block, "id"), field(block, "name")),
            _ => return,
        };
        self.parts.insert(index, part);
        for name in ["text", "thinking"] {
            draft.append(part, field(block, name));
        }
        add_signature(part, field(block, "signature"), draft);
        if let Some(data) = block["data"].as_str() {
            draft.payload(part, data.len())["redacted"] = data.into();
        }
        // Some servers that imitate the API give the whole input here.
        if block["input"].as_object().is_some_and(|input| !input.is_empty()) {
            draft.append(part, &block["input"].to_string());
        }
    }

    /// The figures are running totals, and an event gives only some of them.
    fn read_usage(&mut self, usage: &Value, draft: &mut Draft) {
        let total = &mut draft.usage;
        for (name, figure) in [
            ("input_tokens", &mut self.fresh_input),
            ("output_tokens", &mut total.output),
            ("cache_read_input_tokens", &mut total.cache_read),
            ("cache_creation_input_tokens", &mut total.cache_write),
        ] {
            *figure = usage[name].as_u64().unwrap_or(*figure);
        }
        total.input =
            self.fresh_input.saturating_add(total.cache_read).saturating_add(total.cache_write);
    }
}

fn add_signature(part: usize, more: &str, draft: &mut Draft) {
    if !more.is_empty() {
        match &mut draft.payload(part, more.len())["signature"] {
            Value::String(signature) => signature.push_str(more),
            absent => *absent = more.into(),
        }
    }
}
