//! Sorts a session's stream into rows that are final and rows that still change.

use std::mem;

use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{CallStarted, Delta, DeltaKind, Event, InputKind, Replied};
use rust_i18n::t;

use super::{Detail, MARGIN, answer, live_reasoning, note, reasoning, render, stop, tool};
use crate::text::{self, Row, Stream};

/// How much of a running command's output is kept to show its last lines.
const OUTPUT_BYTES: usize = 4 << 10;

pub struct Feed {
    pub width: usize,
    /// Rows that wait to go into the scrollback.
    finished: Vec<Row>,
    reply: Option<Reply>,
    calls: Vec<Call>,
    /// The user's own `!command` shows all its output.
    call_detail: Detail,
}

/// The reply that is arriving.
#[derive(Default)]
struct Reply {
    attempt: u64,
    reasoning: String,
    text: String,
    stream: Stream,
    /// Those of its rows that are final.
    settled: Vec<Row>,
}

struct Call {
    started: CallStarted,
    output: String,
}

impl Feed {
    pub fn new(width: usize) -> Self {
        Self {
            width,
            finished: Vec::new(),
            reply: None,
            calls: Vec::new(),
            call_detail: Detail::Folded,
        }
    }

    pub fn print(&mut self, rows: Vec<Row>) {
        self.finished.extend(rows);
    }

    pub fn info(&mut self, message: &str) {
        self.print(note::info(message, self.width));
    }

    pub fn error(&mut self, error: impl ToString) {
        self.print(note::error(&error.to_string(), self.width));
    }

    pub fn take_finished(&mut self) -> Vec<Row> {
        mem::take(&mut self.finished)
    }

    pub fn event(&mut self, event: &Event) {
        let mut detail = Detail::Folded;
        match &event.kind {
            Some(Kind::Replied(reply)) => return self.complete(reply),
            Some(Kind::Retracted(_)) => self.discard(),
            Some(Kind::InputDelivered(input)) => {
                self.call_detail =
                    if input.kind() == InputKind::Command { Detail::Whole } else { Detail::Folded };
            }
            Some(Kind::CallStarted(call)) => {
                self.calls.push(Call { started: call.clone(), output: String::new() })
            }
            Some(Kind::CallFinished(call)) => {
                self.calls.retain(|running| running.started.call_id != call.call_id);
                detail = self.call_detail;
            }
            Some(Kind::TurnEnded(_)) => {
                self.discard();
                self.calls.clear();
            }
            _ => {}
        }
        self.print(render(event, detail, self.width));
    }

    pub fn delta(&mut self, delta: &Delta) {
        let offset = delta.offset as usize;
        match delta.kind() {
            DeltaKind::Text => self.text(delta.attempt, offset, &delta.text),
            DeltaKind::Reasoning => {
                place(&mut self.reply(delta.attempt).reasoning, offset, &delta.text)
            }
            DeltaKind::Output => {
                if let Some(call) =
                    self.calls.iter_mut().find(|call| call.started.call_id == delta.call_id)
                {
                    let kept = if offset == 0 { "" } else { &call.output };
                    call.output = text::tail(&format!("{kept}{}", delta.text), OUTPUT_BYTES).into();
                }
            }
            DeltaKind::Unspecified => {}
        }
    }

    fn reply(&mut self, attempt: u64) -> &mut Reply {
        if self.reply.as_ref().is_some_and(|reply| reply.attempt != attempt) {
            self.discard();
        }
        self.reply.get_or_insert_with(|| Reply { attempt, ..Reply::default() })
    }

    /// Takes text from `offset` on. What has been seen already is skipped, as after a reconnect.
    fn text(&mut self, attempt: u64, offset: usize, text: &str) {
        let seen = self.reply(attempt).text.get(offset..).unwrap_or_default();
        let new = match text.strip_prefix(seen) {
            Some(new) => new,
            None if seen.starts_with(text) => "",
            // A daemon that crashed before it logged the attempt has used its number again.
            None => {
                self.discard();
                text
            }
        };
        let width = self.width;
        let reply = self.reply(attempt);
        let mut rows = Vec::new();
        if reply.text.is_empty() && !new.is_empty() {
            rows = reasoning(&reply.reasoning, Detail::Folded, width);
        }
        reply.text.push_str(new);
        let settled = reply.stream.push(new, width.saturating_sub(MARGIN));
        let settled = answer(settled, reply.settled.is_empty());
        reply.settled.extend_from_slice(&settled);
        self.print([rows, settled].concat());
    }

    fn complete(&mut self, replied: &Replied) {
        self.reply(replied.attempt).reasoning.clone_from(&replied.reasoning);
        self.text(replied.attempt, 0, &replied.text);
        if let Some(reply) = self.reply.take() {
            if reply.text.is_empty() {
                self.print(reasoning(&reply.reasoning, Detail::Folded, self.width));
            }
            let rest = reply.stream.finish(self.width.saturating_sub(MARGIN));
            self.print(answer(rest, reply.settled.is_empty()));
        }
        self.print(stop(replied, self.width));
    }

