//! Reading a session in, from qcr's own export or from plain messages.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use qcr_core::event::{Entry, Event, now};
use qcr_core::id::SessionId;
use qcr_core::message::ModelName;
use qcr_core::text::{one_line, without_middle};

use super::document::{Archive, Document, Timed, VERSION, Versioned};
use super::teller::Teller;
use super::{RecordError, plain, redirect, whole};
use crate::sessions::{NewSession, Sessions, View};

/// Finding a result's call takes a walk over the reply's calls.
const MAX_CALLS_IN_REPLY: usize = 1_000;
/// Each takes a replay of the log.
const MAX_REWINDS: usize = 200;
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
            None => (plain_entries(&document, &mut teller)?, BTreeMap::new()),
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
    parsed.map_err(|error| RecordError::NotASession(without_middle(&error.to_string(), 200).into()))
}

fn plain_entries(
    document: &Document<Archive>,
    teller: &mut Teller,
) -> Result<Vec<Entry>, RecordError> {
    let name = |name: &Option<String>| one_line(name.as_deref().unwrap_or_default(), 200);
    let by = ModelName { provider: name(&document.provider), model: name(&document.model) };
    let (events, left_out) = plain::events(&document.messages, &by)?;
    if left_out > 0 {
        teller.warnings.insert("system messages, or content of an unknown kind, were left out");
    }
    Ok(events.into_iter().map(|event| Entry { cursor: 0, at: 0, event }).collect())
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
    if !archive.outputs.is_empty() && id.and_then(SessionId::parse).is_some() {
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
    let refuse = |problem: String| Err(RecordError::TooLarge(problem));
    if entries.len() > MAX_EVENTS {
        return refuse(format!("it has over {MAX_EVENTS} events"));
    }
    if entries.iter().filter(|entry| matches!(entry.event, Event::Rewound(_))).count() > MAX_REWINDS
    {
        return refuse(format!("it has over {MAX_REWINDS} rewinds"));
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
