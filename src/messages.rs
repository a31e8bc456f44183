//! Events as JSON messages with content blocks, in the shapes that scripts for Claude Code expect.

use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{CallStatus, Event, Replied, StopReason, ToolCall, Usage};
use serde_json::{Value, json};

/// An event as a message with content blocks, if it is one.
pub fn message(event: &Event) -> Option<Value> {
    Some(match event.kind.as_ref()? {
        Kind::InputDelivered(input) => {
            json!({"role": "user", "content": [{"type": "text", "text": input.text}]})
        }
        // No reply asked for it, so it cannot be a tool's result.
        Kind::CallFinished(call) if call.tool == "Until" => {
            let ending = if call.status() == CallStatus::Ok { "passed" } else { "did not pass" };
            let text = format!("`{}` {ending}:\n{}", call.subject, call.content);
            json!({"role": "user", "content": [{"type": "text", "text": text}]})
        }
        Kind::CallFinished(call) => json!({"role": "user", "content": [{
            "type": "tool_result",
            "tool_use_id": call.call_id,
            "content": call.content,
            "is_error": call.status() != CallStatus::Ok,
        }]}),
        Kind::Replied(reply) => {
            let said = [("thinking", &reply.reasoning), ("text", &reply.text)];
            let said = said
                .into_iter()
                .filter(|(_, text)| !text.is_empty())
                .map(|(kind, text)| block(kind, text));
            let calls = reply.calls.iter().map(|call| {
                json!({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments(call)})
            });
            json!({
                "id": format!("msg_{}", reply.attempt),
                "type": "message",
                "role": "assistant",
                "model": reply.model,
                "content": said.chain(calls).collect::<Value>(),
                "stop_reason": stop_reason(reply),
                "usage": usage(&reply.usage.unwrap_or_default()),
            })
        }
        _ => return None,
    })
}

/// A call's arguments; an empty object if the model wrote none that parse.
pub fn arguments(call: &ToolCall) -> Value {
    serde_json::from_str(&call.arguments).map_or_else(|_| json!({}), Value::Object)
}

/// In these formats, `input_tokens` leaves out what was read from or written to the cache.
pub fn usage(usage: &Usage) -> Value {
    let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
    json!({
        "input_tokens": usage.input_tokens.saturating_sub(cached),
        "output_tokens": usage.output_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
    })
}

pub fn block(kind: &str, text: &str) -> Value {
    json!({"type": kind, kind: text})
}

pub fn stop_reason(reply: &Replied) -> Option<&'static str> {
    match reply.stop_reason() {
        StopReason::Complete if reply.calls.is_empty() => Some("end_turn"),
        StopReason::Complete => Some("tool_use"),
        StopReason::Length => Some("max_tokens"),
        StopReason::Refusal => Some("refusal"),
        StopReason::Interrupted | StopReason::Unspecified => None,
    }
}
