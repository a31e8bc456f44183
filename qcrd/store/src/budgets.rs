//! The ledger as budgets read it, and their renewals.

use qcr_core::budget::Allowance;
use qcr_core::event::now;
use qcr_core::id::{InputId, SessionId};
use rusqlite::{OptionalExtension, params};

use crate::{Store, StoreError};

/// A request may be entered this long after the clock was read.
const IN_FLIGHT_MS: i64 = 10_000;

/// One session's part of a stretch of the ledger.
pub struct Share {
    pub session: SessionId,
    pub last_request: i64,
    pub cost: f64,
    pub tokens: u64,
    /// Of `tokens`, those that `cost` leaves out.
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

    /// A page of the ledger after `request`, summed by session. It is empty at the end.
    pub fn shares_after(&self, request: i64) -> Result<Vec<Share>, StoreError> {
        let sql = "SELECT session_id, max(request), total(cost), total(input) + total(output),
                          total(iif(unpriced AND cost = 0, 1.0 * input + output, 0)), total(input = 0)
                   FROM (SELECT * FROM spending WHERE request > ? ORDER BY request LIMIT 2000)
                   GROUP BY session_id";
        self.read(|db| {
            let mut statement = db.prepare_cached(sql)?;
            let shares = statement.query_map([request], |row| {
                // Summed as floats, which no count from a server can overflow.
                let count = |column| row.get(column).map(|count: f64| count as u64);
                Ok(Share {
                    session: row.get::<_, String>(0)?.into(),
                    last_request: row.get(1)?,
                    cost: row.get(2)?,
                    tokens: count(3)?,
                    unpriced_tokens: count(4)?,
                    uncounted: count(5)?,
                })
            })?;
            shares.collect()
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
    pub fn renew(&self, Allowance { account, renewals }: &Allowance) -> Result<(), StoreError> {
        let sql = "INSERT INTO renewals VALUES (?1, ?2 + 1, (SELECT coalesce(max(request), 0) FROM spending))
                   ON CONFLICT DO UPDATE SET count = excluded.count, request = excluded.request
                   WHERE count = ?2";
        self.write(|db| db.execute(sql, params![account, renewals])).map(drop)
    }
}
