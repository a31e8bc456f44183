//! The log: appending to it, and reading it in pages.

use std::sync::Arc;

use qcr_core::env::Env;
use qcr_core::event::{Entry, Event};
use qcr_core::id::SessionId;
use qcr_core::state::{State, Status, Summary};
use rusqlite::{Connection, Params, params};

use crate::sessions::{owner, status_name};
use crate::{Row, Store, StoreError, signed, spending, to_json};

/// A page ends with the event that takes it past this size.
const PAGE_BYTES: usize = 1 << 20;
const PAGE_EVENTS: u32 = 1_000;

/// The handle through which one session's task writes.
pub struct Log {
    store: Arc<Store>,
    key: i64,
    id: SessionId,
    /// The title and the run's schedule in the session's row, while that row says "running".
    running_as: Option<(String, Option<String>)>,
    has_draft: bool,
}

/// An event as it is stored. It is parsed after the database is unlocked.
pub(crate) struct Stored {
    cursor: u64,
    at: i64,
    json: Vec<u8>,
}

impl Store {
    /// Makes a session with its first events, unless one has this id.
    pub fn create(
        &self,
        id: &SessionId,
        env: &Env,
        entries: &[Entry],
        summary: &Summary,
    ) -> Result<(), StoreError> {
        let sql =
            "INSERT INTO sessions (id, project, title, status, updated_at, summary, env, owner)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING";
        self.write(|db| {
            let Summary { title, updated_at, .. } = summary;
            let (project, status) =
                (summary.main_project().to_string_lossy(), status_name(summary.status()));
            let values = params![
                id.as_str(),
                project,
                title,
                status,
                updated_at,
                to_json(summary)?,
                to_json(env)?,
                owner(summary),
            ];
            if db.prepare_cached(sql)?.execute(values)? > 0 {
                insert(db, db.last_insert_rowid(), entries)?;
            }
            Ok(())
        })
    }

    /// Replays a session's whole log. Also returns the saved text of a reply that was cut off.
    pub fn load(self: &Arc<Self>, row: &Row) -> Result<(Log, State, String), StoreError> {
        let mut state = State::default();
        for entry in self.sound_entries(row, u64::MAX) {
            state.apply(entry?);
        }
        let draft: String = self.read(|db| {
            let mut pieces =
                db.prepare_cached("SELECT text FROM drafts WHERE session = ? ORDER BY piece")?;
            pieces.query_map([row.key], |piece| piece.get::<_, String>(0))?.collect()
        })?;
        let log = Log {
            store: self.clone(),
            key: row.key,
            id: row.id.clone(),
            running_as: None,
            has_draft: !draft.is_empty(),
        };
        Ok((log, state, draft))
    }

    /// A page of the events after the cursor `after`, up to and including `last`.
    pub fn events_after(&self, row: &Row, after: u64, last: u64) -> Result<Vec<Entry>, StoreError> {
        Ok(self.stored_after(row.key, after, last)?.iter().map(Stored::parse_or_notice).collect())
    }

    /// The page of events that ends just before the cursor `before`, oldest first.
    pub fn events_before(
        &self,
        row: &Row,
        before: u64,
        limit: u32,
    ) -> Result<Vec<Entry>, StoreError> {
        let clause = "cursor < ? ORDER BY cursor DESC LIMIT ?";
        let page = self.read(|db| {
            page(db, clause, params![row.key, signed(before), limit.min(PAGE_EVENTS)])
        })?;
        Ok(page.iter().rev().map(Stored::parse_or_notice).collect())
    }

    pub fn last_cursor(&self, row: &Row) -> Result<u64, StoreError> {
        let sql = "SELECT coalesce(max(cursor), 0) FROM events WHERE session = ?";
        let last = self.read(|db| db.prepare_cached(sql)?.query_row([row.key], |row| row.get(0)));
        last.map(i64::unsigned_abs)
    }

    /// The whole log as it is now, unless any of it is damaged.
    pub fn sound_log(&self, row: &Row) -> Result<Vec<Entry>, StoreError> {
        self.sound_entries(row, self.last_cursor(row)?).collect()
    }

    /// The whole log as it is now, with a notice for each damaged event.
    pub fn readable_log(&self, row: &Row) -> Result<Vec<Entry>, StoreError> {
        let stored = self.entries_between(row.key, 0, self.last_cursor(row)?);
        stored.map(|stored| Ok(stored?.parse_or_notice())).collect()
    }

    fn sound_entries(
        &self,
        row: &Row,
        last: u64,
    ) -> impl Iterator<Item = Result<Entry, StoreError>> {
        self.entries_between(row.key, 0, last).zip(1..).map(|(stored, cursor)| match stored? {
            stored if stored.cursor == cursor => stored.parse(),
            _ => Err(StoreError::Damaged { cursor, cause: "it is missing".into() }),
        })
    }

