//! Opening the database and bringing its schema up to date.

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
pub(crate) const MIGRATIONS: &[M<'_>] = &[
    M::up(include_str!("../migrations/001_sessions.sql")),
    M::up(include_str!("../migrations/002_records.sql")),
    M::up(include_str!("../migrations/003_schedules.sql")),
    M::up(include_str!("../migrations/004_inbox.sql")),
    M::up(include_str!("../migrations/005_worktrees.sql")),
    M::up(include_str!("../migrations/006_teams.sql")),
    M::up(include_str!("../migrations/007_a2a.sql")),
    M::up(include_str!("../migrations/008_budgets.sql")),
    M::up(include_str!("../migrations/009_owners.sql")),
];

/// qcrd is the only writer, so this only rides out someone's `sqlite3` shell.
const BUSY_TIMEOUT: Duration = Duration::from_millis(250);

impl Store {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let connection = connect(path, MIGRATIONS.len())?;
        // The name is that of the file behind any link.
        let mut wal = path.canonicalize().map_err(StoreError::at(path))?.into_os_string();
        wal.push("-wal");
        // SQLite holds no lock on that file, so opening it here drops none.
        let wal = File::open(&wal).map_err(StoreError::at(wal.as_ref()))?;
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

/// Opens or makes the database, with its schema brought up to version `wanted`.
pub(crate) fn connect(path: &Path, wanted: usize) -> Result<Connection, StoreError> {
    // SQLite gives its side files the mode of this one.
    OpenOptions::new()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
        .map_err(StoreError::at(path))?;
    let failed = |source| StoreError::Open { path: path.into(), source };
    let mut connection = Connection::open(path).map_err(failed)?;
    connection.busy_timeout(BUSY_TIMEOUT).map_err(failed)?;
    let version = connection.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0));
    match version.map_err(failed)? {
        // It can only be chosen before the first page is written.
        0 => connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL").map_err(failed)?,
        version if version > MIGRATIONS.len() as i64 => {
            return Err(StoreError::Newer { path: path.into() });
        }
        _ => {}
    }
    configure(&mut connection).map_err(failed)?;
    match Migrations::from_slice(MIGRATIONS).to_version(&mut connection, wanted) {
        Ok(()) => Ok(connection),
        Err(rusqlite_migration::Error::RusqliteError { err, .. }) => Err(failed(err)),
        Err(source) => Err(StoreError::Upgrade { path: path.into(), source: source.into() }),
    }
}

fn configure(connection: &mut Connection) -> rusqlite::Result<()> {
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
    Ok(())
}
