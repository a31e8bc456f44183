//! Opening the database and bringing its schema up to date.

use std::error::Error;
use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use rusqlite::{Connection, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

use crate::sync::Syncer;
use crate::{Store, StoreError};

/// A released migration never changes: add the next number.
const MIGRATIONS: &[M<'_>] = &[
    M::up(include_str!("../migrations/001_sessions.sql")),
    M::up(include_str!("../migrations/002_records.sql")),
    M::up(include_str!("../migrations/003_schedules.sql")),
    M::up(include_str!("../migrations/004_inbox.sql")),
    M::up(include_str!("../migrations/005_worktrees.sql")),
    M::up(include_str!("../migrations/006_teams.sql")),
    M::up(include_str!("../migrations/007_a2a.sql")),
    M::up(include_str!("../migrations/008_budgets.sql")),
];

/// qcrd is the only writer, so this only rides out someone's `sqlite3` shell.
const BUSY_TIMEOUT: Duration = Duration::from_millis(250);

impl Store {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let failed = |error: Box<dyn Error>| StoreError::Open {
            path: path.into(),
            cause: error.to_string(),
        };
        let (mut connection, version) = connect(path).map_err(failed)?;
        if version > MIGRATIONS.len() as i64 {
            return Err(StoreError::Newer { path: path.into() });
        }
        let wal = prepare(&mut connection, path).map_err(failed)?;
        Ok(Self { path: path.into(), connection: Mutex::new(connection), syncer: Syncer::new(wal) })
    }

    /// What SQLite finds wrong with the file. It reads all of it.
    pub fn faults(&self) -> Result<Vec<String>, StoreError> {
        let sql = "SELECT * FROM pragma_quick_check WHERE quick_check != 'ok'";
        self.read_aside(|db| db.prepare(sql)?.query_map([], |row| row.get(0))?.collect())
    }

    /// Folds the write-ahead log into the database, so that the next start has nothing to replay.
    pub fn checkpoint(&self) -> Result<(), StoreError> {
        self.read(|db| db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"))
    }
}

fn connect(path: &Path) -> Result<(Connection, i64), Box<dyn Error>> {
    // SQLite gives its side files the mode of this one.
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok((connection, version))
}

/// Returns the write-ahead log. SQLite holds no lock on that file, so opening it here drops none.
fn prepare(connection: &mut Connection, path: &Path) -> Result<File, Box<dyn Error>> {
    // On macOS, a plain fsync would let a checkpoint drop synced commits before their pages are safe.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = NORMAL;
         PRAGMA checkpoint_fullfsync = ON;
         PRAGMA foreign_keys = ON;
         PRAGMA secure_delete = ON;
         PRAGMA cache_size = -512;
         PRAGMA journal_size_limit = 8388608;",
    )?;
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    connection.set_prepared_statement_cache_capacity(32);
    Migrations::from_slice(MIGRATIONS).to_latest(connection)?;
    // The name is that of the file behind any link.
    let mut wal = path.canonicalize()?.into_os_string();
    wal.push("-wal");
    Ok(File::open(wal)?)
}
