//! Reads a Responses stream. Each output item becomes a part, with the item as its payload.

use qcr_core::message::{Stop, Usage};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::failure::Failure;
use crate::format::text::Text;
use crate::format::{Decoder, Draft, Flow, count, field};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    output_index: Option<u64>,
    summary_index: Option<u64>,
    item_id: Text<'a>,
    /// Read only for the events that qcr knows, as others may give it any shape.
    delta: Option<&'a RawValue>,
    response: Option<&'a RawValue>,
    item: Value,
    error: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Message,
    Reasoning,
    Call,
}

/// An output item that has begun.
struct Slot {
    kind: Kind,
    index: Option<u64>,
    id: String,
    part: usize,
    summary_index: Option<u64>,
    done: bool,
}

#[derive(Default)]
pub(super) struct ResponsesDecoder {
    slots: Vec<Slot>,
}

impl Decoder for ResponsesDecoder {
    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<Flow, Failure> {
        let event: Event = serde_json::from_str(data)?;
        match event.kind.strip_prefix("response.").unwrap_or(&event.kind) {
            "output_text.delta" => self.take_delta(Kind::Message, &event, draft)?,
            "refusal.delta" => {
                draft.stop = Stop::Refusal;
                self.take_delta(Kind::Message, &event, draft)?;
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.take_delta(Kind::Reasoning, &event, draft)?
            }
            "function_call_arguments.delta" => self.take_delta(Kind::Call, &event, draft)?,
            "output_item.added" => {
                if let Some(kind) = kind_of(&event.item) {
                    self.open(kind, event.output_index, &event.item, draft);
                }
            }
            "output_item.done" => {
                self.finish_item(event.output_index, event.item, data.len(), draft)
            }
            end @ ("completed" | "incomplete" | "failed") => {
                let response = serde_json::from_str(event.response.map_or("null", RawValue::get))?;
                return self.finish(end, &response, draft).map(|()| Flow::End);
            }
            kind if kind == "error" || !event.error.is_null() => {
                return Err(Failure::from_json(&serde_json::from_str(data)?));
            }
            _ => {}
        }
        Ok(Flow::More)
    }
}

impl ResponsesDecoder {
    fn open(&mut self, kind: Kind, index: Option<u64>, item: &Value, draft: &mut Draft) -> usize {
        let part = match kind {
            Kind::Message => draft.open_text(),
            Kind::Reasoning => draft.open_reasoning(),
            Kind::Call => draft.open_call(field(item, "call_id"), field(item, "name")),
        };
        self.slots.push(Slot {
            kind,
            index,
            id: id_of(item).into(),
            part,
            summary_index: None,
            done: false,
        });
        self.slots.len() - 1
    }

    /// The item that an event is about. Copilot changes ids, and llama.cpp sends no index.
    fn find(&self, kind: Kind, index: Option<u64>, id: &str) -> Option<usize> {
        let last = |fits: &dyn Fn(&Slot) -> bool| {
            self.slots.iter().rposition(|slot| slot.kind == kind && !slot.done && fits(slot))
        };
        match index {
            Some(_) => last(&|slot| slot.index == index),
            None => last(&|slot| slot.id == id).or_else(|| last(&|_| true)),
        }
    }

    fn take_delta(
        &mut self,
        kind: Kind,
        event: &Event<'_>,
        draft: &mut Draft,
    ) -> Result<(), Failure> {
        let delta: Text = serde_json::from_str(event.delta.map_or("null", RawValue::get))?;
        let found = self.find(kind, event.output_index, &event.item_id);
        let slot =
            found.unwrap_or_else(|| self.open(kind, event.output_index, &Value::Null, draft));
        let slot = &mut self.slots[slot];
        if slot.summary_index != event.summary_index && !draft.is_blank(slot.part) {
            draft.append(slot.part, "\n\n");
        }
        slot.summary_index = event.summary_index;
        draft.append(slot.part, &delta);
        Ok(())
    }

    fn finish_item(
        &mut self,
        index: Option<u64>,
        mut item: Value,
        bytes: usize,
        draft: &mut Draft,
    ) {
        let Some(kind) = kind_of(&item) else { return };
        let slot = self
            .find(kind, index, id_of(&item))
            .unwrap_or_else(|| self.open(kind, index, &item, draft));
        let slot = &mut self.slots[slot];
        slot.done = true;
        slot.id = id_of(&item).into();
        if let Some(call) = draft.call(slot.part) {
            call.id = field(&item, "call_id").into();
            call.name = field(&item, "name").into();
            // LM Studio sends the arguments only here. The payload need not hold them again.
            match item["arguments"].take() {
                Value::String(arguments) if !arguments.is_empty() => call.arguments = arguments,
                _ => {}
            }
        } else if draft.is_blank(slot.part) {
            for piece in
                ["summary", "content"].iter().filter_map(|list| item[list].as_array()).flatten()
            {
                draft.append(slot.part, field(piece, "text"));
                draft.append(slot.part, field(piece, "refusal"));
            }
        }
        *draft.payload(slot.part, bytes) = item;
    }

    fn finish(&mut self, end: &str, response: &Value, draft: &mut Draft) -> Result<(), Failure> {
        if end == "failed" || response["error"].is_object() {
            let error = Some(&response["error"]).filter(|error| !error.is_null());
            return Err(Failure::from_json(error.unwrap_or(&"the response failed".into())));
        }
        if end == "incomplete" || response["status"] == "incomplete" {
            let filtered = response["incomplete_details"]["reason"] == "content_filter";
            draft.stop = if filtered { Stop::Refusal } else { Stop::Length };
        }
        let streamed = !self.slots.is_empty();
        for item in response["output"].as_array().into_iter().flatten() {
            let secret = field(item, "encrypted_content");
            if !streamed {
                self.finish_item(None, item.clone(), 0, draft);
            } else if !secret.is_empty()
                && let Some(slot) =
                    self.slots.iter().find(|slot| slot.done && slot.id == id_of(item))
            {
                // Azure may give it only here.
                let payload = draft.payload(slot.part, 0);
                if field(payload, "encrypted_content").is_empty() {
                    payload["encrypted_content"] = secret.into();
                }
            }
        }
        let usage = &response["usage"];
        draft.usage = Usage {
            input: count(usage, "/input_tokens"),
            output: count(usage, "/output_tokens"),
            cache_read: count(usage, "/input_tokens_details/cached_tokens"),
            cache_write: count(usage, "/input_tokens_details/cache_write_tokens"),
            reasoning: count(usage, "/output_tokens_details/reasoning_tokens"),
            ..Usage::default()
        };
        Ok(())
    }
}

fn kind_of(item: &Value) -> Option<Kind> {
    match field(item, "type") {
        "message" => Some(Kind::Message),
        "reasoning" => Some(Kind::Reasoning),
        "function_call" => Some(Kind::Call),
        _ => None,
    }
}

fn id_of(item: &Value) -> &str {
    item["id"].as_str().unwrap_or_else(|| field(item, "call_id"))
}
