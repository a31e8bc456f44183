//! A session's log as AG-UI's messages.

use std::collections::{HashMap, HashSet};

use qcr_core::event::{CallResult, CallStatus, Entry, Event, Input, InputKind, Outcome};
use qcr_core::id::CallId;
use qcr_core::message::Reply;
use qcr_core::tool::Stamp;
use qcr_core::toolbox::inner_call;
use serde_json::{Value, json};

/// The kind of activity that holds qcr's own words.
pub const NOTICE: &str = "qcr.notice";
/// Clients refuse an event of over 10 MB.
const MAX_SNAPSHOT_BYTES: usize = 8 << 20;
const MAX_TEXT_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct Transcript {
    /// Each with its cursor.
    items: Vec<(u64, Item)>,
    /// The text of every input, by id.
    inputs: HashMap<String, Stamp>,
    questions: HashSet<String>,
    open_calls: HashSet<CallId>,
    last_reply: u64,
    pub cursor: u64,
}

enum Item {
    Message(Value),
    Rewind { to: u64 },
}

impl Transcript {
    /// Returns the messages that the entry adds.
    pub fn apply(&mut self, Entry { cursor, event, .. }: &Entry) -> Vec<Value> {
        self.cursor = *cursor;
        let note = |text: &str| vec![notice(*cursor, text)];
        let messages = match event {
            Event::InputQueued(input) => {
                self.inputs.insert(input.id.to_string(), Stamp::of(shown(input).as_bytes()));
                Vec::new()
            }
            Event::InputDelivered { input, .. } => match input.kind {
                InputKind::Report => note(&input.text),
                InputKind::Compact => Vec::new(),
                _ => vec![user(input)],
            },
            Event::Replied { attempt, reply, .. } => {
                // The attempts of an imported log need not differ.
                let number = if *attempt > self.last_reply { *attempt } else { *cursor };
                self.last_reply = *cursor;
                self.open_calls.extend(reply.calls().map(|call| call.id.clone()));
                replied(number, reply)
            }
            Event::CallStarted { call_id, tool, subject, .. } => self.open(call_id, tool, subject),
            Event::CallFinished(result) => {
                let mut messages = self.open(&result.call_id, &result.tool, &result.subject);
                self.open_calls.remove(&result.call_id);
                messages.push(finished(*cursor, result));
                messages
            }
            Event::Asked(question) => {
                self.questions.insert(question.id.to_string());
                Vec::new()
            }
            Event::Rewound(rewind) => {
                self.items.push((*cursor, Item::Rewind { to: rewind.to }));
                Vec::new()
            }
            Event::Notice(text) => note(text),
            Event::Retracted { reason, retry_in_ms: Some(_), .. } => {
                note(&format!("trying again: {reason}"))
            }
            Event::Compacted(_) => note("the earlier conversation was summarised for the model"),
            Event::TurnEnded(end) if end.outcome == Outcome::Cancelled => note("cancelled"),
            Event::TurnEnded(end) if end.outcome != Outcome::Done => note(&end.reason),
            _ => Vec::new(),
        };
        self.items.extend(messages.iter().map(|it| (*cursor, Item::Message(clipped(it)))));
        messages
    }

    /// `None` if no input has this id, or else whether that input has this text.
    pub fn has_had(&self, id: &str, text: &str) -> Option<bool> {
        // One that is only images is known by its context.
        let is = |stamp: &Stamp| text.is_empty() || *stamp == Stamp::of(clip(text).as_bytes());
        self.inputs.get(id).map(is)
    }

    pub fn has_asked(&self, id: &str) -> bool {
        self.questions.contains(id)
    }

    pub fn is_open(&self, call: &CallId) -> bool {
        self.open_calls.contains(call)
    }

    pub fn was_rewound(&self) -> bool {
        self.items.iter().any(|(_, item)| matches!(item, Item::Rewind { .. }))
    }

