//! For each format: any history makes a valid request, and a longer one only adds to it.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use qcr_core::message::{
    Content, Image, Message, ModelName, Part, PartKind, Reply, ToolCall, ToolResult,
};
use qcr_core::model::ToolSpec;
use qcr_core::model::{Request, SystemPrompt};
use qcr_core::settings::{ModelFacts, WireFormat};
use serde_json::{Value, json};

use super::{Encoder, Options, field, tag};

const FORMATS: [WireFormat; 4] =
    [WireFormat::Chat, WireFormat::Responses, WireFormat::Anthropic, WireFormat::Gemini];

fn name(model: &str) -> ModelName {
    ModelName { provider: "p".into(), model: model.into() }
}

fn text() -> impl Strategy<Value = String> {
    prop_oneof![Just(String::new()), Just(" \n".to_owned()), "[a-c\"\\\\\\[,\n\0é😀]{1,6}"]
}

fn content() -> impl Strategy<Value = Content> {
    let image = Image { media_type: "image/png".into(), base64: "AAAA".into() };
    (text(), prop::bool::weighted(0.2)).prop_map(move |(text, has_image)| Content {
        text,
        images: Vec::from_iter(has_image.then(|| image.clone())),
    })
}

/// What each format's decoder would have stored, holding `secret`.
fn payload(format: WireFormat, kind: &PartKind, secret: &str) -> Option<Value> {
    let payload = match (format, kind) {
        (WireFormat::Chat, PartKind::Reasoning(_)) => {
            json!({"field": "reasoning", "opaque": secret})
        }
        (WireFormat::Chat, PartKind::Call(_)) => json!({"google": {"thought_signature": secret}}),
        (WireFormat::Responses, PartKind::Reasoning(_)) => {
            json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": secret})
        }
        (WireFormat::Responses, PartKind::Call(_)) => {
            json!({"type": "function_call", "id": secret})
        }
        (WireFormat::Responses, PartKind::Text(text)) => json!({
            "type": "message", "role": "assistant", "id": secret, "content": [{"type": "output_text", "text": text}],
        }),
        (WireFormat::Anthropic, PartKind::Reasoning(_)) => json!({"signature": secret}),
        (WireFormat::Gemini, _) => json!(secret),
        _ => return None,
    };
    Some(json!({tag(format): payload}))
}

fn part_kind() -> impl Strategy<Value = PartKind> {
    let id = prop_oneof!["call_[a-z]{4}", "functions\\.Shell:[0-9]", "[a-z|]{70}"];
    let tool = prop_oneof!["Shell", "", "9 [a-z.]{80}"];
    let call = (id, tool, text()).prop_map(|(id, name, text)| ToolCall {
        id: id.into(),
        name,
        arguments: json!({"text": text}).to_string(),
    });
    prop_oneof![
        text().prop_map(PartKind::Text),
        text().prop_map(PartKind::Reasoning),
        call.prop_map(PartKind::Call)
    ]
}

/// A prompt, or a reply with its results. Any order of these is what cancels, crashes, compaction
/// and switches of model leave behind: replies without payloads, replies in a row, a reply first.
fn step() -> impl Strategy<Value = Vec<Message>> {
    let parts = prop::collection::vec((part_kind(), any::<bool>()), 0..5);
    let maker = (prop::sample::select(&["this", "other"][..]), prop::sample::select(&FORMATS[..]));
    let reply = (parts, maker, content(), any::<bool>()).prop_map(
        |(parts, (model, format), content, is_error)| {
            let secret = format!("SECRET-{model}-{}", tag(format));
            let parts = parts.into_iter().map(|(kind, signed)| Part {
                payload: payload(format, &kind, &secret).filter(|_| signed),
                kind,
            });
            let mut reply = Reply { parts: parts.collect(), by: name(model), ..Reply::default() };
            // As the loop does, since an id may not repeat.
            for (index, call) in reply.calls_mut().enumerate() {
                call.id = format!("{}{index}", call.id).into();
            }
            let results = reply.calls().map(|call| {
                Message::Tool(ToolResult {
                    call_id: call.id.clone(),
                    tool: "Inner".into(),
                    content: content.clone(),
                    is_error,
                })
            });
            [Message::Assistant(reply.clone())].into_iter().chain(results).collect()
        },
    );
    prop_oneof![1 => content().prop_map(|content| vec![Message::User(content)]), 2 => reply]
}

fn options() -> impl Strategy<Value = Options> {
    (prop::sample::select(&FORMATS[..]), any::<bool>(), any::<Option<bool>>()).prop_map(
        |(format, cache_marks, images)| Options {
            name: name("this"),
            format,
            cache_marks,
            facts: ModelFacts { images, ..ModelFacts::default() },
            ..Options::default()
        },
    )
}

