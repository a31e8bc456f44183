//! The SQLite database of qcrd.
//!
//! A commit takes some tens of microseconds and survives `kill -9`, so callers make it in line.
//! Surviving a power cut takes [`Store::sync`], which happens within a second of any commit, or
//! sooner for a caller that waits for it.

pub mod a2a;
pub mod budgets;
mod error;
mod events;
pub mod inbox;
mod open;
mod repair;
pub mod schedules;
mod search;
mod sessions;
mod space;
mod spending;
mod sync;
pub mod teams;
pub mod worktrees;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::StoreError;
pub use events::Log;
pub use repair::Repaired;
use rusqlite::{Connection, OpenFlags};
pub use search::{Hit, Speaker};
pub use sessions::{Filter, Found, Page, Row};
pub use spending::{SpendingFilter, Spent};
pub use worktrees::Worktree;

pub struct Store {
    path: PathBuf,
    /// Long reads take it a page at a time, so no session waits long to commit.
    connection: Mutex<Connection>,
    syncer: sync::Syncer,
}

impl Store {
    fn lock(&self) -> MutexGuard<'_, Connection> {
        // A panic rolls its transaction back, which leaves the connection sound.
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        query(&self.lock()).map_err(|source| StoreError::Read { path: self.path.clone(), source })
    }

    /// For a long read: on one snapshot and a connection of its own, so that no commit waits.
    fn read_aside<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let read = || query(&*Connection::open_with_flags(&self.path, flags)?.transaction()?);
        read().map_err(|source| StoreError::Read { path: self.path.clone(), source })
    }

    /// Runs `change` in one transaction.
    fn write<T>(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let committed = || {
            let mut connection = self.lock();
            let transaction = connection.transaction()?;
            let value = change(&transaction)?;
            transaction.commit().map(|()| value)
        };
        let value =
            committed().map_err(|source| StoreError::Write { path: self.path.clone(), source })?;
        self.syncer.note_commit();
        Ok(value)
    }

    /// Commits `step` until it finds nothing to do.
    fn in_steps(
        &self,
        mut step: impl FnMut(&Connection) -> rusqlite::Result<bool>,
    ) -> Result<(), StoreError> {
        while self.write(&mut step)? {
            // The lock is not fair, and would otherwise come straight back here.
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
        Ok(())
    }
}

fn to_json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value)
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

/// SQLite has no unsigned numbers.
fn signed(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
