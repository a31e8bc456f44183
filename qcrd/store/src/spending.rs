//! The ledger of model requests.

use std::path::Path;

use qcr_core::event::{CallResult, Entry, Event};
use qcr_core::id::SessionId;
use qcr_core::message::Usage;
use qcr_core::state::Summary;
use qcr_core::tool::Output;
use rusqlite::{Connection, params};

use crate::sessions::ancestors;
use crate::{Store, StoreError, signed};

/// One request. Its text is borrowed from the row that is being read.
pub struct Spent<'a> {
    /// Counts the requests of all sessions, in order.
    pub request: i64,
    pub at: i64,
    pub session_id: &'a str,
    pub turn_id: &'a str,
    pub project: &'a str,
    pub provider: &'a str,
    pub model: &'a str,
    pub is_compaction: bool,
    pub usage: Usage,
}

#[derive(Default)]
pub struct SpendingFilter<'a> {
    pub since: Option<i64>,
    pub before: Option<i64>,
    pub project: Option<&'a Path>,
    /// An id, or the start of one.
    pub session: Option<&'a str>,
}

impl Store {
    /// Shows `visit` each request that passes, the latest first. It may take long.
    pub fn spending(
        &self,
        filter: &SpendingFilter<'_>,
        mut visit: impl FnMut(Spent<'_>),
    ) -> Result<(), StoreError> {
        let sql =
            "SELECT request, at, session_id, turn_id, project, provider, model, is_compaction,
                          input, output, cache_read, cache_write, reasoning, cost, unpriced
                   FROM spending
                   WHERE (?1 IS NULL OR at >= ?1) AND (?2 IS NULL OR at < ?2)
                     AND (?3 IS NULL OR project = ?3)
                     AND (?4 IS NULL OR substr(session_id, 1, length(?4)) = ?4)
                   ORDER BY request DESC";
        let project = filter.project.map(Path::to_string_lossy);
        self.read_aside(|db| {
            let mut statement = db.prepare(sql)?;
            let mut rows =
                statement.query(params![filter.since, filter.before, project, filter.session])?;
            while let Some(row) = rows.next()? {
                let text = |column| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_str()?);
                let count = |column| row.get(column).map(i64::unsigned_abs);
                visit(Spent {
                    request: row.get(0)?,
                    at: row.get(1)?,
                    session_id: text(2)?,
                    turn_id: text(3)?,
                    project: text(4)?,
                    provider: text(5)?,
                    model: text(6)?,
                    is_compaction: row.get(7)?,
                    usage: Usage {
                        input: count(8)?,
                        output: count(9)?,
                        cache_read: count(10)?,
                        cache_write: count(11)?,
                        reasoning: count(12)?,
                        cost: row.get(13)?,
                        unpriced: row.get(14)?,
                    },
                });
            }
            Ok(())
        })
    }
}

/// Enters the requests among `entries`. `summary` is the state after them.
pub(crate) fn record(
    db: &Connection,
    id: &SessionId,
    entries: &[Entry],
    summary: &Summary,
) -> rusqlite::Result<()> {
    let sql = "INSERT INTO spending VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    for (index, entry) in entries.iter().enumerate() {
        let (by, usage, is_compaction) = match &entry.event {
            Event::Replied { reply, .. } => (&reply.by, reply.usage, false),
            Event::Summarised { by, usage } => (by, *usage, true),
            Event::CallFinished(CallResult {
                output: Output { spent: Some((by, usage)), .. },
                ..
            }) => (by, *usage, false),
            _ => continue,
        };
        let ended = entries[index..].iter().find_map(|later| match &later.event {
            Event::TurnEnded(end) => Some(&end.input_id),
            _ => None,
        });
        let turn = ended.or(summary.turn.as_ref().map(|(input_id, _)| input_id));
        // A reply that was cut off was paid for, but its server never said how much.
        let unpriced = usage.unpriced || usage == Usage::default() || !usage.cost.is_finite();
        let ancestors = ancestors(db, summary)?;
        let root = ancestors.last().map_or(summary, |row| &row.summary);
        db.prepare_cached(sql)?.execute(params![
            entry.at,
            id.as_str(),
            turn.map_or("", |turn| turn.as_str()),
            summary.main_project().to_string_lossy(),
            by.provider,
            by.model,
            is_compaction,
            signed(usage.input),
            signed(usage.output),
            signed(usage.cache_read),
            signed(usage.cache_write),
            signed(usage.reasoning),
            if usage.cost.is_finite() { usage.cost } else { 0.0 },
            unpriced,
            String::from_iter(ancestors.iter().flat_map(|row| [row.id.as_str(), " "])),
            root.run_schedule().or(summary.run_schedule()),
        ])?;
    }
    Ok(())
}
