//! Reading `messages` that another program wrote, with text or blocks as their content.

use qcr_core::event::{Attachment, CallResult, CallStatus, Event, Input, InputKind};
use qcr_core::message::{Content, Image, ModelName, PartKind, Reply, ToolCall};
use qcr_core::tool::Output;
use serde_json::Value;

use super::RecordError;

/// The events that the messages stand for, not yet checked, and how many parts were left out.
pub fn events(messages: &[Value], by: &ModelName) -> Result<(Vec<Event>, usize), RecordError> {
    let mut reader = Reader { events: Vec::new(), left_out: 0 };
    for (message, number) in messages.iter().zip(1..) {
        match text_of(message, &["role", "type"]).to_ascii_lowercase().as_str() {
            "user" | "human" => reader.user(message),
            "assistant" | "model" => reader.assistant(message, by),
            "tool" | "tool_result" => reader.result(message),
            "system" | "developer" => reader.left_out += 1,
            _ => {
                let problem = format!("message {number} has no role of user, assistant or tool");
                return Err(RecordError::NotASession(problem));
            }
        }
    }
    Ok((reader.events, reader.left_out))
}

struct Reader {
    events: Vec<Event>,
    left_out: usize,
}

impl Reader {
    fn user(&mut self, message: &Value) {
        let (results, said): (Vec<_>, Vec<_>) =
            blocks(message).iter().partition(|block| block["type"] == "tool_result");
        results.into_iter().for_each(|result| self.result(result));
        let Content { text, images } = self.content(said);
        if text.is_empty() && images.is_empty() {
            return;
        }
        let attach = |image| {
            let content = Content { text: String::new(), images: vec![image] };
            Attachment { path: "image".into(), output: Output { content, ..Output::default() } }
        };
        let input = Input::new(InputKind::Prompt, text);
        self.events.extend([
            Event::TurnStarted { input_id: input.id.clone(), kind: input.kind, max_turns: None },
            Event::InputDelivered { input, attachments: images.into_iter().map(attach).collect() },
        ]);
    }

    fn assistant(&mut self, message: &Value, by: &ModelName) {
        let reasoning = text_of(message, &["reasoning", "reasoning_content", "thinking"]);
        let mut parts =
            Vec::from_iter((!reasoning.is_empty()).then(|| PartKind::Reasoning(reasoning.into())));
        for block in blocks(message) {
            parts.push(match block["type"].as_str() {
                Some("tool_use" | "tool_call") => call(block),
                Some("thinking" | "reasoning") => {
                    PartKind::Reasoning(text_of(block, &["thinking", "text"]).into())
                }
                _ => PartKind::Text(self.content([block]).text),
            });
        }
        parts.extend(message["tool_calls"].as_array().into_iter().flatten().map(call));
        let parts = parts.into_iter().map(Into::into).collect();
        let reply = Reply { parts, by: by.clone(), ..Reply::default() };
        self.events.push(Event::Replied { attempt: 0, reply, took_ms: 0 });
    }

    fn result(&mut self, message: &Value) {
        let content = self.content(blocks(message));
        self.events.push(Event::CallFinished(CallResult {
            call_id: text_of(message, &["tool_call_id", "tool_use_id", "call_id"]).into(),
            tool: text_of(message, &["name", "tool_name"]).into(),
            subject: String::new(),
            status: if message["is_error"] == true { CallStatus::Failed } else { CallStatus::Ok },
            output: Output { content, ..Output::default() },
        }));
    }

    fn content<'a>(&mut self, blocks: impl IntoIterator<Item = &'a Value>) -> Content {
        let (mut texts, mut images) = (Vec::new(), Vec::new());
        for block in blocks {
            match (block.as_str().or(block["text"].as_str()), image(block)) {
                (Some(text), _) => texts.push(text),
                (None, Some(image)) => images.push(image),
                (None, None) => self.left_out += 1,
            }
        }
        Content { text: texts.join("\n"), images }
    }
}

fn blocks(message: &Value) -> &[Value] {
    match message.get("content").unwrap_or(&message["text"]) {
        Value::Array(blocks) => blocks,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// The first of these fields that holds text.
fn text_of<'a>(object: &'a Value, names: &[&str]) -> &'a str {
    names.iter().find_map(|name| object[name].as_str()).unwrap_or_default()
}

fn call(call: &Value) -> PartKind {
    let function = call.get("function").unwrap_or(call);
    let arguments = match function.get("arguments").unwrap_or(&function["input"]) {
        Value::String(json) => json.clone(),
        other => other.to_string(),
    };
    let (id, name) = (text_of(call, &["id"]).into(), text_of(function, &["name"]).into());
    PartKind::Call(ToolCall { id, name, arguments })
}

/// Only an image that the file holds. One at a URL is never fetched.
fn image(block: &Value) -> Option<Image> {
    let source = block.get("source").unwrap_or(block);
    let (media_type, base64) = match block["image_url"]["url"].as_str() {
        Some(url) => url.strip_prefix("data:")?.split_once(";base64,")?,
        None => (source["media_type"].as_str()?, source["data"].as_str()?),
    };
    Some(Image { media_type: media_type.into(), base64: base64.into() })
}
