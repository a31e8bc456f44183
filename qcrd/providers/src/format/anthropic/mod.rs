//! Anthropic's Messages.

mod decode;

use qcr_core::message::{PartKind, Reply};
use qcr_core::model::Request;
use reqwest::Url;
use serde_json::{Value, json};

use super::history::{Input, Said, portable_id, portable_name};
use super::{
    Decoder, Format, Options, arguments_object, field, mark_for_cache, system_blocks, unless_empty,
};
use crate::url::below;

/// The API wants a limit. This one leaves room for thinking and a large file.
const DEFAULT_MAX_TOKENS: u32 = 32_000;

/// The header that a request with `Options::loose_binding` needs.
pub(crate) const LOOSE_BINDING_HEADER: (&str, &str) =
    ("anthropic-beta", "thinking-binding-controls-2026-08-01");

pub(super) struct Anthropic;

impl Format for Anthropic {
    fn url(&self, base: &Url, _: &str) -> Url {
        below(base, &["messages"])
    }

    fn key_header(&self) -> &'static str {
        "x-api-key"
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn whole_list_query(&self) -> Option<(&'static str, &'static str)> {
        Some(("limit", "1000"))
    }

    fn list_name(&self) -> &'static str {
        "messages"
    }

    fn head(&self, options: &Options, request: &Request<'_>) -> Value {
        let tools = request.tools.iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
        });
        let mut tools: Vec<_> = tools.collect();
        let mut system: Vec<_> = system_blocks(request).map(text_block).collect();
        // With the newest message, that makes the four marks that the API allows.
        mark_for_cache(&mut tools);
        system.chunks_mut(1).for_each(mark_for_cache);
        let thinks = options.shows_reasoning();
        let mut thinking = json!({"type": "adaptive", "display": "summarized"});
        if options.loose_binding {
            thinking["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
        }
        let default_limit = options.facts.max_output.unwrap_or(u32::MAX).min(DEFAULT_MAX_TOKENS);
        json!({
            "model": options.model,
            "stream": true,
            "max_tokens": options.max_tokens.unwrap_or(default_limit),
            "system": unless_empty(system),
            "tools": unless_empty(tools),
            "temperature": options.temperature.filter(|_| !thinks),
            "thinking": thinks.then_some(thinking),
            "output_config": options.effort.as_ref().filter(|_| thinks).map(|effort| json!({"effort": effort})),
        })
    }

    fn input(&self, _: &Options, input: &Input<'_>) -> Vec<Value> {
        let results = input.results.iter().map(|(result, said)| {
            let mut block =
                json!({"type": "tool_result", "tool_use_id": portable_id(&result.call_id)});
            // An error may hold only text.
            let plain = result.is_error || said.images.is_empty();
            block["content"] = if plain { json!(said.text) } else { content_blocks(said).into() };
            if result.is_error {
                block["is_error"] = true.into();
            }
            block
        });
        let mut content: Vec<_> =
            results.chain(input.prompts.iter().flat_map(content_blocks)).collect();
        if input.newest {
            mark_for_cache(&mut content);
        }
        vec![json!({"role": "user", "content": content})]
    }

    fn reply(&self, options: &Options, reply: &Reply) -> Vec<Value> {
        let blocks = reply.parts.iter().filter_map(|part| match &part.kind {
            PartKind::Text(text) => (!text.trim().is_empty()).then(|| text_block(text)),
            PartKind::Reasoning(text) => {
                let payload = options.payload(reply, part)?;
                match (field(payload, "redacted"), field(payload, "signature")) {
                    ("", "") => None,
                    ("", signature) => {
                        Some(json!({"type": "thinking", "thinking": text, "signature": signature}))
                    }
                    (data, _) => Some(json!({"type": "redacted_thinking", "data": data})),
                }
            }
            PartKind::Call(call) => Some(json!({
                "type": "tool_use",
                "id": portable_id(&call.id),
                "name": portable_name(&call.name),
                "input": arguments_object(call),
            })),
        });
        let mut content: Vec<_> = blocks.collect();
        // A message may not end with thinking, as one cut off by the output limit can.
        while content.pop_if(|block| field(block, "type").ends_with("thinking")).is_some() {}
        vec![json!({"role": "assistant", "content": content})]
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::AnthropicDecoder>::default()
    }
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn content_blocks(said: &Said<'_>) -> Vec<Value> {
    said.blocks(text_block, |image| {
        json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}})
    })
}
