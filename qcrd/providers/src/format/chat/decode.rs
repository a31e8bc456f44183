//! Reads a Chat Completions stream. Any field may be absent or null.

use qcr_core::message::{Stop, Usage};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::format::text::Text;
use crate::format::{Decoder, Draft, Flow, count, field};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Event<'a> {
    choices: Option<Vec<Choice<'a>>>,
    usage: Value,
    x_groq: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Choice<'a> {
    delta: Option<Delta<'a>>,
    finish_reason: Text<'a>,
    usage: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Delta<'a> {
    /// A string, or from Mistral a list of typed pieces.
    content: Option<&'a RawValue>,
    refusal: Text<'a>,
    reasoning_content: Text<'a>,
    reasoning: Text<'a>,
    reasoning_text: Text<'a>,
    reasoning_opaque: Text<'a>,
    reasoning_details: Option<Vec<serde_json::Map<String, Value>>>,
    tool_calls: Option<Vec<CallDelta<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct CallDelta<'a> {
    index: Option<i64>,
    id: Text<'a>,
    function: Option<Function<'a>>,
    extra_content: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Function<'a> {
    name: Text<'a>,
    /// A fragment of JSON text, or from some servers the whole object.
    arguments: Value,
}

#[derive(Default)]
pub(super) struct ChatDecoder {
    text: Option<usize>,
    reasoning: Option<usize>,
    /// The server's index and the draft's, for each call so far.
    calls: Vec<(Option<i64>, usize)>,
    finished: bool,
}

impl Decoder for ChatDecoder {
    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<Flow, Failure> {
        let event: Event = serde_json::from_str(data)?;
        let choice = event.choices.into_iter().flatten().next().unwrap_or_default();
        if let Some(error) =
            [&event.error, &choice.error].into_iter().find(|error| !error.is_null())
        {
            return Err(Failure::from_json(error));
        }
        for usage in [&event.x_groq["usage"], &choice.usage, &event.usage] {
            if usage.is_object() {
                read_usage(usage, draft);
            }
        }
        let delta = choice.delta.unwrap_or_default();
        match &*choice.finish_reason {
            "" => {}
            reason @ ("error"
            | "error_finish"
            | "network_error"
            | "insufficient_system_resource") => {
                let words =
                    delta.content.map(|raw| serde_json::from_str::<Text>(raw.get())).transpose()?;
                let words = words.as_deref().filter(|words| !words.is_empty());
                return Err(Failure::from_json(&words.unwrap_or(reason).into()));
            }
            reason => {
                self.finished = true;
                match reason {
                    "length" | "model_length" | "max_tokens" => draft.stop = Stop::Length,
                    "content_filter" => draft.stop = Stop::Refusal,
                    _ => {}
                }
            }
        }
        self.take_delta(delta, data.len(), draft)?;
        Ok(Flow::More)
    }

    fn may_end(&self) -> bool {
        self.finished
    }

    fn may_end_at_done(&self) -> bool {
        true
    }
}

impl ChatDecoder {
    fn take_delta(
        &mut self,
        delta: Delta<'_>,
        bytes: usize,
        draft: &mut Draft,
    ) -> Result<(), Failure> {
        let fields = [
            ("reasoning_content", &delta.reasoning_content),
            ("reasoning", &delta.reasoning),
            ("reasoning_text", &delta.reasoning_text),
        ];
        // Some servers fill two of them with the same text.
        if let Some((field, text)) = fields.into_iter().find(|(_, text)| !text.is_empty()) {
            let part = self.reasoning_part(draft);
            draft.append(part, text);
            draft.payload(part, 0)["field"] = field.into();
        }
        if !delta.reasoning_opaque.is_empty() {
            let part = self.reasoning_part(draft);
            draft.payload(part, 0)["opaque"] = (*delta.reasoning_opaque).into();
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            let part = self.reasoning_part(draft);
            let detail = Value::from(detail);
            let size = detail.to_string().len();
            merge_detail(&mut draft.payload(part, size)["details"], detail);
        }
        match delta.content.map(RawValue::get) {
            Some(pieces) if pieces.starts_with('[') => {
                self.take_pieces(&serde_json::from_str::<Vec<Value>>(pieces)?, draft);
            }
            Some(text) => self.take_text(&serde_json::from_str::<Text>(text)?, draft),
            None => {}
        }
        if !delta.refusal.is_empty() {
            draft.stop = Stop::Refusal;
            self.take_text(&delta.refusal, draft);
        }
        for call in delta.tool_calls.into_iter().flatten() {
            self.take_call(call, bytes, draft);
        }
        Ok(())
    }

    fn reasoning_part(&mut self, draft: &mut Draft) -> usize {
        *self.reasoning.get_or_insert_with(|| draft.open_reasoning())
    }

