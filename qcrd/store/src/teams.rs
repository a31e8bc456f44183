//! Teams: each one's board, the parcels for its members, and the receipts of its calls.

use qcr_core::event::Origin;
use qcr_core::id::SessionId;
use rusqlite::types::Type;
use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Row, Store, StoreError, to_json};

/// Stored whole or not at all.
pub struct TeamChange<'a, B, P> {
    /// `None` leaves it as it is.
    pub board: Option<&'a B>,
    pub parcels: &'a [P],
    /// A call, and what it answered.
    pub receipt: Option<(&'a str, &'a str)>,
}

impl Store {
    /// The leads of all teams, the newest team first.
    pub fn team_leads(&self) -> Result<Vec<SessionId>, StoreError> {
        self.read(|db| {
            let mut leads = db.prepare("SELECT lead FROM teams ORDER BY rowid DESC")?;
            leads.query_map([], |row| row.get::<_, String>(0).map(Into::into))?.collect()
        })
    }

    pub fn leads_team(&self, id: &SessionId) -> Result<bool, StoreError> {
        self.read(|db| {
            db.prepare_cached("SELECT 1 FROM teams WHERE lead = ?")?.exists([id.as_str()])
        })
    }

    pub fn team<B: DeserializeOwned>(&self, lead: &SessionId) -> Result<Option<B>, StoreError> {
        self.read(|db| {
            let mut board = db.prepare_cached("SELECT board FROM teams WHERE lead = ?")?;
            board.query_row([lead.as_str()], |row| json(row, 0)).optional()
        })
    }

    pub fn change_team<B: Serialize, P: Serialize>(
        &self,
        lead: &SessionId,
        change: TeamChange<'_, B, P>,
    ) -> Result<(), StoreError> {
        let lead = lead.as_str();
        self.write(|db| {
            if let Some(board) = change.board {
                let sql = "INSERT INTO teams VALUES (?1, ?2) ON CONFLICT DO UPDATE SET board = ?2";
                db.prepare_cached(sql)?.execute([lead, &to_json(board)?])?;
            }
            for parcel in change.parcels {
                let sql = "INSERT INTO team_parcels (lead, parcel) VALUES (?, ?)";
                db.prepare_cached(sql)?.execute([lead, &to_json(parcel)?])?;
            }
            if let Some((call, answer)) = change.receipt {
                let sql = "INSERT INTO team_receipts VALUES (?, ?, ?)";
                db.prepare_cached(sql)?.execute([lead, call, answer])?;
            }
            Ok(())
        })
    }

    pub fn team_receipt(&self, lead: &SessionId, call: &str) -> Result<Option<String>, StoreError> {
        let sql = "SELECT answer FROM team_receipts WHERE lead = ? AND call = ?";
        self.read(|db| {
            db.prepare_cached(sql)?.query_row([lead.as_str(), call], |row| row.get(0)).optional()
        })
    }

    /// With their numbers, the oldest first.
    pub fn undelivered_parcels<P: DeserializeOwned>(
        &self,
        lead: &SessionId,
    ) -> Result<Vec<(i64, P)>, StoreError> {
        self.parcels(lead, "delivered = 0 ORDER BY number LIMIT ?", u32::MAX)
    }

    /// With their numbers, the newest first.
    pub fn delivered_parcels<P: DeserializeOwned>(
        &self,
        lead: &SessionId,
        limit: u32,
    ) -> Result<Vec<(i64, P)>, StoreError> {
        self.parcels(lead, "delivered = 1 ORDER BY number DESC LIMIT ?", limit)
    }

    pub fn mark_delivered(&self, number: i64) -> Result<(), StoreError> {
        let sql = "UPDATE team_parcels SET delivered = 1 WHERE number = ?";
        self.write(|db| db.prepare_cached(sql)?.execute([number])).map(drop)
    }

    pub fn delete_team(&self, lead: &SessionId) -> Result<(), StoreError> {
        self.write(|db| db.execute("DELETE FROM teams WHERE lead = ?", [lead.as_str()])).map(drop)
    }

    /// Every session that this one spawned, those of teams that were cleaned up too.
    pub fn teammates(&self, lead: &SessionId) -> Result<Vec<Row>, StoreError> {
        let mut owned = self.owned_by(lead)?;
        owned.retain(|row| matches!(row.summary.origin, Origin::Teammate { .. }));
        Ok(owned)
    }

    fn parcels<P: DeserializeOwned>(
        &self,
        lead: &SessionId,
        clause: &str,
        limit: u32,
    ) -> Result<Vec<(i64, P)>, StoreError> {
        let sql = format!("SELECT number, parcel FROM team_parcels WHERE lead = ? AND {clause}");
        self.read(|db| {
            let numbered = |row: &rusqlite::Row<'_>| Ok((row.get(0)?, json(row, 1)?));
            db.prepare_cached(&sql)?.query_map(params![lead.as_str(), limit], numbered)?.collect()
        })
    }
}

fn json<T: DeserializeOwned>(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_slice(row.get_ref(column)?.as_bytes()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into())
    })
}
