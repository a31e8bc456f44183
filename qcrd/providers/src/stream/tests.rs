//! Streams in each format, read through the whole pipeline and sent back.

mod fuzz;

use futures_util::stream;
use qcr_core::message::{Message, Reply, Stop};
use qcr_core::model::{Request, SystemPrompt};
use qcr_core::settings::WireFormat::{self, Anthropic, Chat, Gemini, Responses};
use serde_json::json;

use super::*;
use crate::format::{self, Encoder, Options};

const PATIENCE: Patience =
    Patience { first_token: Duration::from_secs(400), idle: Duration::from_secs(60) };

fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\r\n\r\n")).collect()
}

fn options(format: WireFormat) -> Options {
    Options { format, ..Options::default() }
}

/// Reads pieces that each arrive after so many seconds.
async fn read_timed(format: WireFormat, pieces: Vec<(u64, Vec<u8>)>) -> Result<Reply, Failure> {
    let body = stream::iter(pieces).then(|(seconds, bytes)| async move {
        if seconds > 0 {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
        }
        Ok(bytes.into())
    });
    let mut reader = Reader::new(body.boxed(), format::of(format).decoder(), PATIENCE);
    let (mut text, mut reasoning) = (String::new(), String::new());
    while let Some(chunk) = reader.next().await? {
        match chunk {
            Chunk::Text(more) => text += &more,
            Chunk::Reasoning(more) => reasoning += &more,
            Chunk::Calling | Chunk::Done(_) => {}
        }
    }
    let reply = reader.finish().into_reply(&options(format));
    assert_eq!((reply.text(), reply.reasoning()), (text, reasoning));
    Ok(reply)
}

/// Reads a body at once and a byte at a time, which must come to the same.
async fn read(format: WireFormat, body: &str) -> Result<Reply, Failure> {
    let whole = read_timed(format, vec![(0, body.into())]).await;
    let bytewise = read_timed(format, body.bytes().map(|byte| (0, vec![byte])).collect()).await;
    assert_eq!(format!("{whole:?}"), format!("{bytewise:?}"));
    whole
}

async fn failure(format: WireFormat, body: &str) -> String {
    format!("{:?}", read(format, body).await.unwrap_err())
}

/// The items that stand for `reply` in the next request.
fn sent_back(format: WireFormat, reply: &Reply) -> Value {
    let (system, messages) = (SystemPrompt::default(), [Message::Assistant(reply.clone())]);
    let request = Request {
        system: &system,
        tools: &[],
        messages: &messages,
        lineage: 0,
        cache_key: "",
        by_user: true,
    };
    let body: Value =
        serde_json::from_slice(&Encoder::default().encode(&options(format), &request).unwrap())
            .unwrap();
    let items = body[format::of(format).list_name()].as_array().unwrap();
    items[1..items.len() - 1].into()
}

fn calls(reply: &Reply) -> Vec<String> {
    reply.calls().map(|call| format!("{} {} {}", call.id, call.name, call.arguments)).collect()
}

fn counts(reply: &Reply) -> [u64; 5] {
    let usage = reply.usage;
    [usage.input, usage.cache_read, usage.cache_write, usage.output, usage.reasoning]
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"finish_reason": reason}]})
}

async fn chat_calls(deltas: &[(Value, &str, &str, &str)]) -> Vec<String> {
    let event = |(index, id, name, arguments): &(Value, &str, &str, &str)| {
        delta(
            json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
        )
    };
    let events: Vec<_> = deltas.iter().map(event).chain([finish("stop")]).collect();
    calls(&read(Chat, &sse(&events)).await.unwrap())
}

#[tokio::test]
async fn chat_calls_are_told_apart_whatever_their_index_and_id() {
    let (zero, one, none) = (|| json!(0), || json!(1), || Value::Null);
    let interleaved =
        [(zero(), "a", "F", "{\"é\""), (one(), "b", "G", ""), (zero(), "", "", ":1}")];
    assert_eq!(chat_calls(&interleaved).await, ["a F {\"é\":1}", "b G {}"]);
    assert_eq!(
        chat_calls(&[(zero(), "a", "F", "{}"), (zero(), "b", "F", "{}")]).await,
        ["a F {}", "b F {}"]
    );
    assert_eq!(
        chat_calls(&[(none(), "", "F", "{}"), (none(), "", "F", "{}")]).await,
        [" F {}", " F {}"]
    );
    assert_eq!(
        chat_calls(&[(zero(), "a", "F", "{}"), (one(), "a", "F", "{}")]).await,
        ["a F {}", "a F {}"]
    );
    let same_head = [(zero(), "a", "F", "{}"), (zero(), "a", "G", ""), (zero(), "", "", "{}")];
    assert_eq!(chat_calls(&same_head).await, ["a F {}", "a G {}"]);
    let repeated =
        [(zero(), "a", "F", "{\"x\":"), (zero(), "a", "F", "{}"), (zero(), "new", "", "}")];
    assert_eq!(chat_calls(&repeated).await, ["a F {\"x\":{}}"]);
}

