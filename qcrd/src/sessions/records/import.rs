//! Reading a session in.
//!
//! Anyone may have written the file. So its events are not stored, but retold one by one: only the
//! conversation is taken, and only in an order that makes a valid history.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use imagesize::ImageType;
use qcr_core::event::{
    Attachment, CallResult, Compaction, Entry, Event, Input, InputKind, Situation, TurnEnd, now,
};
use qcr_core::id::{CallId, InputId};
use qcr_core::message::{Image, Message, ModelName, Reply};
use qcr_core::text::one_line;
use qcr_core::tool::Output;

use super::document::{Archive, Document, Timed, VERSION, Versioned};
use super::transcript::Transcript;
use super::{RecordError, plain, redirect, whole};
use crate::sessions::{NewSession, Sessions, View};

/// Finding a result's call takes a walk over the reply's calls.
const MAX_CALLS_IN_REPLY: usize = 1_000;
const MAX_EVENTS: usize = 1_000_000;
/// An event must fit in a message of the API, with room for the rest of its page.
const MAX_EVENT_BYTES: usize = qcr_proto::MAX_MESSAGE_BYTES * 3 / 4;

impl Sessions {
    /// Also returns what had to be left out or mended.
    pub fn import(&self, new: NewSession, file: &[u8]) -> Result<(View, Vec<String>), RecordError> {
        if let Some(row) = self.store().session(&new.id)? {
            return Ok((self.view(row), Vec::new()));
        }
        let mut document = parse(file)?;
        let (first, own) = self.first_events(&new)?;
        let started = document.created_at.as_ref().and_then(|time| time.parse().ok());
        let started = started.map_or(own.created_at, jiff::Timestamp::as_millisecond);
        let mut teller = Teller::new(own.situation.clone(), started);
        first.into_iter().for_each(|entry| teller.log.push(entry.event));

        let (entries, outputs) = match document.metadata.take().and_then(|metadata| metadata.qcr) {
            Some(archive) => unpack(archive, &self.workshop().outputs(&new.id))?,
            None => (teller.plain_entries(&document)?, BTreeMap::new()),
        };
        check_sizes(&entries)?;
        entries.into_iter().for_each(|entry| teller.retell(entry));

        let Teller { mut log, warnings, .. } = teller;
        log.settle();
        log.at = now();
        log.push(Event::Observed(own.situation));
        log.push(Event::Notice("imported from a file".into()));
        let title = new.choices.options.title.or(document.title).filter(|t| !t.trim().is_empty());
        let first_prompt = log.entries.iter().find_map(|entry| match &entry.event {
            Event::InputDelivered { input, .. } => Some(input.whole()),
            _ => None,
        });
        if let Some(title) = title.or(first_prompt) {
            log.retitle(one_line(&title, 200));
        }
        let view =
            self.adopt(new.id, whole(new.env), log, |directory| save(&outputs, directory))?;
        Ok((view, warnings.into_iter().map(String::from).collect()))
    }
}

fn parse(file: &[u8]) -> Result<Document<Archive>, RecordError> {
    let (text, ..) = encoding_rs::UTF_8.decode(file);
    let is_newer = |qcr: Option<u32>| qcr.is_some_and(|version| version > VERSION);
    let parsed = serde_json::from_str::<Document<Archive>>(&text);
    let version = match &parsed {
        Ok(document) => document.metadata.as_ref().and_then(|m| Some(m.qcr.as_ref()?.version)),
        Err(_) => serde_json::from_str::<Document<Versioned>>(&text)
            .ok()
            .and_then(|document| Some(document.metadata?.qcr?.version)),
    };
    if is_newer(version) {
        return Err(RecordError::Newer);
    }
    parsed.map_err(|error| {
        RecordError::NotASession(qcr_core::text::without_middle(&error.to_string(), 200).into())
    })
}

type Outputs = BTreeMap<String, String>;

fn unpack(archive: Archive, directory: &Path) -> Result<(Vec<Entry>, Outputs), RecordError> {
    let is_plain = |name: &&String| {
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
        starts_well && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    if let Some(name) = archive.outputs.keys().find(|name| !is_plain(name)) {
        let problem = format!("{:?} is no name for a saved output", one_line(name, 60));
        return Err(RecordError::NotASession(problem));
    }
    let entry = |Timed { cursor, at, event }| Entry { cursor, at, event };
    let mut entries: Vec<_> = archive.events.into_iter().map(entry).collect();
    // A real one ends in its session's id. A name such as "/" would be found all over the text.
    let id = archive.outputs_directory.file_name().and_then(|name| name.to_str());
    if !archive.outputs.is_empty() && id.and_then(qcr_core::id::SessionId::parse).is_some() {
        redirect(&mut entries, &archive.outputs_directory, directory)?;
    }
    Ok((entries, archive.outputs))
}

fn save(outputs: &Outputs, directory: &Path) -> Result<(), RecordError> {
    outputs.iter().try_for_each(|(name, text)| {
        let path = directory.join(name);
        let saved = fs::create_dir_all(directory).and_then(|()| fs::write(&path, text));
        saved.map_err(RecordError::at(&path))
    })
}

fn check_sizes(entries: &[Entry]) -> Result<(), RecordError> {
    let refuse = |problem: String| Err(RecordError::NotASession(problem));
    if entries.len() > MAX_EVENTS {
        return refuse(format!("it has over {MAX_EVENTS} events"));
    }
    for Entry { event, .. } in entries {
        if matches!(event, Event::Replied { reply, .. } if reply.calls().count() > MAX_CALLS_IN_REPLY)
        {
            return refuse(format!("a reply makes over {MAX_CALLS_IN_REPLY} calls"));
        }
        if serde_json::to_vec(event)?.len() > MAX_EVENT_BYTES {
            return refuse(format!("a message is over {} MiB", MAX_EVENT_BYTES >> 20));
        }
    }
    Ok(())
}

struct Teller {
    log: Transcript,
    /// The importer's own.
    situation: Situation,
    imported_at: i64,
    /// The open calls: the id in the file, and the id here.
    open: VecDeque<(CallId, CallId)>,
    warnings: BTreeSet<&'static str>,
}

impl Teller {
    fn new(situation: Situation, started: i64) -> Self {
        let imported_at = now();
        let log = Transcript { at: started.clamp(0, imported_at), ..Transcript::default() };
        Self { log, situation, imported_at, open: VecDeque::new(), warnings: BTreeSet::new() }
    }

    fn plain_entries(&mut self, document: &Document<Archive>) -> Result<Vec<Entry>, RecordError> {
        let name = |name: &Option<String>| one_line(name.as_deref().unwrap_or_default(), 200);
        let by = ModelName { provider: name(&document.provider), model: name(&document.model) };
        let (events, left_out) = plain::events(&document.messages, &by)?;
        if left_out > 0 {
            self.warnings.insert("system messages, or content of an unknown kind, were left out");
        }
        Ok(events.into_iter().map(|event| Entry { cursor: 0, at: self.log.at, event }).collect())
    }

    fn retell(&mut self, Entry { cursor, at, event }: Entry) {
        self.log.at = at.min(self.imported_at).max(self.log.at);
        match event {
            Event::TurnStarted { input_id, kind, .. } => self.start_turn(input_id, kind),
            Event::InputDelivered { input, attachments } => {
                self.deliver(input, attachments, cursor)
            }
            Event::Replied { reply, took_ms, .. } => self.reply(reply, took_ms),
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
            Event::Notice(_) => self.log.push(event),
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
