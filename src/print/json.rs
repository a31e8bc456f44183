//! The `json` and `stream-json` formats, in the shapes that scripts for Claude Code expect.

use std::io;

use qcr_client::new_id;
use qcr_client::show::{mode_name, unseen};
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{Delta, DeltaKind, Event, Outcome, Replied, Session, ToolCall, TurnEnded};
use serde_json::{Value, json};

use crate::exit::Error;
use crate::messages::{arguments, block, message, stop_reason, usage};
use crate::output;

pub fn init(session: &Session, tools: &[String]) -> Value {
    json!({
        "type": "system",
        "subtype": "init",
        "session_id": session.id,
        "cwd": session.directory,
        "model": session.model,
        "tools": tools,
        "mcp_servers": [],
        "permissionMode": mode_name(session.approval_mode()),
    })
}

pub fn result(
    session_id: &str,
    answer: Option<&Replied>,
    end: Option<&TurnEnded>,
    error: Option<&Error>,
) -> Value {
    let unended = TurnEnded::default();
    let end = end.unwrap_or(&unended);
    let denial = |call: &ToolCall| json!({"tool_name": call.name, "tool_use_id": call.id, "tool_input": arguments(call)});
    let mut result = json!({
        "type": "result",
        "subtype": "success",
        "is_error": false,
        "session_id": Some(session_id).filter(|id| !id.is_empty()),
        "num_turns": end.steps,
        "duration_ms": end.duration_ms,
        "duration_api_ms": end.model_ms,
        "stop_reason": answer.map(stop_reason),
        "total_cost_usd": end.usage.and_then(|usage| usage.cost_usd),
        "usage": usage(&end.usage.unwrap_or_default()),
        "permission_denials": end.denied_calls.iter().map(denial).collect::<Value>(),
        "uuid": new_id(),
    });
    // A turn that did without a denied call still has an answer; `permission_denials` tells of it.
    match error.filter(|_| end.outcome() != Outcome::Unattended) {
        None => result["result"] = json!(answer.map_or("", |reply| &reply.text)),
        Some(error) => {
            let max_turns = end.outcome() == Outcome::MaxTurns;
            result["subtype"] =
                json!(if max_turns { "error_max_turns" } else { "error_during_execution" });
            result["is_error"] = json!(true);
            result["errors"] = json!([error.to_string()]);
        }
    }
    result
}

/// Prints the lines of `stream-json` between the first and the last.
pub struct Printer {
    session_id: String,
    /// Whether text is also printed as it streams.
    partial: bool,
    open: Option<OpenMessage>,
}

/// The reply whose partial events are being printed.
struct OpenMessage {
    attempt: u64,
    /// The bytes printed so far, of reasoning and of text.
    shown: [usize; 2],
    /// The open content block's index and kind.
    block: Option<(usize, &'static str)>,
}

impl Printer {
    pub fn new(session_id: &str, partial: bool) -> Self {
        Self { session_id: session_id.into(), partial, open: None }
    }

    pub fn event(&mut self, event: &Event) -> io::Result<()> {
        match &event.kind {
            Some(Kind::Replied(reply)) if self.partial => {
                // Deltas are merged for speed, so the last of the text may come only with the reply.
                self.stream(reply.attempt, DeltaKind::Reasoning, 0, &reply.reasoning)?;
                self.stream(reply.attempt, DeltaKind::Text, 0, &reply.text)?;
                self.close()?;
            }
            Some(Kind::Retracted(_) | Kind::TurnEnded(_)) => self.close()?,
            // The script knows what it sent.
            Some(Kind::InputDelivered(_)) => return Ok(()),
            _ => {}
        }
        match message(event) {
            Some(message) => self.print(message["role"].clone(), "message", message),
            None => Ok(()),
        }
    }

    pub fn delta(&mut self, delta: &Delta) -> io::Result<()> {
        self.stream(delta.attempt, delta.kind(), delta.offset, &delta.text)
    }

    fn stream(&mut self, attempt: u64, kind: DeltaKind, offset: u64, text: &str) -> io::Result<()> {
        let (slot, kind) = match kind {
            DeltaKind::Reasoning => (0, "thinking"),
            DeltaKind::Text => (1, "text"),
            DeltaKind::Output | DeltaKind::Unspecified => return Ok(()),
        };
        if self.open.as_ref().is_none_or(|open| open.attempt != attempt) {
            self.close()?;
            let message = json!({"id": format!("msg_{attempt}"), "type": "message", "role": "assistant", "content": []});
            self.partial_event(json!({"type": "message_start", "message": message}))?;
        }
        let mut open =
            self.open.take().unwrap_or(OpenMessage { attempt, shown: [0; 2], block: None });
        let new = unseen(open.shown[slot], offset, text);
        if !new.is_empty() {
            let index = match open.block {
                Some((index, open_kind)) if open_kind == kind => index,
                earlier => {
                    self.close_block(earlier)?;
                    let index = earlier.map_or(0, |(index, _)| index + 1);
                    self.partial_event(json!({"type": "content_block_start", "index": index, "content_block": block(kind, "")}))?;
                    index
                }
            };
            let delta = json!({"type": format!("{kind}_delta"), kind: new});
            self.partial_event(
                json!({"type": "content_block_delta", "index": index, "delta": delta}),
            )?;
            open.shown[slot] += new.len();
            open.block = Some((index, kind));
        }
        self.open = Some(open);
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        let Some(open) = self.open.take() else { return Ok(()) };
        self.close_block(open.block)?;
        self.partial_event(json!({"type": "message_stop"}))
    }

    fn close_block(&self, block: Option<(usize, &str)>) -> io::Result<()> {
        block.map_or(Ok(()), |(index, _)| {
            self.partial_event(json!({"type": "content_block_stop", "index": index}))
        })
    }

    fn partial_event(&self, event: Value) -> io::Result<()> {
        self.print(json!("stream_event"), "event", event)
    }

    fn print(&self, kind: Value, field: &str, value: Value) -> io::Result<()> {
        output::json(
            &json!({"type": kind, field: value, "parent_tool_use_id": null, "session_id": self.session_id}),
        )
    }
}
