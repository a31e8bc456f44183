//! Copying all that can still be read from a damaged database into a new one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use qcr_core::event::now;
use qcr_core::id::SessionId;
use qcr_core::state::Summary;
use rusqlite::types::ToSqlOutput;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, params, params_from_iter};

use crate::open::{MIGRATIONS, connect};
use crate::sessions::{owner, status_name};
use crate::{Store, StoreError, to_json};

/// SQLite's files for one database.
const SUFFIXES: [&str; 3] = ["-shm", "-wal", ""];
/// Rows are tried one by one past a damaged page, and in ever longer strides after this many.
const PATIENT_ROWS: i64 = 1_024;
const GAPS: &str = "some of its events were lost with a damaged database";

pub struct Repaired {
    /// Where the damaged file now is.
    pub original: PathBuf,
    pub sessions: u32,
    /// Of those, the ones that lack events.
    pub incomplete: u32,
}

impl Store {
    /// Replaces the database unless it is sound. Nothing else may have it open.
    pub fn repair(path: &Path) -> Result<Option<Repaired>, StoreError> {
        if !path.exists() {
            return Ok(None);
        }
        // The side files lie beside the file behind any link.
        let path = &path.canonicalize().map_err(StoreError::at(path))?;
        let unreadable = |source| StoreError::Read { path: path.into(), source };
        let old = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
        let old = old.map_err(unreadable)?;
        let verdict = old.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0));
        match verdict {
            Ok(verdict) if verdict == "ok" => return Ok(None),
            // A file that is locked or out of reach may well be sound.
            Err(error) if !crate::error::is_damage(&error) => return Err(unreadable(error)),
            _ => {}
        }
        // With this, SQLite also reads a file that is shorter than its header says.
        let version = old
            .execute_batch("PRAGMA writable_schema = ON")
            .and_then(|()| old.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)))
            .ok()
            .filter(|version| *version > 0)
            .map_or(MIGRATIONS.len(), |version| version as usize);
        if version > MIGRATIONS.len() {
            return Err(StoreError::Newer { path: path.into() });
        }

        let draft = &with_suffix(path, ".new");
        for_each_file(draft, |file, _| fs::remove_file(file))?;
        let unwritable = |source| StoreError::Write { path: draft.clone(), source };
        copy_tables(&old, connect(draft, version)?).map_err(unwritable)?;
        drop(old);
        let (sessions, incomplete) = Self::open(draft)?.rebuild_sessions()?;

        let original = with_suffix(path, &format!(".damaged-{}", now() / 1_000));
        for_each_file(path, |file, suffix| fs::rename(file, with_suffix(&original, suffix)))?;
        for_each_file(draft, |file, suffix| fs::rename(file, with_suffix(path, suffix)))?;
        Ok(Some(Repaired { original, sessions, incomplete }))
    }

    /// Makes each session's row agree with the events that are left, and counts the sessions.
    fn rebuild_sessions(&self) -> Result<(u32, u32), StoreError> {
        let sql = "SELECT session, count(*) < max(cursor) FROM events GROUP BY session";
        let logs: Vec<(i64, bool)> =
            self.read(|db| db.prepare(sql)?.query_map([], |row| row.try_into())?.collect())?;
        let mut incomplete = 0;
        for &(key, has_gaps) in &logs {
            let mut summary = Summary::default();
            for stored in self.entries_between(key, 0, u64::MAX) {
                summary.apply(&stored?.parse_or_notice());
            }
            let lost_end = self.write(|db| restate(db, key, &summary, has_gaps))?;
            incomplete += u32::from(has_gaps || lost_end);
        }
        self.write(|db| {
            db.execute("DELETE FROM sessions WHERE key NOT IN (SELECT session FROM events)", [])?;
            let mut orphans = db.prepare("SELECT DISTINCT \"table\", rowid FROM pragma_foreign_key_check WHERE rowid NOT NULL")?;
            let orphans = orphans.query_map([], |row| row.try_into())?;
            for (table, rowid) in orphans.collect::<Result<Vec<(String, i64)>, _>>()? {
                db.execute(&format!("DELETE FROM {table} WHERE rowid = ?"), [rowid])?;
            }
            Ok(())
        })?;
        self.checkpoint()?;
        Ok((logs.len().try_into().unwrap_or(u32::MAX), incomplete))
    }
}

