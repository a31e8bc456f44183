//! Finished and failed work that nobody has seen, and notices.

use qcr_core::event::now;
use qcr_core::id::{SessionId, random_hex};
use rusqlite::params;

use crate::{Store, StoreError};

impl Store {
    /// Tells whether the key was new.
    pub fn post_notice(
        &self,
        key: &str,
        session: Option<&SessionId>,
        text: &str,
    ) -> Result<bool, StoreError> {
        let sql = "INSERT INTO notices (key, id, at, session_id, text) VALUES (?, ?, ?, ?, ?)
                   ON CONFLICT (key) DO NOTHING";
        let values = params![key, random_hex(10), now(), session.map(SessionId::as_str), text];
        Ok(self.write(|db| db.execute(sql, values))? > 0)
    }
}
