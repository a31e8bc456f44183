//! Keeping the index in step with the logs.
//!
//! A search catches up first, so a turn never pays for it. Each transaction here is small, because
//! running sessions wait for it.

use qcr_core::event::{Entry, Event};
use qcr_core::text::without_middle;
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::Value;

use super::{Speaker, row_id, words};
use crate::{Store, StoreError, signed};

const BATCH_BYTES: usize = 128 << 10;
/// A tool's result is shorter, so this only cuts a huge paste.
const MAX_EVENT_CHARS: usize = 500_000;
/// Wiping a row costs several times what adding it did.
const WIPED_ROWS: u32 = 16;

/// An event that the index has yet to pass.
struct Pending {
    session: i64,
    cursor: u64,
    /// Its speaker and its two columns, if it has any text.
    row: Option<(Speaker, String, String)>,
}

impl Store {
    pub(super) fn catch_up(&self) -> Result<(), StoreError> {
        self.wipe_deleted()?;
        let sql = "SELECT key, done, last FROM (
                       SELECT key, coalesce(cursor, 0) AS done,
                              (SELECT max(cursor) FROM events WHERE session = key) AS last
                       FROM sessions LEFT JOIN search_progress ON session = key)
                   WHERE last > done ORDER BY key";
        let behind: Vec<(i64, i64, i64)> =
            self.read_aside(|db| db.prepare(sql)?.query_map([], |row| row.try_into())?.collect())?;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for (session, done, last) in behind {
            for entry in self.entries_between(session, done.unsigned_abs(), last.unsigned_abs()) {
                let Entry { cursor, event, .. } = entry?.parse_or_notice();
                let row = said(event).map(|(speaker, text)| {
                    let text = without_middle(&text, MAX_EVENT_CHARS);
                    (speaker, words::spaced(&text), words::humps(&text))
                });
                bytes += size_of::<Pending>() + row.as_ref().map_or(0, |(_, text, _)| text.len());
                batch.push(Pending { session, cursor, row });
                if bytes >= BATCH_BYTES {
                    self.write(|db| add(db, &std::mem::take(&mut batch)))?;
                    bytes = 0;
                }
            }
        }
        if batch.is_empty() { Ok(()) } else { self.write(|db| add(db, &batch)) }
    }

    /// Takes the text of deleted sessions out of the index.
    pub(crate) fn wipe_deleted(&self) -> Result<(), StoreError> {
        let sql =
            "SELECT session FROM search_progress WHERE session NOT IN (SELECT key FROM sessions)";
        let deleted: Vec<i64> =
            self.read_aside(|db| db.prepare(sql)?.query_map([], |row| row.get(0))?.collect())?;
        for session in deleted {
            while self.write(|db| wipe_some(db, session))? {
                // The lock is not fair, and would otherwise come straight back here.
                std::thread::sleep(std::time::Duration::from_micros(100));
            }
        }
        Ok(())
    }
}

fn add(db: &Connection, batch: &[Pending]) -> rusqlite::Result<()> {
    let mut progress = db.prepare_cached(
        "SELECT coalesce(cursor, 0) FROM sessions LEFT JOIN search_progress ON session = key WHERE key = ?",
    )?;
    let mut insert =
        db.prepare_cached("INSERT INTO search (rowid, text, humps, speaker) VALUES (?, ?, ?, ?)")?;
    let mut advance = db.prepare_cached("REPLACE INTO search_progress VALUES (?, ?)")?;
    for events in batch.chunk_by(|a, b| a.session == b.session) {
        let Some(&Pending { session, cursor: last, .. }) = events.last() else { continue };
        // Meanwhile the session may have been deleted, or indexed by another search.
        let done: Option<i64> = progress.query_row([session], |row| row.get(0)).optional()?;
        let Some(done) = done.filter(|done| *done < signed(last)) else { continue };
        for Pending { cursor, row, .. } in events.iter().filter(|event| signed(event.cursor) > done)
        {
            if let Some((speaker, text, humps)) = row {
                insert.execute(params![row_id(session, *cursor), text, humps, *speaker as u8])?;
            }
        }
        advance.execute([session, signed(last)])?;
    }
    Ok(())
}

/// Tells whether there is more to wipe.
fn wipe_some(db: &Connection, session: i64) -> rusqlite::Result<bool> {
    let sql = "DELETE FROM search WHERE rowid IN
               (SELECT rowid FROM search WHERE rowid >= ? AND rowid < ? LIMIT ?)";
    let wiped = db.execute(sql, params![row_id(session, 0), row_id(session + 1, 0), WIPED_ROWS])?;
    if wiped == 0 {
        db.execute("DELETE FROM search_progress WHERE session = ?", [session])?;
    }
    Ok(wiped > 0)
}

fn said(event: Event) -> Option<(Speaker, String)> {
    let (speaker, texts) = match event {
        Event::Configured(options) => (Speaker::User, vec![options.title?]),
        Event::InputDelivered { input, attachments } => {
            let files = attachments.into_iter().map(|file| file.output.content.text);
            (Speaker::User, std::iter::once(input.whole()).chain(files).collect())
        }
        Event::Replied { reply, .. } => {
            let mut texts = vec![reply.text()];
            for call in reply.calls() {
                // As JSON, the word after a line break would start with "n".
                let arguments = serde_json::from_str(&call.arguments);
                strings(arguments.unwrap_or_else(|_| call.arguments.as_str().into()), &mut texts);
            }
            (Speaker::Agent, texts)
        }
        Event::CallFinished(result) => (Speaker::Tool, vec![result.output.content.text]),
        _ => return None,
    };
    Some((speaker, texts.join("\n")))
}

fn strings(value: Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => found.push(text),
        Value::Array(items) => items.into_iter().for_each(|item| strings(item, found)),
        Value::Object(values) => values.into_iter().for_each(|(_, value)| strings(value, found)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
