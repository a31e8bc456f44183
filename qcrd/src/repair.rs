//! `qcrd --repair`, for a database that is too damaged for a daemon to start on.

use std::io::{self, Write};

use qcr_proto::Home;
use qcr_store::{Repaired, Store};

use crate::error::DaemonError;
use crate::process::lock::Lock;

pub fn run() -> Result<(), DaemonError> {
    let home = Home::from_env()?;
    let lock = Lock::try_acquire(&home.lock_file()).map_err(DaemonError::at(&home.lock_file()))?;
    let _lock = lock.ok_or_else(|| DaemonError::AlreadyRunning(home.path().into()))?;
    let mut out = io::stdout().lock();
    let Some(Repaired { original, sessions, incomplete }) = Store::repair(&home.database())? else {
        return Ok(writeln!(out, "the database is sound, and was left as it is")?);
    };
    writeln!(out, "sessions in the new database: {sessions}")?;
    if incomplete > 0 {
        writeln!(
            out,
            "of those, missing some events: {incomplete}; `qcr doctor` names any that need a rescue"
        )?;
    }
    Ok(writeln!(out, "the damaged file is kept as {}", original.display())?)
}
