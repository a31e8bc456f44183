//! The ledger as budgets read it, and their renewals.

use qcr_core::budget::Allowance;
use qcr_core::event::now;
use qcr_core::id::{InputId, SessionId};
use qcr_core::message::Usage;
use rusqlite::{Connection, OptionalExtension, params};

use crate::{Store, StoreError};

/// A request may be entered this long after the clock was read.
const IN_FLIGHT_MS: i64 = 10_000;

/// Whose requests count.
#[derive(Clone, Debug)]
pub enum Spender {
    Everyone,
    /// With its descendants, deleted ones too.
    Session(SessionId),
    /// Its runs, with all that follows from them.
    Schedule(String),
}

/// A spender's part of a stretch of the ledger.
pub struct Share {
    pub last_request: i64,
    pub usage: Usage,
    /// The tokens that `usage.cost` leaves out.
    pub unpriced_tokens: u64,
    /// Requests whose server told no token counts.
    pub uncounted: u64,
}

impl Store {
    /// The last request before `at`. Within that millisecond, a session's other turns came before `turn`.
    /// So did any whose time is still to come, since the clock has been set back.
    pub fn last_request_before(
        &self,
        at: i64,
        turn: Option<(&SessionId, &InputId)>,
    ) -> Result<i64, StoreError> {
        let sql = "SELECT request FROM spending
                   WHERE at < ?1 OR at = ?1 AND session_id = ?2 AND turn_id != ?3
                      OR ?3 NOT NULL AND at > ?4
                   ORDER BY request DESC LIMIT 1";
        let (session, turn) = turn.map(|(session, turn)| (session.as_str(), turn.as_str())).unzip();
        let values = params![at, session, turn, now() + IN_FLIGHT_MS];
        self.read(|db| db.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional())
            .map(Option::unwrap_or_default)
    }

    /// The spender's part of the ledger after `request`, a page at a time.
    pub fn shares_after(
        &self,
        mut request: i64,
        spender: &Spender,
    ) -> impl Iterator<Item = Result<Share, StoreError>> {
        std::iter::from_fn(move || {
            let share = self.read(|db| share_after(db, request, spender)).transpose()?;
            request = share.as_ref().map_or(i64::MAX, |share| share.last_request);
            Some(share)
        })
    }

    /// How often the account was renewed, and the last request before the latest time.
    pub fn renewals(&self, account: &str) -> Result<(u32, i64), StoreError> {
        let sql = "SELECT count, request FROM renewals WHERE account = ?";
        self.read(|db| {
            db.prepare_cached(sql)?.query_row([account], |row| row.try_into()).optional()
        })
        .map(Option::unwrap_or_default)
    }

    /// Replaces this allowance by a new one, unless that has been done.
    pub fn renew(&self, Allowance { account, renewals, .. }: &Allowance) -> Result<(), StoreError> {
        let sql = "INSERT INTO renewals VALUES (?1, ?2 + 1, (SELECT coalesce(max(request), 0) FROM spending))
                   ON CONFLICT DO UPDATE SET count = excluded.count, request = excluded.request
                   WHERE count = ?2";
        self.write(|db| db.execute(sql, params![account, renewals])).map(drop)
    }
}

fn share_after(
    db: &Connection,
    request: i64,
    spender: &Spender,
) -> rusqlite::Result<Option<Share>> {
    let sql = "SELECT max(request) FROM (SELECT request FROM spending WHERE request > ? ORDER BY request LIMIT 2000)";
    let last: Option<i64> = db.prepare_cached(sql)?.query_row([request], |row| row.get(0))?;
    let Some(last_request) = last else { return Ok(None) };
    let (session, schedule) = match spender {
        Spender::Everyone => (None, None),
        Spender::Session(id) => (Some(id.as_str()), None),
        Spender::Schedule(id) => (None, Some(id)),
    };
    let sql = "SELECT total(input), total(output), total(cache_read), total(cache_write),
                      total(reasoning), total(cost), total(unpriced AND input > 0),
                      total(iif(unpriced AND cost = 0, 1.0 * input + output, 0)), total(input = 0)
               FROM spending WHERE request > ?1 AND request <= ?2
               AND (?3 IS NULL OR session_id = ?3 OR instr(ancestors, ?3 || ' '))
               AND (?4 IS NULL OR schedule = ?4)";
    db.prepare_cached(sql)?.query_row(params![request, last_request, session, schedule], |row| {
        // Summed as floats, which no count from a server can overflow.
        let count = |column| row.get(column).map(|count: f64| count as u64);
        let usage = Usage {
            input: count(0)?,
            output: count(1)?,
            cache_read: count(2)?,
            cache_write: count(3)?,
            reasoning: count(4)?,
            cost: row.get(5)?,
            unpriced: count(6)? > 0,
        };
        Ok(Some(Share { last_request, usage, unpriced_tokens: count(7)?, uncounted: count(8)? }))
    })
}
