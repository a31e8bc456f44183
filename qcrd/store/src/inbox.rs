//! Finished and failed work that nobody has seen, and notices.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use qcr_core::budget::STOPPED;
use qcr_core::event::{Entry, Event, Origin, Outcome, now};
use qcr_core::id::{SessionId, random_hex};
use qcr_core::message::Usage;
use qcr_core::state::Summary;
use rusqlite::{Connection, params};

use crate::sessions::ancestors;
use crate::{Store, StoreError, signed};

/// As many as a question's id has.
const ID_DIGITS: usize = 10;

/// The unseen turns of one session or one schedule, either all done or all failed.
pub struct Work {
    pub id: String,
    pub topic: String,
    pub schedule: Option<String>,
    pub failed: bool,
    pub turns: u32,
    /// Of them all, with their teammates'. It has no counts of cached or reasoning tokens.
    pub usage: Usage,
    /// These three are of the latest.
    pub session: SessionId,
    pub at: i64,
    pub text: String,
}

pub struct Notice {
    pub id: String,
    pub at: i64,
    pub session: Option<SessionId>,
    pub text: String,
}

/// Runs in the transaction that logs `entries`, so no crash can hide a turn's end.
pub(crate) fn record(
    db: &Connection,
    session: &SessionId,
    entries: &[Entry],
    summary: &Summary,
) -> rusqlite::Result<()> {
    for entry in entries {
        let Event::TurnEnded(end) = &entry.event else { continue };
        let lead;
        let (session, owner, failed, is_share) = match (&summary.origin, end.outcome) {
            (Origin::Parent { .. }, _) => continue,
            // The lead gets the result, or stops at the same budget, and its item has the cost.
            (Origin::Teammate { .. }, outcome)
                if matches!(outcome, Outcome::Done | Outcome::Cancelled)
                    || end.reason == STOPPED =>
            {
                lead = ancestors(db, summary)?.pop();
                let Some(lead) = lead.as_ref().filter(|it| it.summary.origin != Origin::Agent)
                else {
                    continue;
                };
                (&lead.id, &lead.summary, end.reason == STOPPED, true)
            }
            (_, Outcome::Cancelled) | (Origin::Agent, Outcome::Done) => continue,
            // The plan that it offers is the news.
            (_, Outcome::Done) if summary.question.is_some() => continue,
            (_, outcome) => (session, summary, outcome != Outcome::Done, false),
        };
        let schedule = if is_share { owner.run_schedule() } else { owner.schedule.as_ref() };
        let topic = format!("{}/{failed}", schedule.map_or(session.as_str(), String::as_str));
        let Usage { input, output, cost, unpriced, .. } = end.usage;
        let sql = "INSERT INTO unseen_turns VALUES (
                       ?1, coalesce((SELECT id FROM unseen_turns WHERE topic = ?1 LIMIT 1), ?2),
                       ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)";
        db.prepare_cached(sql)?.execute(params![
            topic,
            random_hex(ID_DIGITS),
            session.as_str(),
            signed(summary.turn_cursor),
            entry.at,
            schedule,
            failed,
            if failed { &end.reason } else { &summary.preview },
            signed(input),
            signed(output),
            cost,
            unpriced,
            is_share
        ])?;
    }
    Ok(())
}

