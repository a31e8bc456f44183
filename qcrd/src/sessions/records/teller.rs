//! Retelling a log that anyone may have written.
//!
//! Only the conversation is taken from it, and only in an order that makes a valid history.

use std::collections::{BTreeSet, VecDeque};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use imagesize::ImageType;
use qcr_core::event::{
    Attachment, CallResult, Compaction, Entry, Event, Input, InputKind, Situation, TurnEnd, now,
};
use qcr_core::id::{CallId, InputId};
use qcr_core::message::{Image, Message, Reply};
use qcr_core::state::State;
use qcr_core::tool::Output;
use qcr_core::until;

use super::transcript::Transcript;

pub struct Teller {
    pub log: Transcript,
    /// The importer's own.
    situation: Situation,
    imported_at: i64,
    /// The open calls: the id in the file, and the id here.
    open: VecDeque<(CallId, CallId)>,
    /// Places to rewind to: a cursor in the file, and how many entries there were here by then.
    marks: Vec<(u64, usize)>,
    pub warnings: BTreeSet<&'static str>,
}

impl Teller {
    pub fn new(situation: Situation, started: i64) -> Self {
        let imported_at = now();
        let log = Transcript { at: started.clamp(0, imported_at), ..Transcript::default() };
        Self {
            log,
            situation,
            imported_at,
            open: VecDeque::new(),
            marks: Vec::new(),
            warnings: BTreeSet::new(),
        }
    }

    pub fn retell(&mut self, Entry { cursor, at, event }: Entry) {
        self.log.at = at.min(self.imported_at).max(self.log.at);
        match event {
            Event::TurnStarted { input_id, kind, .. } => self.start_turn(input_id, kind),
            Event::InputDelivered { input, attachments } => {
                self.deliver(input, attachments, cursor)
            }
            Event::Replied { reply, took_ms, .. } => self.reply(reply, took_ms),
            Event::CallFinished(result) if result.tool == until::TOOL && self.open.is_empty() => {
                let CallResult { subject, output, .. } = result;
                self.log
                    .push(Event::Noted(format!("qcr ran `{subject}`:\n{}", output.content.text)));
            }
            Event::CallFinished(result) => self.finish_call(result),
            Event::Compacted(compaction) => self.compact(compaction),
            Event::Observed(Situation { date, branch, .. }) => {
                self.log.push(Event::Observed(Situation {
                    date,
                    branch,
                    ..self.situation.clone()
                }));
            }
            Event::Noted(_) | Event::WarnedOfLoop => {
                self.close_calls();
                self.log.push(event);
            }
            Event::Rewound(rewind) => self.rewind(rewind.to),
            Event::Notice(_) | Event::Summarised { .. } | Event::ResultReplaced { .. } => {
                self.log.push(event)
            }
            Event::TurnEnded(end) => {
                self.close_calls();
                if let Some(turn) = &self.log.state.turn {
                    let input_id = turn.input_id.clone();
                    self.log.push(Event::TurnEnded(TurnEnd { input_id, ..end }));
                }
            }
            // Options, the system prompt, queues, questions and their answers, and any later kind.
            _ => {}
        }
        if self.open.is_empty() && self.marks.last().is_none_or(|(last, _)| *last < cursor) {
            self.marks.push((cursor, self.log.entries.len()));
        }
    }

    /// The file's event holds messages of its own, so it is worked out afresh.
    fn rewind(&mut self, to: u64) {
        self.close_calls();
        let reached = &self.marks[..self.marks.partition_point(|(cursor, _)| *cursor <= to)];
        let mut earlier = State::default();
        let entries = self.log.entries.iter().take(reached.last().map_or(0, |mark| mark.1));
        entries.for_each(|entry| earlier.apply(entry.clone()));
        self.log.push(Event::Rewound(self.log.state.rewind_to(&earlier)));
    }

    fn close_calls(&mut self) {
        if !std::mem::take(&mut self.open).is_empty() {
            self.warnings.insert("calls without a result were marked as interrupted");
        }
        self.log.close_calls();
    }

