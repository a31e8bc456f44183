//! OpenAI's Chat Completions, as the many servers that imitate it speak it.

mod decode;

use std::borrow::Cow;

use qcr_core::id::CallId;
use qcr_core::message::{PartKind, Reply};
use qcr_core::model::Request;
use reqwest::Url;
use serde_json::{Value, json};

use super::history::{Input, Said, data_url, portable_id, portable_name};
use super::{Decoder, Format, Options, mark_for_cache, unless_empty, whole_system_prompt};
use crate::url::below;

pub(super) struct Chat;

impl Format for Chat {
    fn url(&self, base: &Url, _: &str) -> Url {
        below(base, &["chat", "completions"])
    }

    fn list_name(&self) -> &'static str {
        "messages"
    }

    fn head(&self, options: &Options, request: &Request<'_>) -> Value {
        let tools = request.tools.iter().map(|tool| {
            let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
            json!({"type": "function", "function": function})
        });
        let system = whole_system_prompt(request);
        let mut system =
            Vec::from_iter(system.map(|text| json!({"role": "system", "content": text})));
        if options.cache_marks {
            mark_last_message(&mut system);
        }
        let effort =
            |nested| options.effort.as_ref().filter(|_| options.dialect.nested_effort == nested);
        json!({
            "model": options.model,
            "stream": true,
            "stream_options": {"include_usage": true},
            options.max_tokens_field.as_deref().unwrap_or("max_tokens"): options.max_tokens,
            "temperature": options.temperature,
            "reasoning_effort": effort(false),
            "reasoning": effort(true).map(|effort| json!({"effort": effort})),
            "tools": unless_empty(tools.collect()),
            "messages": system,
        })
    }

    fn input(&self, options: &Options, input: &Input<'_>) -> Vec<Value> {
        let mut messages = Vec::new();
        // One user message holds every prompt, as some chat templates refuse two in a row. It also
        // holds the tools' images, as a tool message is text only.
        let mut parts = Vec::new();
        for (result, said) in &input.results {
            let id = call_id(options, input.after, &result.call_id);
            messages.push(json!({"role": "tool", "tool_call_id": id, "content": said.text}));
            if !said.images.is_empty() {
                let text = format!("This is the image from call {id}.").into();
                parts.extend(content_parts(&Said { text, images: said.images }));
            }
        }
        parts.extend(input.prompts.iter().flat_map(content_parts));
        if !parts.is_empty() {
            // Not every server takes a list, so text alone goes as a string.
            let texts: Option<Vec<_>> = parts.iter().map(|part| part["text"].as_str()).collect();
            let content = texts.map(|texts| Value::from(texts.join("\n\n")));
            messages
                .push(json!({"role": "user", "content": content.unwrap_or_else(|| parts.into())}));
        }
        if options.cache_marks && input.newest {
            mark_last_message(&mut messages);
        }
        messages
    }

    fn reply(&self, options: &Options, reply: &Reply) -> Vec<Value> {
        let text = Some(reply.text()).filter(|text| !text.is_empty());
        let mut message = json!({"role": "assistant", "content": text});
        if options.dialect.always_reasoning {
            message["reasoning_content"] = "".into();
        }
        let mut calls = Vec::new();
        for part in &reply.parts {
            match (&part.kind, options.payload(reply, part)) {
                (PartKind::Call(call), payload) => {
                    let mut item = json!({
                        "id": call_id(options, Some(reply), &call.id),
                        "type": "function",
                        "function": {"name": portable_name(&call.name), "arguments": call.arguments},
                    });
                    if let Some(extra) = payload {
                        item["extra_content"] = extra.clone();
                    }
                    calls.push(item);
                }
                (PartKind::Reasoning(text), Some(payload)) => {
                    if let Some(details) = payload.get("details") {
                        message["reasoning_details"] = details.clone();
                    } else if let Some(field) = payload["field"].as_str() {
                        message[field] = text.as_str().into();
                    }
                    if let Some(opaque) = payload.get("opaque") {
                        message["reasoning_opaque"] = opaque.clone();
                    }
                }
                _ => {}
            }
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        vec![message]
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::ChatDecoder>::default()
    }
}

/// A model gets its own ids back as they were: some, such as Kimi, read meaning into them.
fn call_id<'a>(options: &Options, reply: Option<&Reply>, id: &'a CallId) -> Cow<'a, str> {
    if reply.is_some_and(|reply| reply.by == options.name) {
        id.as_str().into()
    } else {
        portable_id(id)
    }
}

fn content_parts(said: &Said<'_>) -> Vec<Value> {
    said.blocks(
        |text| json!({"type": "text", "text": text}),
        |image| json!({"type": "image_url", "image_url": {"url": data_url(image)}}),
    )
}

fn mark_last_message(messages: &mut [Value]) {
    let Some(message) = messages.last_mut() else { return };
    let mut parts = match message["content"].take() {
        Value::Array(parts) => parts,
        text => vec![json!({"type": "text", "text": text})],
    };
    mark_for_cache(&mut parts);
    message["content"] = parts.into();
}
