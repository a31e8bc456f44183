//! Google's generateContent.

mod decode;

use qcr_core::message::{Image, PartKind, Reply};
use qcr_core::model::Request;
use reqwest::Url;
use schemars::Schema;
use schemars::transform::{ReplaceConstValue, Transform};
use serde_json::{Value, json};

use super::history::{Input, portable_id, portable_name};
use super::{Decoder, Format, Options, arguments_object, whole_system_prompt, without_nulls};
use crate::url::below;

/// The documented signature for a call that this model did not make.
const STAND_IN_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) struct Gemini;

impl Format for Gemini {
    fn url(&self, base: &Url, model: &str) -> Url {
        let model = model.strip_prefix("models/").unwrap_or(model);
        let mut url = below(base, &["models", &format!("{model}:streamGenerateContent")]);
        url.query_pairs_mut().append_pair("alt", "sse");
        url
    }

    fn key_header(&self) -> &'static str {
        "x-goog-api-key"
    }

    fn whole_list_query(&self) -> Option<(&'static str, &'static str)> {
        Some(("pageSize", "1000"))
    }

    fn list_name(&self) -> &'static str {
        "contents"
    }

    fn head(&self, options: &Options, request: &Request<'_>) -> Value {
        let tools = request.tools.iter().map(|tool| {
            let mut schema = Schema::try_from(tool.parameters.clone()).unwrap_or_default();
            // Gemini ignores `const`, but reads an `enum` of one value.
            ReplaceConstValue::default().transform(&mut schema);
            json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": schema})
        });
        let tools: Vec<_> = tools.collect();
        let level = options.effort.as_deref().map(str::to_uppercase);
        let thinking = without_nulls(json!({"includeThoughts": true, "thinkingLevel": level}));
        json!({
            "systemInstruction": whole_system_prompt(request).map(|text| json!({"parts": [{"text": text}]})),
            "tools": (!tools.is_empty()).then(|| json!([{"functionDeclarations": tools}])),
            "generationConfig": without_nulls(json!({
                "maxOutputTokens": options.max_tokens,
                "temperature": options.temperature,
                "thinkingConfig": options.shows_reasoning().then_some(thinking),
            })),
        })
    }

    fn input(&self, _: &Options, input: &Input<'_>) -> Vec<Value> {
        let results = input.results.iter().map(|(result, said)| {
            // The name must be the call's, which an alias or CallTool makes differ from the tool's.
            let call =
                input.after.and_then(|reply| reply.calls().find(|call| call.id == result.call_id));
            json!({"functionResponse": {
                "id": portable_id(&result.call_id),
                "name": portable_name(call.map_or(&result.tool, |call| &call.name)),
                "response": {if result.is_error { "error" } else { "output" }: said.text},
            }})
        });
        let images = input.results.iter().flat_map(|(_, said)| said.images).map(image_part);
        let prompts = input
            .prompts
            .iter()
            .flat_map(|said| said.blocks(|text| json!({"text": text}), image_part));
        vec![
            json!({"role": "user", "parts": results.chain(images).chain(prompts).collect::<Value>()}),
        ]
    }

    fn reply(&self, options: &Options, reply: &Reply) -> Vec<Value> {
        let mut stand_in = Some(STAND_IN_SIGNATURE);
        let parts = reply.parts.iter().filter_map(|part| {
            let mut signature = options.payload(reply, part).and_then(Value::as_str);
            let mut item = match &part.kind {
                PartKind::Text(text) if signature.is_some() || !text.is_empty() => {
                    json!({"text": text})
                }
                PartKind::Reasoning(text) if signature.is_some() => {
                    json!({"text": text, "thought": true})
                }
                PartKind::Call(call) => {
                    // Only the first call of a reply must be signed.
                    signature = signature.or(stand_in.take());
                    json!({"functionCall": {
                        "id": portable_id(&call.id),
                        "name": portable_name(&call.name),
                        "args": arguments_object(call),
                    }})
                }
                _ => return None,
            };
            if let Some(signature) = signature {
                item["thoughtSignature"] = signature.into();
            }
            Some(item)
        });
        vec![json!({"role": "model", "parts": parts.collect::<Value>()})]
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::GeminiDecoder>::default()
    }
}

fn image_part(image: &Image) -> Value {
    json!({"inlineData": {"mimeType": image.media_type, "data": image.base64}})
}
