//! What is new in a session, as events. Clients are strict: all that starts must end, once.

use std::collections::HashSet;

use qcr_core::event::{Entry, Event, Input};
use serde_json::{Value, json};

use super::input::Message;
use super::transcript::{Transcript, reasoning_id, reply_id, user};
use crate::sessions::{Delta, DeltaKind};

const MAX_DELTA_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Translator {
    pub transcript: Transcript,
    /// Made and not yet sent.
    pub events: Vec<Value>,
    /// The client's prompts that wait their turn. It shows them already.
    waiting: Vec<Value>,
    /// The ids of the user's messages that the client has.
    shown: HashSet<String>,
    /// What has been sent of the reply that is being streamed.
    texts: Vec<Text>,
    steps: u32,
    /// The attempt that the open step is for.
    step: Option<u64>,
}

struct Text {
    id: String,
    role: &'static str,
    sent: usize,
    is_open: bool,
}

impl Translator {
    /// Gives the client the conversation so far, if it lacks some of it or wants it anyway.
    pub fn begin(&mut self, theirs: &[Message], prompts: &[Input], wants_snapshot: bool) {
        self.waiting = prompts.iter().map(user).collect();
        self.shown = theirs.iter().map(|message| message.id.clone()).collect();
        let ours = self.transcript.messages();
        // A dropped connection leaves the client with the start of a message.
        let length = |content: &Value| content.as_str().map_or(0, str::len);
        let whole: HashSet<_> = theirs.iter().map(|it| (&*it.id, length(&it.content))).collect();
        let lacks = |message: &Value| match (text(&message["role"]), text(&message["id"])) {
            ("assistant", id) => !whole.contains(&(id, length(&message["content"]))),
            ("user" | "tool", id) => !self.shown.contains(id),
            _ => false,
        };
        if wants_snapshot || self.transcript.was_rewound() || ours.iter().any(lacks) {
            let reasoning = theirs.iter().filter(|message| message.role == "reasoning");
            self.snapshot(reasoning.map(|message| message.id.clone()).collect());
        }
        self.shown.extend(prompts.iter().map(|prompt| prompt.id.to_string()));
    }

    pub fn entry(&mut self, entry: &Entry) {
        if let Event::Replied { attempt, .. } = entry.event {
            self.enter_step(attempt);
        }
        let messages = self.transcript.apply(entry);
        match entry.event {
            // No event takes text back, but a snapshot leaves it out.
            Event::Retracted { .. } if !self.texts.is_empty() => {
                self.close_texts();
                let taken_back = self.texts.drain(..).filter(|text| text.role == "reasoning");
                let taken_back = taken_back.map(|text| text.id).collect();
                self.snapshot(taken_back);
            }
            Event::Rewound(_) => self.snapshot(Vec::new()),
            Event::Replied { .. } | Event::TurnEnded(_) => {
                messages.iter().for_each(|message| self.message(message));
                self.close_texts();
                self.texts.clear();
            }
            _ => messages.iter().for_each(|message| self.message(message)),
        }
    }

    pub fn delta(&mut self, Delta { kind, text, .. }: Delta) {
        match kind {
            DeltaKind::Text { attempt } => {
                self.enter_step(attempt);
                self.say(&reply_id(attempt), "assistant", &text);
            }
            DeltaKind::Reasoning { attempt } => {
                self.enter_step(attempt);
                self.say(&reasoning_id(attempt), "reasoning", &text);
            }
            DeltaKind::Output(call) => {
                let value = json!({ "toolCallId": call, "delta": text });
                self.events.push(json!({ "type": "CUSTOM", "name": "qcr.output", "value": value }));
            }
        }
    }

    /// Ends all that is open.
    pub fn close(&mut self) {
        self.close_texts();
        if self.step.take().is_some() {
            self.push_step("STEP_FINISHED");
        }
    }

    /// A client keeps reasoning that a snapshot leaves out, so what is `stale` of it is emptied.
    fn snapshot(&mut self, stale: Vec<String>) {
        let mut messages = self.transcript.messages();
        messages.extend(self.waiting.iter().cloned());
        self.shown = messages.iter().map(|message| text(&message["id"]).into()).collect();
        let stale = stale.into_iter().filter(|id| !self.shown.contains(id));
        messages.extend(stale.map(|id| json!({ "id": id, "role": "reasoning", "content": "" })));
        self.events.push(json!({ "type": "MESSAGES_SNAPSHOT", "messages": messages }));
    }

