//! Streams that are changed at random.

use qcr_fuzz::{holds, json, text};

use super::*;

fn sample(format: WireFormat) -> Value {
    let call =
        json!({"type": "function_call", "id": "f", "call_id": "c", "name": "F", "arguments": "{}"});
    match format {
        Chat => json!([
            delta(json!({"reasoning_content": "Hm", "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "Hm"}]})),
            delta(json!({"content": "On it"})),
            delta(json!({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "F", "arguments": "{\"x\":"}}]})),
            delta(json!({"tool_calls": [{"index": 0, "function": {"arguments": "1}"}}]})),
            finish("tool_calls"),
            {"usage": {
                "prompt_tokens": 9, "completion_tokens": 4, "total_tokens": 13, "cost": 0.5,
                "prompt_tokens_details": {"cached_tokens": 2}, "completion_tokens_details": {"reasoning_tokens": 1},
            }},
        ]),
        Responses => json!([
            {"type": "response.reasoning_summary_text.delta", "output_index": 0, "summary_index": 0, "delta": "Hm"},
            {"type": "response.output_item.done", "output_index": 0, "item": {"type": "reasoning", "id": "r", "summary": []}},
            {"type": "response.output_text.delta", "output_index": 1, "item_id": "m", "delta": "On it"},
            {"type": "response.output_item.added", "output_index": 2, "item": call},
            {"type": "response.function_call_arguments.delta", "output_index": 2, "delta": "{}"},
            {"type": "response.output_item.done", "output_index": 2, "item": call},
            {"type": "response.completed", "response": {"output": [call], "usage": {"input_tokens": 9, "output_tokens": 3}}},
        ]),
        Anthropic => json!([
            {"type": "message_start", "message": {"usage": {"input_tokens": 2, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 3}}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"thinking": "Hm", "signature": "s"}},
            {"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": "On"}},
            {"type": "content_block_delta", "index": 1, "delta": {"text": " it"}},
            {"type": "content_block_start", "index": 2, "content_block": {"type": "tool_use", "id": "t", "name": "F"}},
            {"type": "content_block_delta", "index": 2, "delta": {"partial_json": "{}"}},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}},
            {"type": "message_stop"},
        ]),
        Gemini => json!([
            gemini(json!({"text": "Hm", "thought": true})),
            gemini(json!({"text": "On it", "thoughtSignature": "s"})),
            gemini(json!({"functionCall": {"id": "a", "name": "F", "args": {"x": 1}}})),
            {"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 3}},
        ]),
    }
}

#[test]
fn any_stream_reads_alike_however_it_is_cut_and_its_reply_can_be_stored() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let body = |events: &Value| sse(events.as_array().map_or(&[], Vec::as_slice));
    for format in [Chat, Responses, Anthropic, Gemini] {
        let check = |body: String| {
            let read = |size: usize| {
                let pieces = body.as_bytes().chunks(size).map(|piece| (0, piece.into())).collect();
                runtime.block_on(read_timed(format, pieces))
            };
            let whole = read(usize::MAX);
            assert_eq!(format!("{whole:?}"), format!("{:?}", read(7)));
            let Ok(reply) = whole else { return };
            let stored = serde_json::to_string(&reply).unwrap();
            assert_eq!(serde_json::from_str::<Reply>(&stored).unwrap().parts, reply.parts);
        };
        let sample = sample(format);
        let reply = runtime.block_on(read(format, &body(&sample))).unwrap();
        assert_eq!((reply.text().as_str(), reply.calls().count()), ("On it", 1));
        holds(text(&[&body(&sample)]), check);
        holds(json(vec![sample]), |events| check(body(&events)));
    }
}
