//! The table of sessions: finding, listing and deleting them without reading their logs.

use std::path::Path;

use qcr_core::env::Env;
use qcr_core::id::SessionId;
use qcr_core::state::{Status, Summary};
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Params, params, params_from_iter};

use crate::{Store, StoreError, to_json};

const SELECT: &str = "SELECT key, id, title, updated_at, summary, fault FROM sessions";
/// Enough to show that a name is ambiguous, and how.
const MAX_CANDIDATES: u32 = 5;

#[derive(Clone, Debug)]
pub struct Row {
    pub id: SessionId,
    pub summary: Summary,
    /// Why the session cannot be read.
    pub fault: Option<String>,
    pub(crate) key: i64,
}

pub enum Found {
    One(Box<Row>),
    None,
    Several(Vec<Row>),
}

#[derive(Default)]
pub struct Filter<'a> {
    pub project: Option<&'a Path>,
    pub status: Option<Status>,
    pub only_damaged: bool,
    pub only_started_by_person: bool,
    /// Lets the session of each schedule's latest run pass that.
    pub with_latest_runs: bool,
    /// From [`Page::next`].
    pub after: Option<(i64, i64)>,
}

pub struct Page {
    pub rows: Vec<Row>,
    pub next: Option<(i64, i64)>,
}

impl Store {
    pub fn session(&self, id: &SessionId) -> Result<Option<Row>, StoreError> {
        Ok(self.read(|db| rows(db, "WHERE id = ?", [id.as_str()]))?.pop())
    }

    /// Looks for an id that starts with `query`, and then for that title.
    pub fn find(&self, query: &str) -> Result<Found, StoreError> {
        let mut found = self.read(|db| {
            let prefix = query.to_ascii_lowercase();
            let by_id = rows(
                db,
                "WHERE id >= ?1 AND id < ?1 || 'z' LIMIT ?2",
                params![prefix, MAX_CANDIDATES],
            )?;
            if !by_id.is_empty() {
                return Ok(by_id);
            }
            rows(
                db,
                "WHERE title = ? ORDER BY updated_at DESC LIMIT ?",
                params![query, MAX_CANDIDATES],
            )
        })?;
        Ok(match found.len() {
            0 | 1 => found.pop().map_or(Found::None, |row| Found::One(Box::new(row))),
            _ => Found::Several(found),
        })
    }

