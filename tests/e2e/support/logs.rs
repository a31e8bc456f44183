//! The sessions' logs, read from the database and folded as the daemon folds them.

use std::collections::BTreeMap;

use qcr_core::event::{CallResult, Entry, Event, Input};
use qcr_core::state::{State, Status, Summary};
use rusqlite::{Connection, OpenFlags};

use super::World;

#[derive(Default)]
pub struct Logs {
    /// By session id.
    pub sessions: BTreeMap<String, Log>,
    last_row: i64,
}

#[derive(Default)]
pub struct Log {
    pub events: Vec<Event>,
    pub state: State,
}

impl Logs {
    pub fn of(world: &World) -> Self {
        let mut logs = Self::default();
        logs.catch_up(world);
        logs
    }

    /// Reads the new events, and checks that each survives JSON and that the stored rows are their fold.
    pub fn catch_up(&mut self, world: &World) {
        // A connection that may write would tidy up after a crash, which is the next daemon's job.
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY;
        let mut database =
            Connection::open_with_flags(world.qcr_home().join("qcr.db"), flags).unwrap();
        let snapshot = database.transaction().unwrap();
        let sql =
            "SELECT events.rowid, id, cursor, at, event FROM events JOIN sessions ON key = session
                   WHERE events.rowid > ? ORDER BY events.rowid";
        let mut events = snapshot.prepare(sql).unwrap();
        let mut changed = Vec::new();
        for row in events.query_map([self.last_row], |row| row.try_into()).unwrap() {
            let (number, id, cursor, at, json): (i64, String, u32, i64, String) = row.unwrap();
            let event: Event = serde_json::from_str(&json).unwrap();
            assert_eq!(serde_json::to_string(&event).unwrap(), json, "an event changes in JSON");
            let log = self.sessions.entry(id.clone()).or_default();
            log.events.push(event.clone());
            assert_eq!(cursor as usize, log.events.len(), "a gap in the log of {id}");
            log.state.apply(Entry { cursor: cursor.into(), at, event });
            self.last_row = number;
            changed.push(id);
        }
        changed.dedup();
        for id in changed {
            let sql = "SELECT summary FROM sessions WHERE id = ?";
            let json: String = snapshot.query_row(sql, [&id], |row| row.get(0)).unwrap();
            let stored: Summary = serde_json::from_str(&json).unwrap();
            let folded = &*self.sessions[&id].state.summary;
            // While a turn runs, the row is not rewritten for each step.
            if [&stored, folded].iter().any(|summary| summary.status() != Status::Running) {
                assert_eq!(&stored, folded, "the stored summary is not the fold of the log");
            }
        }
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.sessions.values().flat_map(|log| &log.events)
    }

    /// All that were ever queued.
    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.events().filter_map(|event| match event {
            Event::InputQueued(input) => Some(input),
            _ => None,
        })
    }

    pub fn results(&self) -> impl Iterator<Item = &CallResult> {
        self.events().filter_map(|event| match event {
            Event::CallFinished(result) => Some(result),
            _ => None,
        })
    }
}
