//! The model's view of the log. Between compactions it only grows.

use std::collections::HashMap;

use serde::de::IgnoredAny;

use crate::event::{Attachment, CallResult, CallStatus, Compaction, Input, InputKind, Situation};
use crate::gate::Mode;
use crate::id::CallId;
use crate::message::{Content, Message, PartKind, Reply, ToolResult};
use crate::model::SystemPrompt;

/// Code and JSON run to about this many bytes a token. Guessing high makes compaction early, not late.
pub const BYTES_PER_TOKEN: u64 = 3;
const IMAGE_TOKENS: u64 = 1_500;

const PLAN_NOTE: &str = "Plan only. Look around without changing anything, then answer with a \
    concrete plan. The user will be asked to approve it.";

#[derive(Debug, Default)]
pub struct History {
    pub system: SystemPrompt,
    pub messages: Vec<Message>,
    /// Changes whenever the next request will not extend the last one.
    pub lineage: u64,
    /// The user's latest words, which outlive a compaction, and the index of their message.
    pub latest_request: (usize, String),
    /// What the model was last told of the changing facts.
    told: String,
    /// The provider's own count of tokens, and how many messages it covers.
    counted: (u64, usize),
}

impl History {
    /// The likely size of the messages in the next request, in tokens.
    pub fn tokens(&self) -> u64 {
        let (counted, covered) = self.counted;
        counted.saturating_add(self.messages.iter().skip(covered).map(estimate_tokens).sum())
    }

    pub(super) fn brief(&mut self, system: SystemPrompt) {
        self.system = system;
        self.lineage += 1;
    }

    pub(super) fn deliver(&mut self, input: &Input, attachments: Vec<Attachment>, now: &Situation) {
        let mut content = Content::default();
        let facts = describe(now);
        if facts != self.told {
            content.text = format!("{}\n", note(&facts));
            self.told = facts;
        }
        if input.kind == InputKind::Plan {
            content.text += &format!("{}\n", note(PLAN_NOTE));
        }
        if input.kind == InputKind::Report {
            content.text += &note(&input.text);
            // It comes from a command, so it stays outside qcr's own words.
            content.text += &format!("\n{}", input.data);
        } else {
            self.latest_request = (self.messages.len(), input.with_data(input.words()));
            content.text += &self.latest_request.1;
        }
        for Attachment { path, output } in attachments {
            content.text += &format!("\n\n<file path={path:?}>\n{}\n</file>", output.content.text);
            content.images.extend(output.content.images);
        }
        self.messages.push(Message::User(content));
    }

    pub(super) fn note(&mut self, text: &str) {
        self.messages.push(Message::User(note(text).into()));
    }

    pub(super) fn reply(&mut self, mut reply: Reply) {
        for call in reply.calls_mut() {
            // Some servers refuse a history with broken arguments. The call's result tells of them.
            if serde_json::from_str::<HashMap<String, IgnoredAny>>(&call.arguments).is_err() {
                call.arguments = "{}".into();
            }
        }
        let tokens = reply.usage.input.saturating_add(reply.usage.output);
        let has_count = reply.usage.input > 0;
        if reply.calls().next().is_some() || !reply.text().trim().is_empty() {
            self.messages.push(Message::Assistant(reply));
        }
        if has_count {
            self.counted = (tokens, self.messages.len());
        }
    }

    /// `tool` is the name as the model wrote it, which some formats match results by.
    pub(super) fn result(&mut self, tool: String, result: CallResult) {
        self.messages.push(Message::Tool(ToolResult {
            call_id: result.call_id,
            tool,
            content: result.output.content,
            is_error: result.status != CallStatus::Ok,
        }));
    }

    /// Only a result that no reply follows, so the next request still extends the last.
    pub(super) fn replace_result(&mut self, id: &CallId, text: String) {
        for message in self.messages.iter_mut().rev() {
            match message {
                Message::Tool(result) if result.call_id == *id => {
                    return result.content.text = text;
                }
                Message::Assistant(_) => return,
                _ => {}
            }
        }
    }

    pub(super) fn compact(&mut self, compaction: Compaction) {
        let older = self.messages.len().saturating_sub(compaction.kept);
        self.messages.splice(..older, [Message::User(compaction.message.into())]);
        self.latest_request.0 = self.latest_request.0.checked_sub(older).map_or(0, |at| at + 1);
        self.restart();
    }

    pub(super) fn rewind(
        &mut self,
        kept: usize,
        restored: Vec<Message>,
        latest_request: (usize, String),
    ) {
        self.messages.truncate(kept);
        self.messages.extend(restored);
        self.latest_request = latest_request;
        self.restart();
    }

    fn restart(&mut self) {
        // Signed reasoning is bound to the messages that came before it, which may have changed.
        for message in &mut self.messages {
            if let Message::Assistant(reply) = message {
                reply.parts.retain(|part| !matches!(part.kind, PartKind::Reasoning(_)));
                reply.parts.iter_mut().for_each(|part| part.payload = None);
            }
        }
        self.lineage += 1;
        self.told.clear();
        self.counted = (0, 0);
    }
}

pub fn estimate_tokens(message: &Message) -> u64 {
    let (bytes, images) = match message {
        Message::User(content) | Message::Tool(ToolResult { content, .. }) => {
            (content.text.len(), content.images.len())
        }
        Message::Assistant(reply) => {
            let bytes = reply.parts.iter().map(|part| match &part.kind {
                PartKind::Text(text) | PartKind::Reasoning(text) => text.len(),
                PartKind::Call(call) => call.name.len() + call.arguments.len(),
            });
            (bytes.sum(), 0)
        }
    };
    4 + bytes as u64 / BYTES_PER_TOKEN + images as u64 * IMAGE_TOKENS
}

fn note(text: &str) -> String {
    format!("<qcr>{text}</qcr>")
}

fn describe(situation: &Situation) -> String {
    let mut facts = format!("Today is {}.", situation.date);
    if let Some(branch) = &situation.branch {
        facts += &format!(" Git branch: {branch}.");
    }
    if situation.mode == Mode::ReadOnly {
        facts += " Read-only mode: changes and commands are refused.";
    }
    facts
}