    fn message(&mut self, message: &Value) {
        let (id, content) = (text(&message["id"]), &message["content"]);
        match text(&message["role"]) {
            "user" => {
                self.waiting.retain(|waiting| waiting["id"] != id);
                if !self.shown.contains(id) {
                    self.say_rest(id, "user", text(content));
                    self.close_texts();
                    self.texts.clear();
                }
            }
            "reasoning" => self.say_rest(id, "reasoning", text(content)),
            "assistant" => {
                self.say_rest(id, "assistant", text(content));
                self.close_texts();
                let calls = message["toolCalls"].as_array().into_iter().flatten();
                calls.for_each(|call| self.call(call, id));
            }
            "tool" => self.events.push(json!({
                "type": "TOOL_CALL_RESULT", "messageId": id, "role": "tool", "content": content,
                "toolCallId": message["toolCallId"], "metadata": message["metadata"],
            })),
            _ => self.events.push(json!({
                "type": "ACTIVITY_SNAPSHOT", "messageId": id, "content": content,
                "activityType": message["activityType"],
            })),
        }
    }

    fn call(&mut self, call: &Value, parent: &str) {
        let (id, function) = (&call["id"], &call["function"]);
        self.events.push(json!({
            "type": "TOOL_CALL_START", "toolCallId": id,
            "toolCallName": function["name"], "parentMessageId": parent,
        }));
        let arguments =
            |delta| json!({ "type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": delta });
        self.events.extend(pieces(text(&function["arguments"])).map(arguments));
        self.events.push(json!({ "type": "TOOL_CALL_END", "toolCallId": id }));
    }

    fn say_rest(&mut self, id: &str, role: &'static str, whole: &str) {
        let sent = self.texts.iter().find(|text| text.id == id).map_or(0, |text| text.sent);
        pieces(whole.get(sent..).unwrap_or_default()).for_each(|piece| self.say(id, role, piece));
    }

    fn say(&mut self, id: &str, role: &'static str, delta: &str) {
        let index = self.texts.iter().position(|text| text.id == id).unwrap_or_else(|| {
            self.texts.push(Text { id: id.into(), role, sent: 0, is_open: false });
            self.texts.len() - 1
        });
        if !self.texts[index].is_open {
            self.close_texts();
            if role == "reasoning" {
                self.events.push(json!({ "type": "REASONING_START", "messageId": id }));
            }
            self.events.push(json!({ "type": kind(role, "START"), "messageId": id, "role": role }));
        }
        self.events.push(json!({ "type": kind(role, "CONTENT"), "messageId": id, "delta": delta }));
        let text = &mut self.texts[index];
        (text.sent, text.is_open) = (text.sent + delta.len(), true);
    }

    fn close_texts(&mut self) {
        for Text { id, role, is_open, .. } in self.texts.iter_mut().filter(|text| text.is_open) {
            *is_open = false;
            self.events.push(json!({ "type": kind(role, "END"), "messageId": id }));
            if *role == "reasoning" {
                self.events.push(json!({ "type": "REASONING_END", "messageId": id }));
            }
        }
    }

    /// A step is one request to the model, with the calls of its reply.
    fn enter_step(&mut self, attempt: u64) {
        if self.step != Some(attempt) {
            self.close();
            (self.step, self.steps) = (Some(attempt), self.steps + 1);
            self.push_step("STEP_STARTED");
        }
    }

    fn push_step(&mut self, kind: &str) {
        self.events.push(json!({ "type": kind, "stepName": format!("step-{}", self.steps) }));
    }
}

fn kind(role: &str, part: &str) -> String {
    format!("{}_MESSAGE_{part}", if role == "reasoning" { "REASONING" } else { "TEXT" })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, rest) = rest.split_at(rest.floor_char_boundary(MAX_DELTA_BYTES));
        (!piece.is_empty()).then_some(piece)
    })
}