#[tokio::test]
async fn chat_usage_counts_what_is_billed_beside_the_usual_figures() {
    for (total, is_byok, output, cost) in [(13, false, 4, 0.25), (20, true, 11, 0.75)] {
        let usage = json!({"usage": {
            "prompt_tokens": 9, "completion_tokens": 4, "total_tokens": total,
            "completion_tokens_details": {"reasoning_tokens": 7},
            "cost": 0.25, "is_byok": is_byok, "cost_details": {"upstream_inference_cost": 0.5},
        }});
        let reply = read(Chat, &sse(&[finish("stop"), usage])).await.unwrap();
        assert_eq!((reply.usage.output, reply.usage.cost), (output, cost));
    }
}

#[tokio::test]
async fn chat_reasoning_goes_back_under_its_own_name() {
    let thought = delta(json!({"reasoning_content": "Hm", "reasoning": "Hm", "content": null}));
    let usage = json!({"choices": [], "usage": {
        "prompt_tokens": 9, "completion_tokens": 4, "cost": 0.5, "prompt_cache_hit_tokens": 6,
        "completion_tokens_details": {"reasoning_tokens": 1},
    }});
    let body = sse(&[thought, delta(json!({"content": "Hi 😀"})), finish("length"), usage])
        + "data: [DONE]";
    let reply = read(Chat, &body).await.unwrap();
    assert_eq!(
        (reply.stop, counts(&reply), reply.usage.cost),
        (Stop::Length, [9, 6, 0, 4, 1], 0.5)
    );
    assert_eq!(
        sent_back(Chat, &reply),
        json!([{"role": "assistant", "content": "Hi 😀", "reasoning_content": "Hm"}])
    );
}

#[tokio::test]
async fn chat_reasoning_details_are_joined_with_their_signature() {
    let piece = |text: &str, signature: &str| {
        let detail =
            json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
        delta(json!({"reasoning": text, "reasoning_details": [detail]}))
    };
    let body = sse(&[
        piece("a", ""),
        piece("b", ""),
        piece("", "sig"),
        delta(json!({"content": "c"})),
        finish("stop"),
    ]);
    let details = json!([{"type": "reasoning.text", "index": 0, "text": "ab", "signature": "sig"}]);
    let back = sent_back(Chat, &read(Chat, &body).await.unwrap());
    assert_eq!(back, json!([{"role": "assistant", "content": "c", "reasoning_details": details}]));
}

#[tokio::test]
async fn responses_items_go_back_as_they_came() {
    let mut reasoning =
        json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": null});
    let message = json!({
        "type": "message", "id": "msg", "role": "assistant", "phase": "commentary",
        "content": [{"type": "output_text", "text": "On it"}],
    });
    let call = json!({"type": "function_call", "id": "fc", "call_id": "c", "name": "F", "arguments": "{\"x\":1}"});
    let done = |index: u64, item: &Value| json!({"type": "response.output_item.done", "output_index": index, "item": item});
    let summary = |index: u64, id: &str| json!({"type": "response.reasoning_summary_text.delta", "output_index": 0, "item_id": id, "summary_index": index, "delta": id});
    let mut events = vec![
        summary(0, "a"),
        summary(0, "b"),
        summary(1, "c"),
        done(0, &reasoning),
        done(1, &message),
        done(2, &call),
    ];
    reasoning["encrypted_content"] = "sealed".into();
    let usage = json!({"input_tokens": 9, "input_tokens_details": {"cached_tokens": 5}, "output_tokens": 3});
    events.push(json!({"type": "response.future.delta", "delta": {"any": "shape"}}));
    events.push(
        json!({"type": "response.completed", "response": {"output": [reasoning], "usage": usage}}),
    );
    let reply = read(Responses, &sse(&events)).await.unwrap();
    assert_eq!((reply.reasoning().as_str(), reply.text().as_str()), ("ab\n\nc", "On it"));
    assert_eq!(counts(&reply), [9, 5, 0, 3, 0]);
    assert_eq!(sent_back(Responses, &reply), json!([reasoning, message, call]));
}

