//! Retells a session's events, live text and state as `session/update`s.

use std::collections::{HashMap, HashSet};

use agent_client_protocol_schema::v1::{
    self as acp, ContentChunk, SessionUpdate, ToolCallStatus, ToolCallUpdateFields,
};
use qcr_client::new_id;
use qcr_client::show::{mode_name, printable, typed, unseen};
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{
    Delta, DeltaKind, Event, Input, InputKind, Outcome, Session, Todo, TodoStatus,
};

use super::diffs::OnDisk;
use super::wire::Lines;
use super::{calls, markdown, pickers};
use crate::output::timestamp;

/// Each update of a call replaces its content, so only this much of running output is sent.
const OUTPUT_TAIL: usize = 8 << 10;

#[derive(Default)]
pub struct Teller {
    /// What the editor is yet to be sent.
    pub out: Lines,
    /// As the editor knows it.
    pub session: Session,
    /// For the picker.
    pub models: Vec<String>,
    /// Events up to this cursor are history.
    pub history: u64,
    /// The editor can show notices apart from the conversation.
    pub has_notices: bool,
    draft: Draft,
    /// The calls that the editor has been told of and that have not finished.
    open: HashSet<String>,
    outputs: HashMap<String, Output>,
}

/// How many bytes of a reply have been sent.
#[derive(Default)]
struct Draft {
    attempt: u64,
    text: usize,
    reasoning: usize,
}

#[derive(Default)]
struct Output {
    seen: usize,
    tail: String,
}

impl Teller {
    /// Starts anew, for an editor that has been told only the session's mode and model.
    pub fn begin(&mut self, session: Session) {
        (self.draft, self.open, self.outputs) = Default::default();
        self.history = session.cursor;
        self.session =
            Session { title: String::new(), todos: Vec::new(), context_tokens: 0, ..session };
    }

    pub fn update(&mut self, update: SessionUpdate) {
        let notification = acp::SessionNotification::new(self.session.id.clone(), update);
        self.out.notify("session/update", notification);
    }

    pub fn update_call(&mut self, id: &str, fields: ToolCallUpdateFields) {
        let update = acp::ToolCallUpdate::new(id.to_owned(), fields);
        self.update(SessionUpdate::ToolCallUpdate(update));
    }

    /// Tells the editor of a call, unless it knows of it.
    pub fn announce(&mut self, call: acp::ToolCall) {
        if self.open.insert(call.tool_call_id.to_string()) {
            self.update(SessionUpdate::ToolCall(call));
        }
    }

    pub fn finish_call(&mut self, id: &str, fields: ToolCallUpdateFields) {
        self.open.remove(id);
        self.outputs.remove(id);
        self.update_call(id, fields);
    }

    /// Something that the user should know, apart from the conversation if the editor can do that.
    pub fn notice(&mut self, text: &str) {
        if !self.has_notices {
            return self.remark(text);
        }
        let notice = acp::Notice::new(acp::NoticeSeverity::Warning, printable(text));
        self.update(SessionUpdate::Notice(notice));
    }

    /// Words of qcr's own in the conversation.
    pub fn remark(&mut self, text: &str) {
        let text = markdown::fenced(&format!("qcr: {}", printable(text)));
        self.update(SessionUpdate::AgentMessageChunk(chunk(format!("\n\n{text}\n\n"), new_id())));
    }

    /// `is_own` says that it is about a prompt from this editor, which shows the prompt and its
    /// failure by itself.
    pub fn event(&mut self, event: &Event, is_own: bool) {
        let (Some(kind), is_history) = (&event.kind, event.cursor <= self.history) else { return };
        let is_own = is_own && !is_history;
        match kind {
            Kind::InputDelivered(input) if !is_own => self.input(input),
            Kind::Replied(reply) => {
                self.stream(DeltaKind::Reasoning, reply.attempt, 0, &reply.reasoning);
                self.stream(DeltaKind::Text, reply.attempt, 0, &reply.text);
                self.draft = Draft::default();
                for call in &reply.calls {
                    self.announce(calls::announce(call, &self.session.directory));
                }
            }
            Kind::Retracted(retracted) => {
                let was_shown = std::mem::take(&mut self.draft).text > 0;
                let reason = &retracted.reason;
                if was_shown {
                    self.remark(&format!("the reply above broke off and does not count: {reason}"));
                } else if !is_history && retracted.retry_in_ms.is_some() {
                    self.notice(&format!("trying again: {reason}"));
                }
            }
            Kind::CallStarted(call) => {
                self.introduce(&call.call_id, &call.tool);
                let title = calls::title(&call.tool, &call.subject);
                let fields = ToolCallUpdateFields::new().status(ToolCallStatus::InProgress);
                self.update_call(&call.call_id, fields.title(title));
            }
            Kind::CallFinished(call) => {
                self.introduce(&call.call_id, &call.tool);
                let on_disk = if is_history { OnDisk::Neither } else { OnDisk::New };
                let result = calls::result(call, &self.session.directory, on_disk);
                self.finish_call(&call.call_id, result);
            }
            Kind::Notice(notice) if !is_history => self.notice(&notice.text),
            Kind::Compacted(_) => self.remark("the model now sees a summary of what is above"),
            Kind::Rewound(_) => self.remark("the conversation was taken back to an earlier point"),
            Kind::TurnEnded(end) => {
                self.draft = Draft::default();
                let is_told =
                    is_own && matches!(end.outcome(), Outcome::Failed | Outcome::Cancelled);
                if !is_told && !end.reason.is_empty() {
                    self.remark(&end.reason);
                }
            }
            _ => {}
        }
    }