    /// The events after the cursor `after`, up to and including `last`, read a page at a time.
    pub(crate) fn entries_between(
        &self,
        key: i64,
        mut after: u64,
        last: u64,
    ) -> impl Iterator<Item = Result<Stored, StoreError>> {
        let mut page = Vec::new().into_iter();
        std::iter::from_fn(move || {
            if page.as_slice().is_empty() && after < last {
                match self.stored_after(key, after, last) {
                    Ok(next) => page = next.into_iter(),
                    Err(error) => return Some(Err(error)),
                }
            }
            page.next().inspect(|stored: &Stored| after = stored.cursor).map(Ok)
        })
    }

    fn stored_after(&self, key: i64, after: u64, last: u64) -> Result<Vec<Stored>, StoreError> {
        let clause = "cursor > ? AND cursor <= ? ORDER BY cursor LIMIT ?";
        self.read(|db| page(db, clause, params![key, signed(after), signed(last), PAGE_EVENTS]))
    }
}

impl Log {
    /// Stores all of `entries` or none. `summary` is the state after them.
    pub fn append(
        &mut self,
        entries: &[Entry],
        summary: &Summary,
        ends_draft: bool,
    ) -> Result<(), StoreError> {
        let running = summary.status() == Status::Running;
        let running_as = running.then(|| (summary.title.clone(), summary.run_schedule().cloned()));
        // Mid-turn, clients get the summary from memory and recovery replays the log, so a step
        // need not rewrite the row and its three indexes.
        let row_is_current = running && self.running_as == running_as;
        self.store.write(|db| {
            insert(db, self.key, entries)?;
            spending::record(db, &self.id, entries, summary)?;
            crate::inbox::record(db, &self.id, entries, summary)?;
            if ends_draft && self.has_draft {
                db.prepare_cached("DELETE FROM drafts WHERE session = ?")?.execute([self.key])?;
            }
            if !row_is_current {
                let sql = "UPDATE sessions SET title = ?, status = ?, updated_at = ?, summary = ?, fault = NULL
                           WHERE key = ?";
                let status = status_name(summary.status());
                let values = params![summary.title, status, summary.updated_at, to_json(summary)?, self.key];
                db.prepare_cached(sql)?.execute(values)?;
            }
            Ok(())
        })?;
        self.has_draft &= !ends_draft;
        self.running_as = running_as;
        Ok(())
    }

    pub fn add_to_draft(&mut self, text: &str) -> Result<(), StoreError> {
        let sql = "INSERT INTO drafts (session, text) VALUES (?, ?)";
        self.has_draft = true;
        self.store.write(|db| db.prepare_cached(sql)?.execute(params![self.key, text])).map(drop)
    }
}

impl Stored {
    fn parse(&self) -> Result<Entry, StoreError> {
        let Self { cursor, at, ref json } = *self;
        let damaged =
            |error: serde_json::Error| StoreError::Damaged { cursor, cause: error.to_string() };
        Ok(Entry { cursor, at, event: serde_json::from_slice(json).map_err(damaged)? })
    }

    /// People can still read the rest of a damaged session.
    pub(crate) fn parse_or_notice(&self) -> Entry {
        let Self { cursor, at, .. } = *self;
        self.parse().unwrap_or_else(|_| Entry {
            cursor,
            at,
            event: Event::Notice(format!("event {cursor} is damaged")),
        })
    }
}

fn insert(db: &Connection, key: i64, entries: &[Entry]) -> rusqlite::Result<()> {
    let mut insert =
        db.prepare_cached("INSERT INTO events (session, cursor, at, event) VALUES (?, ?, ?, ?)")?;
    for Entry { cursor, at, event } in entries {
        insert.execute(params![key, signed(*cursor), at, to_json(event)?])?;
    }
    Ok(())
}

pub(crate) fn page(
    db: &Connection,
    clause: &str,
    params: impl Params,
) -> rusqlite::Result<Vec<Stored>> {
    let sql = format!("SELECT cursor, at, event FROM events WHERE session = ? AND {clause}");
    let mut statement = db.prepare_cached(&sql)?;
    let mut rows = statement.query(params)?;
    let (mut page, mut bytes) = (Vec::new(), 0);
    while bytes < PAGE_BYTES
        && let Some(row) = rows.next()?
    {
        let json = row.get_ref(2)?.as_bytes()?.to_vec();
        bytes += json.len();
        page.push(Stored { cursor: row.get::<_, i64>(0)?.unsigned_abs(), at: row.get(1)?, json });
    }
    Ok(page)
}
