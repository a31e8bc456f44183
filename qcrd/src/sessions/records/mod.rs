//! Sessions as records: copied, written out and read back, and summed up.
//!
//! All of this reads whole logs, so callers keep it off the async threads.

mod document;
mod export;
mod fork;
mod import;
mod markdown;
mod plain;
mod teller;
mod transcript;
pub mod usage;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcr_core::env::Env;
use qcr_core::event::Entry;
use qcr_core::id::SessionId;

pub use self::fork::Fork;
use self::transcript::Transcript;
use super::envs::SessionEnv;
use super::workshop::WorkshopError;
use super::{SessionError, Sessions, View};

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("there is no turn {asked} in this session; give a number from 1 to {turns}")]
    NoSuchTurn { asked: u32, turns: u32 },
    #[error("this is not a session file: {0}; give the JSON that `qcr session export` writes")]
    NotASession(String),
    #[error("this session is too large: {0}; import a shorter one")]
    TooLarge(String),
    #[error("this file was exported by a newer qcr; upgrade qcr")]
    Newer,
    #[error("cannot copy the saved output {}: {source}; check the disk", path.display())]
    Outputs { path: PathBuf, source: io::Error },
    #[error("an event cannot be copied: {0}")]
    Encode(#[from] serde_json::Error),
    #[error(transparent)]
    Session(#[from] SessionError),
}

impl RecordError {
    fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Outputs { path: path.into(), source }
    }
}

impl From<qcr_store::StoreError> for RecordError {
    fn from(error: qcr_store::StoreError) -> Self {
        Self::Session(error.into())
    }
}

impl From<WorkshopError> for RecordError {
    fn from(error: WorkshopError) -> Self {
        Self::Session(error.into())
    }
}

impl Sessions {
    /// Stores a new session. `fill` puts its saved outputs in the directory that it is given.
    fn adopt(
        &self,
        id: SessionId,
        env: SessionEnv,
        transcript: Transcript,
        fill: impl FnOnce(&Path) -> Result<(), RecordError>,
    ) -> Result<View, RecordError> {
        let (outputs, summary) = (self.workshop().outputs(&id), transcript.state.summary);
        let storable = self.workshop().storable(&env.variables);
        let stored = fill(&outputs).and_then(|()| {
            Ok(self.store().create(&id, &storable, &transcript.entries, &summary)?)
        });
        if stored.is_err()
            && outputs.exists()
            && let Err(error) = std::fs::remove_dir_all(&outputs)
        {
            tracing::warn!("cannot remove {}: {error}", outputs.display());
        }
        stored?;
        self.services.environments.remember(&id, env);
        self.changes.announce(&id);
        Ok(View { id, summary, ..View::default() })
    }
}

fn whole(env: Env) -> SessionEnv {
    SessionEnv { variables: Arc::new(env), is_whole: true }
}

/// The files in a session's directory of saved outputs.
fn saved_outputs(directory: &Path) -> Result<Vec<PathBuf>, RecordError> {
    let list = || {
        let mut files = Vec::new();
        for file in std::fs::read_dir(directory)? {
            let file = file?;
            files.extend(file.file_type()?.is_file().then(|| file.path()));
        }
        io::Result::Ok(files)
    };
    if directory.exists() { list().map_err(RecordError::at(directory)) } else { Ok(Vec::new()) }
}

/// Makes the events name the saved outputs at their new place: a session may read only its own.
fn redirect(entries: &mut [Entry], from: &Path, to: &Path) -> Result<(), RecordError> {
    let in_json = |directory: &Path| {
        serde_json::to_string(&directory.join("")).map(|json| json.trim_matches('"').to_owned())
    };
    let (from, to) = (in_json(from)?, in_json(to)?);
    for entry in entries {
        let json = serde_json::to_string(&entry.event)?;
        if json.contains(&from) {
            entry.event = serde_json::from_str(&json.replace(&from, &to))?;
        }
    }
    Ok(())
}