    pub fn delta(&mut self, delta: &Delta) {
        if delta.kind() != DeltaKind::Output {
            return self.stream(delta.kind(), delta.attempt, delta.offset, &delta.text);
        }
        // After a resume, the call may have begun out of the editor's sight.
        self.introduce(&delta.call_id, "A running call");
        let Output { seen, tail } = self.outputs.entry(delta.call_id.clone()).or_default();
        if delta.offset as usize > *seen {
            tail.clear();
        }
        tail.push_str(unseen(*seen, delta.offset, &delta.text));
        *seen = (*seen).max(delta.offset as usize + delta.text.len());
        tail.drain(..tail.ceil_char_boundary(tail.len().saturating_sub(OUTPUT_TAIL)));
        let content = vec![markdown::text(tail)];
        self.update_call(&delta.call_id, ToolCallUpdateFields::new().content(content));
    }

    /// Tells whatever has changed, unless `now` is older than what the editor knows.
    pub fn state(&mut self, now: Session) {
        if now.cursor < self.session.cursor {
            return;
        }
        let (before, mut updates) = (&self.session, Vec::new());
        let new_mode = now.approval_mode != before.approval_mode;
        if new_mode {
            let mode = acp::CurrentModeUpdate::new(mode_name(now.approval_mode()));
            updates.push(SessionUpdate::CurrentModeUpdate(mode));
        }
        if new_mode || pickers::model(&now) != pickers::model(before) {
            updates.push(options(&now, &self.models));
        }
        if now.title != before.title {
            let info = acp::SessionInfoUpdate::new().title(now.title.clone());
            updates
                .push(SessionUpdate::SessionInfoUpdate(info.updated_at(timestamp(now.updated_at))));
        }
        if now.todos != before.todos {
            updates
                .push(SessionUpdate::Plan(acp::Plan::new(now.todos.iter().map(entry).collect())));
        }
        if (now.context_tokens, now.usage) != (before.context_tokens, before.usage)
            && now.context_window > 0
        {
            let cost = now.usage.and_then(|usage| usage.cost_usd);
            let usage = acp::UsageUpdate::new(now.context_tokens, now.context_window)
                .cost(cost.map(|amount| acp::Cost::new(amount, "USD")));
            updates.push(SessionUpdate::UsageUpdate(usage));
        }
        if !now.fault.is_empty() && now.fault != before.fault {
            self.notice(&now.fault);
        }
        self.session = now;
        updates.into_iter().for_each(|update| self.update(update));
    }

    pub fn offer_models(&mut self, models: Vec<String>) {
        self.update(options(&self.session, &models));
        self.models = models;
    }

    fn input(&mut self, input: &Input) {
        if input.kind() == InputKind::Report {
            return self.remark(&input.text);
        }
        // A prompt may be nothing but images.
        let text = if input.text.is_empty() && !input.attachments.is_empty() {
            format!("[{}]", input.attachments.join(", "))
        } else {
            typed(input.kind(), &input.text)
        };
        self.update(SessionUpdate::UserMessageChunk(chunk(text, input.id.clone())));
    }

    fn introduce(&mut self, id: &str, tool: &str) {
        if !self.open.contains(id) {
            let call = acp::ToolCall::new(id.to_owned(), calls::title(tool, ""));
            self.announce(call.kind(calls::kind(tool)));
        }
    }

    /// Sends the part of `text` that the editor lacks.
    fn stream(&mut self, kind: DeltaKind, attempt: u64, offset: u64, text: &str) {
        if self.draft.attempt != attempt {
            self.draft = Draft { attempt, ..Draft::default() };
        }
        let (sent, update, name): (_, fn(_) -> _, _) = match kind {
            DeltaKind::Text => (&mut self.draft.text, SessionUpdate::AgentMessageChunk, "reply"),
            DeltaKind::Reasoning => {
                (&mut self.draft.reasoning, SessionUpdate::AgentThoughtChunk, "thought")
            }
            _ => return,
        };
        let new = unseen(*sent, offset, text);
        *sent += new.len();
        if !new.is_empty() {
            self.update(update(chunk(new.into(), format!("{name}-{attempt}"))));
        }
    }
}

fn chunk(text: String, message_id: String) -> ContentChunk {
    ContentChunk::new(text.into()).message_id(acp::MessageId::new(message_id))
}

fn options(session: &Session, models: &[String]) -> SessionUpdate {
    SessionUpdate::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(pickers::options(
        session, models,
    )))
}

fn entry(todo: &Todo) -> acp::PlanEntry {
    let status = match todo.status() {
        TodoStatus::Pending | TodoStatus::Unspecified => acp::PlanEntryStatus::Pending,
        TodoStatus::InProgress => acp::PlanEntryStatus::InProgress,
        TodoStatus::Completed => acp::PlanEntryStatus::Completed,
    };
    acp::PlanEntry::new(&todo.content, acp::PlanEntryPriority::Medium, status)
}