    /// As many of the latest as fit in one event, without those that were rewound.
    pub fn messages(&self) -> Vec<Value> {
        let (mut messages, mut bytes, mut last) = (Vec::new(), 0, u64::MAX);
        for (cursor, item) in self.items.iter().rev() {
            match item {
                _ if *cursor > last => {}
                Item::Rewind { to } => last = *to,
                Item::Message(message) => {
                    bytes += message.to_string().len();
                    if bytes > MAX_SNAPSHOT_BYTES {
                        while messages.pop_if(|it: &mut Value| it["role"] == "tool").is_some() {}
                        messages.push(notice(0, "earlier messages are in `qcr session show`"));
                        break;
                    }
                    messages.push(message.clone());
                }
            }
        }
        messages.reverse();
        messages
    }

    /// A call that no model made, such as the user's own command, needs a message to belong to.
    fn open(&mut self, id: &CallId, tool: &str, subject: &str) -> Vec<Value> {
        let message = || {
            let call = call(id, tool, &json!({ "subject": subject }).to_string());
            json!({ "id": format!("call-{}", self.cursor), "role": "assistant", "toolCalls": [call] })
        };
        Vec::from_iter(self.open_calls.insert(id.clone()).then(message))
    }
}

pub fn reply_id(attempt: u64) -> String {
    format!("reply-{attempt}")
}

pub fn reasoning_id(attempt: u64) -> String {
    format!("reasoning-{attempt}")
}

pub fn user(input: &Input) -> Value {
    json!({ "id": input.id, "role": "user", "content": shown(input) })
}

/// Text of any length, made fit to be part of one event.
pub fn clip(text: &str) -> String {
    // Text that was clipped once stays as it is.
    const MORE: &str = "\n[the rest is left out]";
    if text.len() <= MAX_TEXT_BYTES {
        return text.into();
    }
    [&text[..text.floor_char_boundary(MAX_TEXT_BYTES - MORE.len())], MORE].concat()
}

fn clipped(value: &Value) -> Value {
    match value {
        Value::String(text) => clip(text).into(),
        Value::Array(items) => items.iter().map(clipped).collect(),
        Value::Object(fields) => fields.iter().map(|(key, it)| (key, clipped(it))).collect(),
        other => other.clone(),
    }
}

fn shown(input: &Input) -> String {
    match input.kind {
        InputKind::Command => clip(&format!("!{}", input.text)),
        _ if input.text.is_empty() => clip(&input.data),
        _ => clip(&input.text),
    }
}

fn replied(number: u64, reply: &Reply) -> Vec<Value> {
    let (text, reasoning) = (reply.text(), reply.reasoning());
    let calls = reply.calls().cloned().map(inner_call);
    let calls: Vec<_> = calls.map(|it| call(&it.id, &it.name, &it.arguments)).collect();
    let mut messages = Vec::new();
    if !reasoning.is_empty() {
        messages
            .push(json!({ "id": reasoning_id(number), "role": "reasoning", "content": reasoning }));
    }
    let mut said = json!({ "id": reply_id(number), "role": "assistant", "content": text });
    if !text.is_empty() || !calls.is_empty() {
        if !calls.is_empty() {
            said["toolCalls"] = calls.into();
        }
        messages.push(said);
    }
    messages
}

fn call(id: &CallId, name: &str, arguments: &str) -> Value {
    let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
    json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } })
}

fn finished(cursor: u64, result: &CallResult) -> Value {
    let CallResult { call_id, subject, status, output, .. } = result;
    let mut message = json!({
        "id": format!("result-{cursor}"), "role": "tool", "toolCallId": call_id,
        "content": clip(&output.content.text),
        "metadata": { "status": status, "subject": clip(subject), "diff": clip(&output.diff) },
    });
    if *status != CallStatus::Ok {
        message["error"] = json!(status);
    }
    message
}

/// qcr's own words to the user.
fn notice(cursor: u64, text: &str) -> Value {
    json!({
        "id": format!("notice-{cursor}"), "role": "activity",
        "activityType": NOTICE, "content": { "text": clip(text) },
    })
}