/// Writes a session's row, under a new id if the row was lost. Tells whether it knew of later events.
fn restate(db: &Connection, key: i64, summary: &Summary, has_gaps: bool) -> rusqlite::Result<bool> {
    let sql = "SELECT 1 FROM sessions
               WHERE key = ? AND iif(json_valid(summary), summary ->> 'cursor', 0) > ?";
    let knew_more =
        db.query_row(sql, [key, crate::signed(summary.cursor)], |_| Ok(())).optional()?;
    let sql = "INSERT INTO sessions (key, id, project, title, status, updated_at, summary, fault, owner, env)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, '{}')
               ON CONFLICT (key) DO UPDATE SET title = ?4, status = ?5, updated_at = ?6, summary = ?7, fault = ?8";
    let values = params![
        key,
        SessionId::random().to_string(),
        summary.main_project().to_string_lossy(),
        summary.title,
        if has_gaps { "damaged" } else { status_name(summary.status()) },
        summary.updated_at,
        to_json(summary)?,
        has_gaps.then_some(GAPS),
        owner(summary),
    ];
    db.execute(sql, values).map(|_| knew_more.is_some())
}

fn copy_tables(old: &Connection, mut new: Connection) -> rusqlite::Result<()> {
    new.pragma_update(None, "foreign_keys", false)?;
    let new = new.transaction()?;
    // The next search makes its index anew. The counters come first, so that no key is given twice.
    let sql = "SELECT name, wr FROM pragma_table_list
               WHERE schema = 'main' AND type = 'table' AND name NOT IN ('sqlite_schema', 'search_progress')
               ORDER BY name != 'sqlite_sequence'";
    let tables: Vec<(String, bool)> =
        new.prepare(sql)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    for (table, without_rowid) in tables {
        copy_rows(old, &new, &table, without_rowid)?;
    }
    new.commit()
}

/// It fails only if `new` cannot be written.
fn copy_rows(
    old: &Connection,
    new: &Connection,
    table: &str,
    without_rowid: bool,
) -> rusqlite::Result<()> {
    let columns = new.prepare(&format!("SELECT * FROM {table}"))?.column_count();
    let places = vec!["?"; columns].join(", ");
    let mut insert = new.prepare(&format!("INSERT INTO {table} VALUES ({places})"))?;
    let rowid = if without_rowid { "0" } else { "rowid" };
    let sql = format!("SELECT *, {rowid} FROM {table} NOT INDEXED WHERE {rowid} >= ?");
    let Ok(mut select) = old.prepare(&sql) else { return Ok(()) };
    let (mut from, mut missed) = (Some(0_i64), 0);
    while let Some(first) = from {
        let (mut rows, mut next) = (select.query([first])?, first);
        loop {
            let row = match rows.next() {
                Ok(Some(row)) => row,
                Ok(None) => return Ok(()),
                Err(_) => break,
            };
            let values = (0..columns).map(|at| row.get_ref(at).map(ToSqlOutput::Borrowed));
            match insert.execute(params_from_iter(values.collect::<Result<Vec<_>, _>>()?)) {
                Err(error) if !is_garbled(&error) => return Err(error),
                _ => next = next.max(row.get::<_, i64>(columns)?.saturating_add(1)),
            }
        }
        missed = if next > first { 0 } else { missed };
        let stride = 1 + missed / PATIENT_ROWS;
        (from, missed) = (next.checked_add(stride), stride.saturating_add(missed));
    }
    Ok(())
}

fn is_garbled(error: &rusqlite::Error) -> bool {
    use ErrorCode::{ConstraintViolation, TypeMismatch};
    matches!(error.sqlite_error_code(), Some(ConstraintViolation | TypeMismatch))
}

/// Acts on those of a database's files that exist.
fn for_each_file(
    database: &Path,
    act: impl Fn(&Path, &str) -> io::Result<()>,
) -> Result<(), StoreError> {
    let files = SUFFIXES.into_iter().map(|suffix| (with_suffix(database, suffix), suffix));
    files
        .filter(|(file, _)| file.exists())
        .try_for_each(|(file, suffix)| act(&file, suffix).map_err(StoreError::at(&file)))
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    OsString::from_iter([path.as_os_str(), suffix.as_ref()]).into()
}