impl Store {
    /// Failures first, and each kind oldest first.
    pub fn unseen_work(&self) -> Result<Vec<Work>, StoreError> {
        // With a single max(), SQLite takes the plain columns from the row that has it.
        let sql =
            "SELECT id, topic, schedule, failed, sum(NOT is_share) AS turns, session_id, at, text,
                          total(input), total(output), total(cost), total(unpriced),
                          max(iif(is_share, 0, rowid))
                   FROM unseen_turns GROUP BY topic HAVING turns > 0 ORDER BY failed DESC, at";
        self.read(|db| {
            let work = |row: &rusqlite::Row<'_>| {
                let total = |column| row.get::<_, f64>(column);
                Ok(Work {
                    id: row.get(0)?,
                    topic: row.get(1)?,
                    schedule: row.get(2)?,
                    failed: row.get(3)?,
                    turns: row.get(4)?,
                    session: row.get::<_, String>(5)?.into(),
                    at: row.get(6)?,
                    text: row.get(7)?,
                    usage: Usage {
                        input: total(8)? as u64,
                        output: total(9)? as u64,
                        cost: total(10)?,
                        unpriced: total(11)? > 0.0,
                        ..Usage::default()
                    },
                })
            };
            db.prepare(sql)?.query_map([], work)?.collect()
        })
    }

    /// The latest sessions of an item, each with where the first and the last of its turns began.
    pub fn unseen_spans(
        &self,
        id: &str,
        limit: u32,
    ) -> Result<Vec<(SessionId, RangeInclusive<u64>)>, StoreError> {
        let sql = "SELECT session_id, min(cursor), max(cursor) FROM unseen_turns
                   WHERE id = ? AND NOT is_share GROUP BY session_id ORDER BY max(rowid) DESC LIMIT ?";
        self.read(|db| {
            let span = |row: &rusqlite::Row<'_>| {
                let cursor = |column| row.get(column).map(i64::unsigned_abs);
                Ok((row.get::<_, String>(0)?.into(), cursor(1)?..=cursor(2)?))
            };
            db.prepare(sql)?.query_map(params![id, limit], span)?.collect()
        })
    }

    /// Takes a session's turns out of the inbox, and tells whether it had any there.
    pub fn mark_seen(&self, session: &SessionId) -> Result<bool, StoreError> {
        // Looking first spares most callers a write, and the sync that follows one.
        let sql = "SELECT 1 FROM unseen_turns WHERE session_id = ?";
        if !self.read(|db| db.prepare_cached(sql)?.exists([session.as_str()]))? {
            return Ok(false);
        }
        let sql = "DELETE FROM unseen_turns WHERE session_id = ?";
        self.write(|db| db.prepare_cached(sql)?.execute([session.as_str()])).map(|_| true)
    }

    /// Tells whether the key was new.
    pub fn post_notice(
        &self,
        key: &str,
        session: Option<&SessionId>,
        text: &str,
    ) -> Result<bool, StoreError> {
        let sql = "INSERT INTO notices (key, id, at, session_id, text) VALUES (?, ?, ?, ?, ?)
                   ON CONFLICT (key) DO NOTHING";
        let session = session.map(SessionId::as_str);
        let values = params![key, random_hex(ID_DIGITS), now(), session, text];
        Ok(self.write(|db| db.execute(sql, values))? > 0)
    }

    /// Oldest first.
    pub fn notices(&self) -> Result<Vec<Notice>, StoreError> {
        let sql = "SELECT id, at, session_id, text FROM notices WHERE id NOT NULL ORDER BY at";
        self.read(|db| {
            let notice = |row: &rusqlite::Row<'_>| {
                let session = row.get::<_, Option<String>>(2)?.map(SessionId::from);
                Ok(Notice { id: row.get(0)?, at: row.get(1)?, session, text: row.get(3)? })
            };
            db.prepare(sql)?.query_map([], notice)?.collect()
        })
    }

    pub fn dismiss(&self, ids: &[String]) -> Result<(), StoreError> {
        let among = "id IN (SELECT value FROM json_each(?))";
        self.write(|db| {
            let ids = crate::to_json(&ids)?;
            db.execute(&format!("DELETE FROM unseen_turns WHERE {among}"), [&ids])?;
            db.execute(&format!("UPDATE notices SET id = NULL, text = '' WHERE {among}"), [&ids])
        })
        .map(drop)
    }

    /// When the user was last notified of each topic.
    pub fn notified(&self) -> Result<HashMap<String, i64>, StoreError> {
        let sql = "SELECT topic, at FROM notified";
        self.read(|db| db.prepare(sql)?.query_map([], |row| row.try_into())?.collect())
    }

    /// Records that the user is notified of `topics` as of `at`, and forgets the `stale` ones.
    pub fn set_notified(&self, topics: &[&str], at: i64, stale: &[&str]) -> Result<(), StoreError> {
        self.write(|db| {
            for topic in stale {
                db.execute("DELETE FROM notified WHERE topic = ?", [topic])?;
            }
            topics.iter().try_for_each(|topic| {
                db.execute("REPLACE INTO notified VALUES (?, ?)", params![topic, at]).map(drop)
            })
        })
    }
}
