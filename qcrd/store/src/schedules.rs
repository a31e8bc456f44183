//! Schedules and their runs. Their JSON is a stored format: add fields, and rename nothing.

use std::path::PathBuf;

use qcr_core::budget::Budget;
use qcr_core::env::Env;
use qcr_core::event::{Options, Outcome, Terms};
use qcr_core::id::SessionId;
use qcr_core::message::Usage;
use rusqlite::{Connection, Params, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Store, StoreError, to_json};

const KEPT_RUNS: u32 = 1_000;
/// How long an ended schedule's runs can still be looked up.
const KEPT_ENDED_MS: i64 = 30 * 86_400_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Schedule {
    pub id: String,
    /// As it was typed at `created_at`. Empty if only file changes fire it.
    pub when: String,
    /// Empty for a machine whose zone has no name.
    pub zone: String,
    pub once: bool,
    pub prompt: String,
    pub by_model: bool,
    /// `None` for a fresh session each time, which is made from `options` and `env`.
    pub session: Option<SessionId>,
    pub directory: PathBuf,
    pub options: Options,
    /// The variables that hold no secret.
    pub env: Env,
    pub terms: Terms,
    /// What its runs may spend in a day, in place of the setting.
    pub day_budget: Option<Budget>,
    /// A firing reaches the model only if this command succeeds.
    pub condition: Option<String>,
    pub watch: Vec<String>,
    pub created_at: i64,
    pub expires_at: Option<i64>,
    /// Each firing comes this many milliseconds after its time.
    pub jitter: i64,

    pub standing: Standing,
    /// The time of the earliest firing that has not been dealt with.
    pub due: Option<i64>,
    /// Firings before `due` were skipped.
    pub is_behind: bool,
    pub last_run_at: Option<i64>,
    /// In a row.
    pub failures: u32,
    /// The number of the latest run.
    pub runs: u32,
    /// The firing whose condition is being tried.
    pub checking: Option<Run>,
    pub open: Option<Run>,
    /// Where the latest run took place.
    pub last_session: Option<SessionId>,
    /// The latest run, if it counts firings that started nothing. More of its kind are added to it.
    pub tally: Option<Run>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Active,
    Paused(String),
    Ended {
        at: i64,
        reason: String,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub number: u32,
    pub fate: Fate,
    pub reason: String,
    /// How many firings it stands for.
    pub firings: u64,
    /// When the first of them was meant to be.
    pub due: i64,
    pub started_at: i64,
    pub ended_at: Option<i64>,
    pub is_late: bool,
    pub session: Option<SessionId>,
    /// What the model is told beside the prompt. It is dropped once the session has it.
    pub details: String,
    /// The session's cursor before the run's input, once that is queued.
    pub after: Option<u64>,
    /// The ledger's last request before it.
    pub ledger: i64,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    #[default]
    Open,
    Skipped,
    /// The condition did not hold.
    Unmet,
    Ended(Outcome),
}

impl Schedule {
    pub fn ended_at(&self) -> Option<i64> {
        if let Standing::Ended { at, .. } = self.standing { Some(at) } else { None }
    }
}

impl Store {
    /// Adds it unless its session has `limit` already, and tells whether it did. Those with no
    /// session count together.
    pub fn add_schedule(&self, schedule: &Schedule, limit: u32) -> Result<bool, StoreError> {
        let sql = "INSERT INTO schedules SELECT ?1, ?2, NULL, ?3
                   WHERE (SELECT count(*) FROM schedules WHERE session IS ?2 AND ended_at IS NULL) < ?4";
        let session = schedule.session.as_ref().map(SessionId::as_str);
        self.write(|db| {
            let long_ago = schedule.created_at - KEPT_ENDED_MS;
            db.execute("DELETE FROM schedules WHERE ended_at < ?", [long_ago])?;
            Ok(db.execute(sql, params![schedule.id, session, to_json(schedule)?, limit])? > 0)
        })
    }

    pub fn schedule(&self, id: &str) -> Result<Option<Schedule>, StoreError> {
        self.read(|db| one(db, id))
    }

    /// Those of one session or of all, the oldest first.
    pub fn schedules(&self, session: Option<&SessionId>) -> Result<Vec<Schedule>, StoreError> {
        let sql = "SELECT record FROM schedules WHERE ?1 IS NULL OR session = ?1 ORDER BY rowid";
        self.read(|db| records(db, sql, [session.map(SessionId::as_str)]))
    }

    /// Whether some schedule may yet run in this session.
    pub fn has_schedules(&self, session: &SessionId) -> Result<bool, StoreError> {
        let sql = "SELECT 1 FROM schedules WHERE session = ? AND ended_at IS NULL";
        self.read(|db| db.prepare_cached(sql)?.exists([session.as_str()]))
    }

    /// Changes a schedule and saves the runs that `change` returns, in one transaction.
    pub fn change_schedule<R: IntoIterator<Item = Run>>(
        &self,
        id: &str,
        change: impl FnOnce(&mut Schedule) -> R,
    ) -> Result<Option<Schedule>, StoreError> {
        self.write(|db| {
            let Some(mut schedule) = one(db, id)? else { return Ok(None) };
            for run in change(&mut schedule) {
                let sql = "INSERT OR REPLACE INTO schedule_runs VALUES (?, ?, ?)";
                db.execute(sql, params![id, run.number, to_json(&run)?])?;
                let sql = "DELETE FROM schedule_runs WHERE schedule = ? AND number <= ?";
                db.execute(sql, params![id, run.number.saturating_sub(KEPT_RUNS)])?;
            }
            let sql = "UPDATE schedules SET ended_at = ?, record = ? WHERE id = ?";
            db.execute(sql, params![schedule.ended_at(), to_json(&schedule)?, id])?;
            Ok(Some(schedule))
        })
    }

    pub fn delete_schedule(&self, id: &str) -> Result<(), StoreError> {
        self.write(|db| db.execute("DELETE FROM schedules WHERE id = ?", [id])).map(drop)
    }

    /// With the run in progress, the latest first.
    pub fn schedule_runs(&self, id: &str) -> Result<Vec<Run>, StoreError> {
        let sql = "SELECT record FROM schedule_runs WHERE schedule = ?";
        self.read(|db| {
            let mut runs: Vec<Run> = records(db, sql, [id])?;
            runs.extend(one(db, id)?.and_then(|schedule| schedule.open));
            runs.sort_by_key(|run| std::cmp::Reverse(run.number));
            Ok(runs)
        })
    }
}

fn one(db: &Connection, id: &str) -> rusqlite::Result<Option<Schedule>> {
    Ok(records(db, "SELECT record FROM schedules WHERE id = ?", [id])?.pop())
}

/// One damaged record must not stop the others.
fn records<T: DeserializeOwned>(
    db: &Connection,
    sql: &str,
    params: impl Params,
) -> rusqlite::Result<Vec<T>> {
    let mut statement = db.prepare_cached(sql)?;
    let parsed = statement.query_map(params, |row| {
        let record = serde_json::from_slice(row.get_ref(0)?.as_bytes()?);
        Ok(record.inspect_err(|error| tracing::error!("a schedule is damaged: {error}")).ok())
    })?;
    parsed.filter_map(Result::transpose).collect()
}