    /// The most recently active first.
    pub fn list(&self, filter: &Filter<'_>, limit: u32) -> Result<Page, StoreError> {
        let (mut conditions, mut values) = (vec!["1"], Vec::<Value>::new());
        if let Some(project) = filter.project {
            conditions.push("project = ?");
            values.push(project.to_string_lossy().into_owned().into());
        }
        if let Some(status) =
            filter.status.map(status_name).or(filter.only_damaged.then_some("damaged"))
        {
            conditions.push("status = ?");
            values.push(status.to_owned().into());
        }
        if filter.only_started_by_person {
            conditions.push(
                "(iif(json_valid(summary), summary ->> 'origin', 'person') = 'person' OR ? AND id IN
                  (SELECT iif(json_valid(record), record ->> 'last_session', NULL) FROM schedules))",
            );
            values.push(filter.with_latest_runs.into());
        }
        if let Some((updated_at, key)) = filter.after {
            conditions.push("(updated_at, key) < (?, ?)");
            values.extend([updated_at.into(), key.into()]);
        }
        values.push((i64::from(limit) + 1).into());
        let clause = format!(
            "WHERE {} ORDER BY updated_at DESC, key DESC LIMIT ?",
            conditions.join(" AND ")
        );
        let mut rows = self.read(|db| rows(db, &clause, params_from_iter(values)))?;
        let has_more = rows.len() > limit as usize;
        rows.truncate(limit as usize);
        let next = rows.last().filter(|_| has_more).map(|row| (row.summary.updated_at, row.key));
        Ok(Page { rows, next })
    }

    /// The session's sub-agents, and its teammates from all the teams that it has led.
    pub fn owned_by(&self, owner: &SessionId) -> Result<Vec<Row>, StoreError> {
        self.read(|db| rows(db, "WHERE owner = ?", [owner.as_str()]))
    }

    /// Sessions that belong to no other and have had no event since `time`, the oldest first.
    pub fn idle_since(&self, time: i64, project: Option<&Path>) -> Result<Vec<Row>, StoreError> {
        let clause = "WHERE updated_at < ?1 AND (?2 IS NULL OR project = ?2)
                        AND (owner IS NULL OR owner NOT IN (SELECT id FROM sessions))
                      ORDER BY updated_at, key";
        self.read_aside(|db| rows(db, clause, params![time, project.map(Path::to_string_lossy)]))
    }

    pub fn count(&self, status: Status) -> Result<u32, StoreError> {
        let sql = "SELECT count(*) FROM sessions WHERE status = ?";
        self.read(|db| db.query_row(sql, [status_name(status)], |row| row.get(0)))
    }

    /// Deletes a session and its log, unless it has work. Tells whether it did. See [`Store::sweep`].
    pub fn delete(&self, id: &SessionId) -> Result<bool, StoreError> {
        let sql = "DELETE FROM sessions WHERE id = ? AND status IN ('idle', 'damaged')";
        Ok(self.write(|db| db.prepare_cached(sql)?.execute([id.as_str()]))? > 0)
    }

    /// Flags a session in lists. Its next successful commit clears the flag.
    pub fn mark_damaged(&self, id: &SessionId, fault: &str) -> Result<(), StoreError> {
        let sql = "UPDATE sessions SET status = 'damaged', fault = ? WHERE id = ?";
        self.write(|db| db.execute(sql, [fault, id.as_str()])).map(drop)
    }

    /// The variables that were safe to store; none if they cannot be read.
    pub fn stored_env(&self, id: &SessionId) -> Result<Env, StoreError> {
        let json: Option<String> = self.read(|db| {
            db.prepare_cached("SELECT env FROM sessions WHERE id = ?")?
                .query_row([id.as_str()], |row| row.get(0))
                .optional()
        })?;
        Ok(json.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default())
    }

    pub fn memorix_id(&self, id: &SessionId) -> Result<Option<String>, StoreError> {
        let sql = "SELECT memorix_id FROM sessions WHERE id = ?";
        self.read(|db| db.query_row(sql, [id.as_str()], |row| row.get(0)).optional())
            .map(Option::flatten)
    }

    pub fn set_memorix_id(&self, id: &SessionId, theirs: &str) -> Result<(), StoreError> {
        let sql = "UPDATE sessions SET memorix_id = ? WHERE id = ?";
        self.write(|db| db.execute(sql, [theirs, id.as_str()])).map(drop)
    }

    pub fn store_env(&self, id: &SessionId, env: &Env) -> Result<(), StoreError> {
        let sql = "UPDATE sessions SET env = ?1 WHERE id = ?2 AND env != ?1";
        self.write(|db| db.prepare_cached(sql)?.execute(params![to_json(env)?, id.as_str()]))
            .map(drop)
    }
}

pub(crate) fn owner(summary: &Summary) -> Option<&str> {
    summary.parent().map(SessionId::as_str)
}

/// Those that are still there, the parent first.
pub(crate) fn ancestors(db: &Connection, summary: &Summary) -> rusqlite::Result<Vec<Row>> {
    let mut found = Vec::<Row>::new();
    while let Some(id) = found.last().map_or(summary, |row| &row.summary).parent()
        && found.iter().all(|row| row.id != *id)
        && let Some(row) = rows(db, "WHERE id = ?", [id.as_str()])?.pop()
    {
        found.push(row);
    }
    Ok(found)
}

pub(crate) fn status_name(status: Status) -> &'static str {
    match status {
        Status::Idle => "idle",
        Status::Running => "running",
        Status::Waiting => "waiting",
    }
}

pub(crate) fn rows(
    db: &Connection,
    clause: &str,
    params: impl Params,
) -> rusqlite::Result<Vec<Row>> {
    let mut statement = db.prepare_cached(&format!("{SELECT} {clause}"))?;
    let found = statement.query_map(params, |row| {
        let (key, id, fault) = (row.get(0)?, row.get::<_, String>(1)?.into(), row.get(5)?);
        // One bad row must not hide the others.
        Ok(match serde_json::from_slice(row.get_ref(4)?.as_bytes()?) {
            Ok(summary) => Row { id, summary, fault, key },
            Err(error) => Row {
                id,
                summary: Summary {
                    title: row.get(2)?,
                    updated_at: row.get(3)?,
                    ..Summary::default()
                },
                fault: Some(format!("its summary is damaged ({error}); resume it to rebuild that")),
                key,
            },
        })
    })?;
    found.collect()
}