    fn take_text(&mut self, text: &str, draft: &mut Draft) {
        if !text.is_empty() {
            let part = *self.text.get_or_insert_with(|| draft.open_text());
            draft.append(part, text);
        }
    }

    fn take_pieces(&mut self, pieces: &[Value], draft: &mut Draft) {
        for piece in pieces {
            self.take_text(field(piece, "text"), draft);
            for thought in piece["thinking"].as_array().into_iter().flatten() {
                let part = self.reasoning_part(draft);
                draft.append(part, field(thought, "text"));
            }
        }
    }

    fn take_call(&mut self, delta: CallDelta<'_>, bytes: usize, draft: &mut Draft) {
        let Function { name, arguments } = delta.function.unwrap_or_default();
        let arguments = match arguments {
            Value::String(fragment) => fragment,
            Value::Null => String::new(),
            whole => whole.to_string(),
        };
        let part =
            self.continued(delta.index, &delta.id, &name, &arguments, draft).unwrap_or_else(|| {
                let part = draft.open_call(&delta.id, &name);
                self.calls.push((delta.index, part));
                part
            });
        if let Some(call) = draft.call(part) {
            if call.id.as_str().is_empty() {
                call.id = (*delta.id).into();
            }
            if call.name.is_empty() {
                call.name = (*name).into();
            }
        }
        draft.append(part, &arguments);
        if !delta.extra_content.is_null() {
            *draft.payload(part, bytes) = delta.extra_content;
        }
    }

    /// The call that a delta adds to. Neither index nor id can be trusted to tell calls apart.
    fn continued(
        &self,
        index: Option<i64>,
        id: &str,
        name: &str,
        arguments: &str,
        draft: &mut Draft,
    ) -> Option<usize> {
        let mut parts = self
            .calls
            .iter()
            .rev()
            .filter(|(at, _)| index.is_none() || *at == index)
            .map(|call| call.1);
        let part = if name.is_empty() {
            // A bare fragment starts no call, even under an id that is new.
            parts
                .clone()
                .find(|&part| {
                    draft.call(part).is_some_and(|call| call.id.as_str() == id && !id.is_empty())
                })
                .or(parts.next())?
        } else {
            parts.find(|&part| {
                draft
                    .call(part)
                    .is_some_and(|call| id.is_empty() || ["", id].contains(&call.id.as_str()))
            })?
        };
        let call = draft.call(part)?;
        let is_whole = || {
            call.arguments.trim_end().ends_with('}')
                && serde_json::from_str::<&RawValue>(&call.arguments).is_ok()
        };
        let restarts = !name.is_empty()
            && !call.name.is_empty()
            && (name != call.name || arguments.trim_start().starts_with('{') && is_whole());
        (!restarts).then_some(part)
    }
}

/// Adds a piece of OpenRouter's `reasoning_details`, joining it to the last if it continues that.
fn merge_detail(details: &mut Value, piece: Value) {
    let Some(list) = details.as_array_mut() else {
        *details = json!([piece]);
        return;
    };
    let joins = |last: &&mut Value| {
        last["type"] == piece["type"]
            && last["index"] == piece["index"]
            && piece["type"] != "reasoning.encrypted"
    };
    let (Some(last), Some(fields)) = (list.last_mut().filter(joins), piece.as_object()) else {
        return list.push(piece);
    };
    for (key, value) in fields {
        match (&mut last[key], value) {
            (Value::String(text), Value::String(more)) if key == "text" || key == "summary" => {
                text.push_str(more)
            }
            (kept, value) if !value.is_null() && value != "" => *kept = value.clone(),
            _ => {}
        }
    }
}

fn read_usage(usage: &Value, draft: &mut Draft) {
    let count = |pointers: &[&str]| pointers.iter().map(|at| count(usage, at)).max().unwrap_or(0);
    draft.usage = Usage {
        input: count(&["/prompt_tokens"]),
        output: count(&["/completion_tokens"]),
        cache_read: count(&[
            "/prompt_tokens_details/cached_tokens",
            "/prompt_cache_hit_tokens",
            "/cached_tokens",
        ]),
        cache_write: count(&[
            "/prompt_tokens_details/cache_write_tokens",
            "/prompt_tokens_details/cache_creation_input_tokens",
        ]),
        reasoning: count(&["/completion_tokens_details/reasoning_tokens"]),
        ..Usage::default()
    };
    // xAI counts reasoning beside the completion, and not within it.
    let Usage { input, output, reasoning, .. } = draft.usage;
    if usage["total_tokens"] == input.saturating_add(output).saturating_add(reasoning) {
        draft.usage.output = output.saturating_add(reasoning);
    }
    // With the user's own key behind OpenRouter, `cost` is only OpenRouter's fee.
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64();
    let upstream = upstream.filter(|_| usage["is_byok"] == true).unwrap_or(0.0);
    draft.billed = usage["cost"].as_f64().map(|fee| fee + upstream);
}