#[tokio::test]
async fn responses_items_without_an_index_are_found_by_id() {
    let item =
        |id: &str| json!({"type": "function_call", "call_id": id, "name": "F", "arguments": ""});
    let event =
        |kind: &str, id| json!({"type": format!("response.output_item.{kind}"), "item": item(id)});
    let more = |id: &str, text: &str| json!({"type": "response.function_call_arguments.delta", "item_id": id, "delta": text});
    let end = json!({"type": "response.incomplete", "response": {"incomplete_details": {"reason": "max_output_tokens"}}});
    let events = [
        event("added", "a"),
        event("added", "b"),
        more("a", "{}"),
        more("b", "{\"x"),
        event("done", "a"),
        end,
    ];
    let reply = read(Responses, &sse(&events)).await.unwrap();
    assert_eq!(
        (calls(&reply), reply.stop),
        (vec!["a F {}".into(), "b F {\"x".into()], Stop::Length)
    );
}

#[tokio::test]
async fn anthropic_thinking_goes_back_signed_and_in_order() {
    let start = |index: u64, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let more =
        |index: u64, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let usage = json!({"input_tokens": 2, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 3, "output_tokens": 1});
    let events = [
        json!({"type": "message_start", "message": {"usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        more(0, json!({"signature": "si"})),
        more(0, json!({"signature": "g"})),
        start(1, json!({"type": "redacted_thinking", "data": "sealed"})),
        start(2, json!({"type": "server_tool_use"})),
        more(2, json!({"partial_json": "{}"})),
        start(3, json!({"type": "tool_use", "id": "t", "name": "F"})),
        more(3, json!({"partial_json": ""})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}}),
        json!({"type": "message_stop"}),
    ];
    let reply = read(Anthropic, &sse(&events)).await.unwrap();
    assert_eq!(counts(&reply), [10, 5, 3, 7, 0]);
    let blocks = json!([
        {"type": "thinking", "thinking": "", "signature": "sig"},
        {"type": "redacted_thinking", "data": "sealed"},
        {"type": "tool_use", "id": "t", "name": "F", "input": {}},
    ]);
    assert_eq!(sent_back(Anthropic, &reply), json!([{"role": "assistant", "content": blocks}]));
}

fn gemini(part: Value) -> Value {
    json!({"candidates": [{"content": {"parts": [part]}}]})
}

#[tokio::test]
async fn gemini_signatures_stay_on_their_parts() {
    let first = json!({"functionCall": {"id": "a", "name": "F", "args": {"x": 1}}, "thoughtSignature": "one"});
    let second = json!({"functionCall": {"id": "b", "name": "F", "args": {}}});
    let empty = json!({"text": "", "thoughtSignature": "two"});
    let usage = json!({"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 3});
    let parts = [
        json!({"text": "Hm", "thought": true}),
        json!({"text": "On "}),
        json!({"text": "it"}),
        empty.clone(),
        first.clone(),
        second.clone(),
    ];
    let end = json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage});
    let reply = read(Gemini, &(sse(&parts.map(gemini)) + &sse(&[end]))).await.unwrap();
    assert_eq!((reply.reasoning().as_str(), counts(&reply)), ("Hm", [9, 0, 0, 5, 3]));
    assert_eq!(
        sent_back(Gemini, &reply),
        json!([{"role": "model", "parts": [{"text": "On it"}, empty, first, second]}])
    );
}

#[tokio::test]
async fn a_body_that_ends_early_is_no_answer() {
    let block = json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "Hi"}});
    for (format, event) in [
        (Chat, delta(json!({"content": "Hi"}))),
        (Responses, json!({"type": "response.output_text.delta", "delta": "Hi"})),
        (Anthropic, block),
        (Gemini, gemini(json!({"text": "Hi"}))),
    ] {
        let body = sse(&[event]);
        for body in [&body[..], &body[..20], ""] {
            assert!(failure(format, body).await.contains("cut off"), "{format:?} {body}");
        }
    }
}

