//! Full-text search over every session's log.

mod index;
mod words;

use std::collections::HashMap;
use std::path::Path;

use rusqlite::{Connection, params};

use crate::events::page;
use crate::sessions::rows;
use crate::{Row, Store, StoreError};

const CURSOR_BITS: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speaker {
    User,
    Agent,
    Tool,
}

/// A session that holds all that was asked for, and its best event.
pub struct Hit {
    pub row: Row,
    pub cursor: u64,
    pub speaker: Speaker,
    pub snippet: String,
}

impl Store {
    /// The sessions that hold every word of `query`, the most recently active first. It may take long.
    pub fn search(
        &self,
        query: &str,
        project: Option<&Path>,
        limit: usize,
    ) -> Result<Vec<Hit>, StoreError> {
        let terms = words::terms(query);
        if terms.is_empty() {
            return Ok(Vec::new());
        }
        self.catch_up()?;
        self.read_aside(|db| {
            let best = best_events(db, &terms)?;
            let sql = "SELECT key FROM sessions WHERE ?1 IS NULL OR project = ?1
                       ORDER BY updated_at DESC, key DESC";
            let mut latest = db.prepare(sql)?;
            let mut keys = latest.query([project.map(Path::to_string_lossy)])?;
            let mut hits = Vec::new();
            while hits.len() < limit.min(best.len())
                && let Some(key) = keys.next()?
            {
                if let Some(event) = best.get(&key.get(0)?) {
                    hits.extend(hit(db, *event, &terms)?);
                }
            }
            Ok(hits)
        })
    }
}

fn row_id(session: i64, cursor: u64) -> i64 {
    session << CURSOR_BITS | i64::from(cursor as u32)
}

/// For each session with all the terms: the first event that has them all, or else the first term.
fn best_events(db: &Connection, terms: &[&str]) -> rusqlite::Result<HashMap<i64, i64>> {
    let mut statement =
        db.prepare("SELECT rowid FROM search WHERE search MATCH ? ORDER BY rowid")?;
    let mut first_events = |expression: &str| {
        let mut first = HashMap::new();
        for event in statement.query_map([expression], |row| row.get::<_, i64>(0))? {
            let event = event?;
            first.entry(event >> CURSOR_BITS).or_insert(event);
        }
        Ok::<_, rusqlite::Error>(first)
    };
    let expressions: Vec<_> = terms.iter().map(|term| words::expression(term)).collect();
    let Some((first, others)) = expressions.split_first() else { return Ok(HashMap::new()) };
    let mut best = first_events(first)?;
    for expression in others {
        let also = first_events(expression)?;
        best.retain(|session, _| also.contains_key(session));
    }
    if !others.is_empty() {
        best.extend(first_events(&expressions.join(" AND "))?);
    }
    Ok(best)
}

/// `None` if the event has been damaged since it was indexed.
fn hit(db: &Connection, event: i64, terms: &[&str]) -> rusqlite::Result<Option<Hit>> {
    let (session, cursor) = (event >> CURSOR_BITS, event as u32);
    let stored = page(db, "cursor = ?", params![session, cursor])?.pop();
    let said = stored.and_then(|stored| index::said(stored.parse_or_notice().event));
    let row = rows(db, "WHERE key = ?", [session])?.pop();
    Ok(row.zip(said).map(|(row, (speaker, text))| Hit {
        row,
        cursor: cursor.into(),
        speaker,
        snippet: words::snippet(&text, terms),
    }))
}
