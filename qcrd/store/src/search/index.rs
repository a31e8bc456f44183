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
const DELETED_ROWS: u32 = 500;
const MERGED_PAGES: i32 = 64;

/// An event that the index has yet to pass.
struct Pending {
    session: i64,
    cursor: u64,
    /// Its two columns, if it has any text.
    row: Option<(String, String)>,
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
                let row = said(event).map(|(_, text)| {
                    let text = without_middle(&text, MAX_EVENT_CHARS);
                    (words::spaced(&text), words::humps(&text))
                });
                bytes += size_of::<Pending>() + row.as_ref().map_or(0, |(text, _)| text.len());
                batch.push(Pending { session, cursor, row });
                if bytes >= BATCH_BYTES {
                    self.write(|db| add(db, &std::mem::take(&mut batch)))?;
                    bytes = 0;
                }
            }
        }
        if batch.is_empty() { Ok(()) } else { self.write(|db| add(db, &batch)) }
    }

    /// Takes the words of deleted sessions out of the index.
    pub(crate) fn wipe_deleted(&self) -> Result<(), StoreError> {
        let sql =
            "SELECT session FROM search_progress WHERE session NOT IN (SELECT key FROM sessions)";
        let deleted: Vec<i64> =
            self.read_aside(|db| db.prepare(sql)?.query_map([], |row| row.get(0))?.collect())?;
        if deleted.is_empty() {
            return Ok(());
        }
        for session in &deleted {
            self.in_steps(|db| delete_some(db, *session))?;
        }
        // A deleted row is only hidden until the index is rewritten. FTS5's secure-delete would
        // spare that, but takes milliseconds for each row.
        let mut pages = -MERGED_PAGES;
        self.in_steps(|db| merge(db, std::mem::replace(&mut pages, MERGED_PAGES)))?;
        let sql = "DELETE FROM search_progress WHERE session = ?";
        self.write(|db| deleted.iter().try_for_each(|session| db.execute(sql, [session]).map(drop)))
    }
}

fn add(db: &Connection, batch: &[Pending]) -> rusqlite::Result<()> {
    let mut progress = db.prepare_cached(
        "SELECT coalesce(cursor, 0) FROM sessions LEFT JOIN search_progress ON session = key WHERE key = ?",
    )?;
    let mut insert =
        db.prepare_cached("INSERT INTO search (rowid, text, humps) VALUES (?, ?, ?)")?;
    let mut advance = db.prepare_cached("REPLACE INTO search_progress VALUES (?, ?)")?;
    for events in batch.chunk_by(|a, b| a.session == b.session) {
        let Some(&Pending { session, cursor: last, .. }) = events.last() else { continue };
        // Meanwhile the session may have been deleted, or indexed by another search.
        let done: Option<i64> = progress.query_row([session], |row| row.get(0)).optional()?;
        let Some(done) = done.filter(|done| *done < signed(last)) else { continue };
        for Pending { cursor, row, .. } in events.iter().filter(|event| signed(event.cursor) > done)
        {
            if let Some((text, humps)) = row {
                insert.execute(params![row_id(session, *cursor), text, humps])?;
            }
        }
        advance.execute([session, signed(last)])?;
    }
    Ok(())
}

fn delete_some(db: &Connection, session: i64) -> rusqlite::Result<bool> {
    let sql = "DELETE FROM search WHERE rowid IN
               (SELECT rowid FROM search WHERE rowid >= ? AND rowid < ? LIMIT ?)";
    Ok(db.execute(sql, params![row_id(session, 0), row_id(session + 1, 0), DELETED_ROWS])? > 0)
}

/// A negative count of pages begins a rewrite of the whole index, and a positive one goes on with it.
fn merge(db: &Connection, pages: i32) -> rusqlite::Result<bool> {
    let before = db.total_changes();
    db.execute("INSERT INTO search (search, rank) VALUES ('merge', ?)", [pages])?;
    // The command itself counts as one change.
    Ok(db.total_changes() > before + 1)
}

/// Who speaks in an event, and what is searched of it.
pub(super) fn said(event: Event) -> Option<(Speaker, String)> {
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
