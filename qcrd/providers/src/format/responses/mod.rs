//! OpenAI's Responses, used without any state on the server.

mod decode;

use qcr_core::message::{PartKind, Reply};
use qcr_core::model::Request;
use reqwest::Url;
use serde_json::{Value, json};

use super::history::{Input, Said, data_url, portable_id, portable_name};
use super::{Decoder, Format, Options, field, unless_empty, whole_system_prompt, without_nulls};
use crate::url::below;

/// The API refuses a lower limit.
const MIN_OUTPUT_TOKENS: u32 = 16;

pub(super) struct Responses;

impl Format for Responses {
    fn url(&self, base: &Url, _: &str) -> Url {
        below(base, &["responses"])
    }

    fn list_name(&self) -> &'static str {
        "input"
    }

    fn head(&self, options: &Options, request: &Request<'_>) -> Value {
        let tools = request.tools.iter().map(|tool| {
            json!({
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                // In strict mode a model fills every optional argument with something.
                "strict": false,
            })
        });
        let summary = (!options.omitted.summaries).then_some("auto");
        let reasoning = without_nulls(json!({"summary": summary, "effort": options.effort}));
        let may_reason =
            options.facts.reasoning != Some(false) && !options.omitted.encrypted_reasoning;
        json!({
            "model": options.model,
            "stream": true,
            "store": false,
            "instructions": whole_system_prompt(request),
            "tools": unless_empty(tools.collect()),
            "max_output_tokens": options.max_tokens.map(|limit| limit.max(MIN_OUTPUT_TOKENS)),
            "temperature": options.temperature,
            "reasoning": options.shows_reasoning().then_some(reasoning),
            "include": may_reason.then_some(["reasoning.encrypted_content"]),
            "prompt_cache_key": Some(request.cache_key).filter(|key| !key.is_empty()),
        })
    }

    fn input(&self, _: &Options, input: &Input<'_>) -> Vec<Value> {
        let results = input.results.iter().map(|(result, said)| {
            let output = if said.images.is_empty() { json!(said.text) } else { content_parts(said).into() };
            json!({"type": "function_call_output", "call_id": portable_id(&result.call_id), "output": output})
        });
        let content: Vec<_> = input.prompts.iter().flat_map(content_parts).collect();
        let prompt = (!content.is_empty())
            .then(|| json!({"type": "message", "role": "user", "content": content}));
        results.chain(prompt).collect()
    }

    fn reply(&self, options: &Options, reply: &Reply) -> Vec<Value> {
        let mut items = Vec::new();
        let mut reasoned = false;
        for part in &reply.parts {
            let own = options.payload(reply, part).filter(|item| item.is_object()).cloned();
            let mut item = match &part.kind {
                PartKind::Reasoning(_) => {
                    let item = own.filter(stands_alone);
                    reasoned = item.is_some();
                    items.extend(item);
                    continue;
                }
                PartKind::Text(text) => match own {
                    Some(item) => item,
                    None if text.trim().is_empty() => continue,
                    None => {
                        let content =
                            json!([{"type": "output_text", "text": text, "annotations": []}]);
                        json!({"type": "message", "role": "assistant", "content": content})
                    }
                },
                PartKind::Call(call) => {
                    let mut item = own.unwrap_or_else(|| json!({"type": "function_call"}));
                    item["call_id"] = portable_id(&call.id).into();
                    item["name"] = portable_name(&call.name).into();
                    item["arguments"] = call.arguments.as_str().into();
                    item
                }
            };
            // An id ties an item to the reasoning before it, and is refused without that.
            if let Some(fields) = item.as_object_mut().filter(|_| !reasoned) {
                fields.remove("id");
            }
            items.push(item);
        }
        // Reasoning is refused without an item after it.
        while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
        items
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::ResponsesDecoder>::default()
    }
}

/// Whether a reasoning item carries its content. One that is only an id refers to nothing stored.
fn stands_alone(item: &Value) -> bool {
    !field(item, "encrypted_content").is_empty() || item["content"].get(0).is_some()
}

fn content_parts(said: &Said<'_>) -> Vec<Value> {
    said.blocks(
        |text| json!({"type": "input_text", "text": text}),
        |image| json!({"type": "input_image", "image_url": data_url(image), "detail": "auto"}),
    )
}