#[tokio::test]
async fn a_done_marker_from_a_gateway_neither_breaks_nor_finishes_another_format() {
    let (text, end) =
        (gemini(json!({"text": "Hi"})), json!({"candidates": [{"finishReason": "STOP"}]}));
    let marked = |events: &[Value]| sse(events) + "data: [DONE]\n\n";
    assert_eq!(read(Gemini, &marked(&[text.clone(), end])).await.unwrap().text(), "Hi");
    assert!(failure(Gemini, &marked(&[text])).await.contains("cut off"));
}

#[tokio::test]
async fn a_reply_does_not_wait_for_the_rest_of_its_body_which_is_still_read() {
    let (release, released) = tokio::sync::oneshot::channel();
    let (report, reported) = tokio::sync::oneshot::channel();
    let rest = stream::once(async move {
        released.await.unwrap();
        report.send(()).unwrap();
        Ok(Bytes::new())
    });
    let body = stream::iter([Ok("data: [DONE]\n\n".into())]).chain(rest).boxed();
    let mut reader = Reader::new(body, format::of(Chat).decoder(), PATIENCE);
    assert_eq!(reader.next().await.unwrap(), None);
    reader.finish();
    release.send(()).unwrap();
    reported.await.unwrap();
}

#[tokio::test]
async fn errors_inside_a_stream_are_seen() {
    let error = json!({"error": {"code": 503, "message": "Boom"}});
    let text = sse(&[gemini(json!({"text": "Hi"}))]);
    for (format, body) in [
        (Chat, sse(&[finish("stop"), error.clone()])),
        (Chat, "event:error\n:HTTP_STATUS/429\ndata:{\"code\":\"Throttling\",\"message\":\"Boom\"}\n\n".into()),
        (Chat, sse(&[json!({"choices": [{"delta": {"content": "Boom"}, "finish_reason": "error_finish"}]})])),
        (Chat, error.to_string()),
        (Responses, sse(&[json!({"type": "error", "message": "Boom"})])),
        (Responses, sse(&[json!({"type": "response.failed", "response": error})])),
        (Anthropic, sse(std::slice::from_ref(&error))),
        (Gemini, format!("{text}{error:#}\n")),
        (Gemini, format!("{text}[{error}]")),
    ] {
        let failure = failure(format, &body).await;
        assert!(failure.starts_with("Refused") && failure.contains("Boom"), "{body}: {failure}");
    }
    assert!(failure(Chat, "<html>Sign in</html>").await.contains("check the base URL"));
}

#[tokio::test(start_paused = true)]
async fn the_two_limits_on_silence_are_separate_and_keep_alives_reset_them() {
    let piece = |seconds, text: &str| (seconds, text.as_bytes().to_vec());
    let (role, word) = (
        sse(&[delta(json!({"role": "assistant", "content": ""}))]),
        sse(&[delta(json!({"content": "Hi"}))]),
    );
    let (alive, end) = (": busy\n\n", "data: [DONE]\n\n");
    let slow = vec![
        piece(0, &role),
        piece(360, alive),
        piece(360, &word),
        piece(50, alive),
        piece(50, end),
    ];
    assert_eq!(read_timed(Chat, slow).await.unwrap().text(), "Hi");
    for (pieces, setting) in [
        (vec![piece(401, &word)], "first_token_seconds"),
        (vec![piece(0, &word), piece(61, end)], "idle_seconds"),
    ] {
        let failure = read_timed(Chat, pieces).await.unwrap_err();
        assert!(
            matches!(&failure, Failure::Broken(cause) if cause.contains(setting)),
            "{failure:?}"
        );
    }
}

#[tokio::test]
async fn an_endless_reply_is_stopped() {
    let megabyte = "x".repeat(1 << 20);
    for piece in [sse(&[delta(json!({"content": megabyte}))]), format!("data: {megabyte}")] {
        let body = stream::repeat(Bytes::from(piece)).map(Ok).boxed();
        let mut reader = Reader::new(body, format::of(Chat).decoder(), PATIENCE);
        let failure = loop {
            if let Err(failure) = reader.next().await {
                break failure;
            }
        };
        assert!(
            matches!(&failure, Failure::Fatal(cause) if cause.contains("larger than")),
            "{failure:?}"
        );
    }
}
