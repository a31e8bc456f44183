//! The local file of step timings that `telemetry_enabled` asks for. It holds no text of a session.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use qcr_core::agent::Kit;
use qcr_core::event::{Entry, Event};
use qcr_core::id::{CallId, SessionId};
use serde_json::{Value, json};

const FILE: &str = "logs/timings.jsonl";
/// A file of this size replaces the one older file that is kept.
const MAX_FILE_BYTES: u64 = 2 << 20;

/// All sessions share the file.
static WRITING: Mutex<()> = Mutex::new(());

#[derive(Default)]
pub struct Timings {
    /// As of the latest turn's settings. `None` while timings are off.
    file: Mutex<Option<PathBuf>>,
    started: HashMap<CallId, i64>,
}

impl Timings {
    /// Takes the settings of a turn.
    pub fn equip(&self, kit: &Kit) {
        *locked(&self.file) =
            kit.settings.telemetry_enabled.then(|| kit.places.qcr_home.join(FILE));
    }

    /// Sees events that were committed.
    pub fn note(&mut self, session: &SessionId, entries: &[Entry]) {
        let Some(file) = locked(&self.file).clone() else { return self.started.clear() };
        for entry in entries {
            let Some(mut step) = self.step(entry) else { continue };
            step["at"] = entry.at.into();
            step["session"] = session.as_str().into();
            if let Err(error) = append(&file, &format!("{step}\n")) {
                tracing::warn!("cannot write to {}: {error}", file.display());
            }
        }
    }

    fn step(&mut self, entry: &Entry) -> Option<Value> {
        match &entry.event {
            Event::Replied { reply, took_ms, .. } => {
                Some(json!({"step": "model", "ms": took_ms, "model": reply.by.model}))
            }
            Event::CallStarted { call_id, .. } => {
                self.started.insert(call_id.clone(), entry.at);
                None
            }
            Event::CallFinished(call) => {
                let ms = (entry.at - self.started.remove(&call.call_id)?).max(0);
                Some(json!({"step": "tool", "ms": ms, "tool": call.tool, "status": call.status}))
            }
            Event::TurnEnded(end) => {
                Some(json!({"step": "turn", "ms": end.duration_ms, "outcome": end.outcome}))
            }
            _ => None,
        }
    }
}

fn append(file: &Path, line: &str) -> io::Result<()> {
    let _turn = locked(&WRITING);
    if file.metadata().is_ok_and(|found| found.len() >= MAX_FILE_BYTES) {
        fs::rename(file, file.with_extension("jsonl.1"))?;
    }
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::options().append(true).create(true).open(file)?.write_all(line.as_bytes())
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