    /// Drops a reply that will not be completed. What is in the scrollback cannot be taken back.
    fn discard(&mut self) {
        if self.reply.take().is_some_and(|reply| !reply.settled.is_empty()) {
            self.info(&t!("event.discarded"));
        }
    }

    pub fn is_thinking(&self) -> bool {
        self.reply.as_ref().is_some_and(|reply| reply.text.is_empty())
    }

    /// All that is under way, and so not yet in the log.
    pub fn in_flight(&self) -> Vec<Row> {
        self.reply.iter().flat_map(|reply| reply.settled.clone()).chain(self.live()).collect()
    }

    /// The rows that may still change.
    pub fn live(&self) -> Vec<Row> {
        let mut rows = match &self.reply {
            Some(reply) if reply.text.is_empty() => live_reasoning(&reply.reasoning, self.width),
            Some(reply) => answer(
                reply.stream.preview(self.width.saturating_sub(MARGIN)),
                reply.settled.is_empty(),
            ),
            None => Vec::new(),
        };
        rows.extend(
            self.calls
                .iter()
                .flat_map(|call| tool::running(&call.started, &call.output, self.width)),
        );
        rows
    }
}

/// Writes `text` into `whole` at `offset`, over whatever was there.
fn place(whole: &mut String, offset: usize, text: &str) {
    whole.truncate(whole.floor_char_boundary(offset));
    whole.push_str(text);
}

#[cfg(test)]
mod tests {
    use qcr_proto::v1::{CallFinished, CallStatus, Input, Retracted};

    use super::*;

    fn event(kind: Kind) -> Event {
        Event { cursor: 2, committed_at: 0, kind: Some(kind) }
    }

    fn delta(attempt: u64, offset: u64, text: &str) -> Delta {
        Delta {
            kind: DeltaKind::Text.into(),
            attempt,
            offset,
            text: text.into(),
            ..Delta::default()
        }
    }

    fn replied(attempt: u64, text: &str) -> Event {
        event(Kind::Replied(Replied { attempt, text: text.into(), ..Replied::default() }))
    }

    #[test]
    fn text_sent_again_after_a_reconnect_shows_once() {
        let mut feed = Feed::new(40);
        feed.delta(&delta(1, 0, "One.\n\nTwo.\n"));
        feed.delta(&delta(1, 0, "One.\n\nTwo.\n\nTh"));
        assert_eq!(text::plain(&feed.live()), "\n  Two.\n\n  Th");
        feed.event(&replied(1, "One.\n\nTwo.\n\nThree."));
        assert_eq!(text::plain(&feed.take_finished()), "\n● One.\n\n  Two.\n\n  Three.");
        assert!(feed.live().is_empty());
    }

    #[test]
    fn a_retried_attempt_is_marked_and_its_unsettled_text_vanishes() {
        let mut feed = Feed::new(60);
        feed.delta(&delta(1, 0, "One.\n\nUnsettled\n"));
        let reason = "the connection dropped".into();
        feed.event(&event(Kind::Retracted(Retracted {
            attempt: 1,
            reason,
            retry_in_ms: Some(2000),
        })));
        feed.event(&replied(2, "Again."));
        insta::assert_snapshot!(text::plain(&feed.take_finished()));
    }

    #[test]
    fn a_turn_is_folded_to_what_matters() {
        let call = |tool: &str, subject: &str, status: CallStatus, content: &str, diff: &str| {
            let (tool, subject, content, diff) =
                (tool.into(), subject.into(), content.into(), diff.into());
            event(Kind::CallFinished(CallFinished {
                tool,
                subject,
                status: status.into(),
                content,
                diff,
                call_id: "".into(),
            }))
        };
        let lines =
            |word: &str| (1..=20).map(|number| format!("{word} {number}\n")).collect::<String>();
        let input = Input {
            text: "Fix @a.rs".into(),
            attachments: vec!["a.rs".into()],
            ..Input::default()
        };
        let mut feed = Feed::new(60);
        for event in [
            event(Kind::InputDelivered(input)),
            event(Kind::Replied(Replied { reasoning: lines("thought"), ..Replied::default() })),
            call("ReadFile", "a.rs", CallStatus::Ok, &lines("code"), ""),
            call(
                "EditFile",
                "a.rs",
                CallStatus::Ok,
                "Edited",
                "--- a.rs\n+++ a.rs\n@@ -1 +1 @@\n-old\n+new\n",
            ),
            call("Shell", "make test", CallStatus::Failed, &lines("output"), ""),
            call("Shell", "rm a.rs", CallStatus::Denied, "The user said no.", ""),
            replied(1, "Done."),
        ] {
            feed.event(&event);
        }
        insta::assert_snapshot!(text::plain(&feed.take_finished()));
    }
}