fn encode(encoder: &mut Encoder, options: &Options, lineage: u64, messages: &[Message]) -> String {
    let system = SystemPrompt { base: "Base.".into(), project: "Project.".into() };
    let parameters = json!({"type": "object", "properties": {}});
    let tools = [ToolSpec { name: "Shell".into(), description: "Runs.".into(), parameters }];
    let request = Request {
        system: &system,
        tools: &tools,
        messages,
        lineage,
        cache_key: "s",
        by_user: true,
    };
    String::from_utf8(encoder.encode(options, &request).unwrap()).unwrap()
}

/// A request's history in no format, as an API would read it.
#[derive(Debug, PartialEq)]
enum Seen {
    /// The start of a message, and whether it is the model's.
    Turn(bool),
    Text(String),
    Call {
        id: String,
        name: String,
    },
    Result {
        id: String,
        name: Option<String>,
    },
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn see(format: WireFormat, items: &[Value]) -> Vec<Seen> {
    let call = |id: &str, name: &str| Seen::Call { id: id.into(), name: name.into() };
    let result = |id: &str| Seen::Result { id: id.into(), name: None };
    let mut seen = Vec::new();
    let mut last = None;
    for item in items.iter().filter(|item| item["role"] != "system") {
        let by_model = matches!(field(item, "role"), "assistant" | "model")
            || matches!(field(item, "type"), "reasoning" | "function_call");
        // Results, and the items of a Responses reply, share a turn with their neighbours.
        let joins = last.is_some_and(|last: &Value| {
            last["role"] == "tool" && !by_model
                || format == WireFormat::Responses && last["role"] != "user"
        });
        if !(joins
            && seen.iter().rfind(|seen| matches!(seen, Seen::Turn(_)))
                == Some(&Seen::Turn(by_model)))
        {
            seen.push(Seen::Turn(by_model));
        }
        last = Some(item);
        match field(item, "type") {
            "function_call" => seen.push(call(field(item, "call_id"), field(item, "name"))),
            "function_call_output" => seen.push(result(field(item, "call_id"))),
            _ if item["role"] == "tool" => seen.push(result(field(item, "tool_call_id"))),
            _ => seen.extend(item["content"].as_str().map(|text| Seen::Text(text.into()))),
        }
        for block in
            [&item["content"], &item["parts"], &item["tool_calls"]].into_iter().flat_map(list)
        {
            let (asked, answered) = (&block["functionCall"], &block["functionResponse"]);
            match field(block, "type") {
                "function" => {
                    seen.push(call(field(block, "id"), field(&block["function"], "name")))
                }
                "tool_use" => seen.push(call(field(block, "id"), field(block, "name"))),
                "tool_result" => seen.push(result(field(block, "tool_use_id"))),
                _ if asked.is_object() => seen.push(call(field(asked, "id"), field(asked, "name"))),
                _ if answered.is_object() => {
                    seen.push(Seen::Result {
                        id: field(answered, "id").into(),
                        name: Some(field(answered, "name").into()),
                    });
                }
                _ => seen.extend(block["text"].as_str().map(|text| Seen::Text(text.into()))),
            }
        }
    }
    seen
}

fn is_plain(text: &str, max: usize) -> bool {
    (1..=max).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn assert_common_rules(format: WireFormat, items: &[Value], messages: &[Message]) {
    let seen = see(format, items);
    let turns: Vec<_> = seen.split(|seen| matches!(seen, Seen::Turn(_))).skip(1).collect();
    let sides: Vec<_> = seen
        .iter()
        .filter_map(|seen| if let Seen::Turn(side) = seen { Some(*side) } else { None })
        .collect();
    assert!(
        sides.iter().enumerate().all(|(at, by_model)| *by_model == (at % 2 == 1)),
        "turns alternate"
    );
    assert_eq!(sides.last(), Some(&false), "the user speaks last");
    assert!(turns.iter().all(|turn| !turn.is_empty()), "no turn is empty");
    let mut answered = 0;
    for pair in turns[1..].chunks(2) {
        let mut answers = pair[1].iter();
        for call in pair[0] {
            let Seen::Call { id, name } = call else { continue };
            assert!(
                is_plain(name, 64) && (format == WireFormat::Chat || is_plain(id, 40)),
                "{call:?}"
            );
            let name = (format == WireFormat::Gemini).then(|| name.clone());
            assert_eq!(answers.next(), Some(&Seen::Result { id: id.clone(), name }));
            answered += 1;
        }
        assert!(answers.all(|seen| matches!(seen, Seen::Text(text) if !text.trim().is_empty())));
    }
    assert_eq!(
        answered,
        messages.iter().filter(|message| matches!(message, Message::Tool(_))).count()
    );
}

fn assert_format_rules(format: WireFormat, items: &[Value]) {
    for (at, item) in items.iter().enumerate() {
        match format {
            WireFormat::Chat => {
                assert_eq!(item["role"] == "system", at == 0);
                assert!(!item["content"].is_null() || !list(&item["tool_calls"]).is_empty());
                assert!(
                    item["role"] == "user" || !item["content"].to_string().contains("image_url")
                );
            }
            WireFormat::Responses => {
                let is_input =
                    |item: &Value| item["role"] == "user" || item["type"] == "function_call_output";
                let mut same_reply = items[..at].iter().rev().take_while(|item| !is_input(item));
                if item["type"] == "reasoning" {
                    assert!(!is_input(&items[at + 1]), "reasoning is followed by its item");
                } else if item.get("id").is_some() {
                    assert!(
                        same_reply.any(|item| item["type"] == "reasoning"),
                        "an id needs its reasoning"
                    );
                }
            }
            WireFormat::Anthropic => {
                let blocks = list(&item["content"]);
                assert_ne!(blocks.last().unwrap()["type"], "thinking");
                for block in blocks {
                    assert!(block["type"] != "text" || !field(block, "text").trim().is_empty());
                    assert!(block["type"] != "thinking" || !field(block, "signature").is_empty());
                    assert!(block["type"] != "tool_use" || block["input"].is_object());
                    assert!(block["is_error"] != true || block["content"].is_string());
                }
            }
            WireFormat::Gemini => {
                let first_call =
                    list(&item["parts"]).iter().find(|part| part["functionCall"].is_object());
                assert!(first_call.is_none_or(|call| call["thoughtSignature"].is_string()));
            }
        }
    }
}

/// Every key and value in order, without cache marks and whether text is a string or a list.
fn tokens(value: &Value, out: &mut String) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| tokens(item, out)),
        Value::Object(fields) if value["type"] == "text" => tokens(&fields["text"], out),
        Value::Object(fields) => {
            let is_body = |name: &str| name == "content" || name == "parts";
            let (body, head): (Vec<_>, Vec<_>) = fields
                .iter()
                .filter(|field| field.0 != "cache_control")
                .partition(|field| is_body(field.0));
            for (name, value) in head.into_iter().chain(body) {
                out.push_str(name);
                tokens(value, out);
            }
        }
        Value::String(text) => out.push_str(&text.replace('\n', "")),
        other => out.push_str(&other.to_string()),
    }
}