    fn start_turn(&mut self, input_id: InputId, kind: InputKind) {
        self.close_calls();
        self.log.close_turn();
        self.log.push(Event::TurnStarted { input_id, kind, max_turns: None });
    }

    /// A call's result joins the history in one way in a turn of the user's own command, and in
    /// another elsewhere, so each call must be in its own kind of turn.
    fn enter_turn(&mut self, kind: InputKind) {
        self.close_calls();
        let is_command = |kind| kind == InputKind::Command;
        if self.log.state.turn.as_ref().is_none_or(|turn| is_command(turn.kind) != is_command(kind))
        {
            self.start_turn(InputId::random(), kind);
        }
    }

    fn deliver(&mut self, input: Input, mut attachments: Vec<Attachment>, cursor: u64) {
        self.enter_turn(input.kind);
        attachments.iter_mut().for_each(|file| self.clean(&mut file.output));
        self.log.push(Event::InputDelivered { input, attachments });
        // The call that runs the user's own command is named after this event's cursor.
        let own_call = self.log.state.turn.iter().flat_map(|turn| turn.unfinished());
        self.open
            .extend(own_call.map(|open| (format!("user_{cursor}").into(), open.call.id.clone())));
    }

    fn reply(&mut self, mut reply: Reply, took_ms: u64) {
        self.enter_turn(InputKind::Prompt);
        for call in reply.calls_mut() {
            let written = call.id.clone();
            let is_taken = self.log.state.call_ids.contains(&written)
                || self.open.iter().any(|(_, id)| *id == written);
            if is_taken || written.as_str().is_empty() {
                call.id = CallId::random();
            }
            self.open.push_back((written, call.id.clone()));
        }
        // A turn adds these up.
        let took_ms = took_ms.min(u32::MAX.into());
        self.log.push(Event::Replied { attempt: self.log.next_cursor(), reply, took_ms });
    }

    fn finish_call(&mut self, mut result: CallResult) {
        // A result without an id answers the next call.
        let answers = |id: &CallId| *id == result.call_id || result.call_id.as_str().is_empty();
        let index = self.open.iter().position(|(written, _)| answers(written));
        let Some((_, call_id)) = index.and_then(|index| self.open.remove(index)) else {
            self.warnings
                .insert("results that answer no call are shown to you, but not to the model");
            return self.log.push(Event::Notice(result.output.content.text));
        };
        let mut calls = self.log.state.turn.iter().flat_map(|turn| turn.unfinished());
        if result.tool.is_empty()
            && let Some(open) = calls.find(|open| open.call.id == call_id)
        {
            result.tool.clone_from(&open.call.name);
        }
        drop(calls);
        self.clean(&mut result.output);
        self.log.push(Event::CallFinished(CallResult { call_id, ..result }));
    }

    fn compact(&mut self, compaction: Compaction) {
        self.close_calls();
        let messages = &self.log.state.history.messages;
        let kept = &messages[messages.len().saturating_sub(compaction.kept)..];
        let kept = kept.iter().skip_while(|message| matches!(message, Message::Tool(_))).count();
        self.log.push(Event::Compacted(Compaction { kept, ..compaction }));
    }

    fn clean(&mut self, output: &mut Output) {
        // The model has read none of this machine's files, and must before it overwrites one.
        output.seen.clear();
        if output.content.images.extract_if(.., |image| !is_sound(image)).count() > 0 {
            self.warnings.insert("images that cannot be read were left out");
        }
    }
}

/// A provider would refuse every request with an image that is not what it claims.
fn is_sound(image: &Image) -> bool {
    let bytes = BASE64_STANDARD.decode(&image.base64).unwrap_or_default();
    matches!(
        (imagesize::image_type(&bytes), image.media_type.as_str()),
        (Ok(ImageType::Png), "image/png")
            | (Ok(ImageType::Jpeg), "image/jpeg")
            | (Ok(ImageType::Gif), "image/gif")
            | (Ok(ImageType::Webp), "image/webp")
    )
}
