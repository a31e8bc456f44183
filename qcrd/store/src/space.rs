//! Giving the disk back what deleted sessions took.

use rusqlite::Connection;

use crate::{Store, StoreError};

impl Store {
    /// Takes the words of deleted sessions out of the index, and their pages out of the file.
    pub fn sweep(&self) -> Result<(), StoreError> {
        self.wipe_deleted()?;
        // A whole VACUUM would stall every session, and need the file's size again in free space.
        self.in_steps(free_some)?;
        self.checkpoint()
    }

    /// The database's size in bytes, once its write-ahead log is folded in.
    pub fn size(&self) -> Result<u64, StoreError> {
        let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        self.read(|db| db.query_row(sql, [], |row| row.get(0))).map(i64::unsigned_abs)
    }
}

fn free_some(db: &Connection) -> rusqlite::Result<bool> {
    // It gives a row for each page, and frees the next only when that row is taken.
    let mut statement = db.prepare_cached("PRAGMA incremental_vacuum(256)")?;
    let freed = statement.query_map([], |_| Ok(()))?.collect::<Result<Vec<_>, _>>()?;
    Ok(!freed.is_empty())
}