/// A request's history, and the rest of it.
fn split(options: &Options, body: &str) -> (Vec<Value>, Value) {
    let mut body: Value = serde_json::from_str(body).unwrap();
    (list(&body[super::of(options.format).list_name()].take()).to_vec(), body)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(20_270_102),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_history_makes_a_valid_request(options in options(), steps in prop::collection::vec(step(), 0..8)) {
        let messages = steps.concat();
        let body = encode(&mut Encoder::default(), &options, 1, &messages);
        let (items, _) = split(&options, &body);
        assert_common_rules(options.format, &items, &messages);
        assert_format_rules(options.format, &items);
        assert!(body.matches("cache_control").count() <= 4);
        assert!(options.facts.images != Some(false) || !body.contains("AAAA"));
        let own = format!("SECRET-this-{}", tag(options.format));
        assert_eq!(body.matches("SECRET").count(), body.matches(&own).count(), "a foreign payload was sent");
    }

    #[test]
    fn each_request_begins_with_the_one_before(options in options(), steps in prop::collection::vec(step(), 1..8)) {
        let mut encoder = Encoder::default();
        let mut before: Option<(Vec<Value>, Value)> = None;
        for count in 1..=steps.len() {
            let messages = steps[..count].concat();
            let body = encode(&mut encoder, &options, 1, &messages);
            assert_eq!(body, encode(&mut Encoder::default(), &options, 1, &messages), "the kept encoding is stale");
            // The loop asks for a reply only after a prompt or a result.
            if matches!(messages.last(), Some(Message::Assistant(_))) {
                continue;
            }
            let (items, head) = split(&options, &body);
            if let Some((old_items, old_head)) = &before {
                assert_eq!(&head, old_head);
                let is_input = |item: &Value| matches!(field(item, "role"), "user" | "tool") || item["type"] == "function_call_output";
                let settled = old_items.iter().rposition(|item| !is_input(item)).map_or(0, |last| last + 1);
                assert_eq!(items[..settled], old_items[..settled]);
                // The newest input loses its cache mark, and may gain a prompt.
                let (mut old, mut new) = (String::new(), String::new());
                tokens(&old_items[settled..].into(), &mut old);
                tokens(&items[settled..].into(), &mut new);
                assert!(new.starts_with(&old), "{new:?} does not begin with {old:?}");
            }
            before = Some((items, head));
        }
    }

    #[test]
    fn a_compaction_or_a_switch_starts_afresh(
        first in options(),
        second in options(),
        old in prop::collection::vec(step(), 0..4),
        new in prop::collection::vec(step(), 0..4),
    ) {
        let mut encoder = Encoder::default();
        encode(&mut encoder, &first, 1, &old.concat());
        for (options, lineage, messages) in [(&second, 1, old.concat()), (&second, 2, new.concat())] {
            let fresh = encode(&mut Encoder::default(), options, lineage, &messages);
            assert_eq!(encode(&mut encoder, options, lineage, &messages), fresh);
        }
    }
}
