//! Copying a session.

use std::fs;
use std::path::Path;

use qcr_core::env::Env;
use qcr_core::event::{Entry, Event, now};
use qcr_core::id::SessionId;
use qcr_core::text::one_line;

use super::transcript::Transcript;
use super::{RecordError, redirect, saved_outputs, whole};
use crate::sessions::{Sessions, View};

/// Leaves room in a title for the mark.
const TITLE_CHARS: usize = 70;

pub struct Fork {
    pub source: SessionId,
    pub id: SessionId,
    /// How many turns to copy, if not all.
    pub turns: Option<u32>,
    pub title: Option<String>,
    pub env: Option<Env>,
}

impl Sessions {
    pub fn fork(&self, Fork { source, id, turns, title, env }: Fork) -> Result<View, RecordError> {
        if let Some(row) = self.store().session(&id)? {
            return Ok(self.view(row));
        }
        let row = self.row(&source)?;
        let mut entries = self.store().sound_log(&row)?;
        if let Some(turns) = turns {
            entries.truncate(end_of_turn(&entries, turns)?);
        }
        let outputs = self.workshop().outputs(&source);
        let files = saved_outputs(&outputs)?;
        if !files.is_empty() {
            redirect(&mut entries, &outputs, &self.workshop().outputs(&id))?;
        }

        let mut copy = Transcript::default();
        for Entry { at, mut event, .. } in entries {
            // A sub-agent's fork is the user's own.
            if let Event::Configured(options) = &mut event {
                options.origin = None;
            }
            copy.at = at;
            copy.push(event);
        }
        copy.settle();
        copy.at = now();
        copy.push(Event::Notice(format!("forked from session {source:.8}")));
        // An empty title is left for the first prompt to fill.
        let inherited = Some(one_line(&row.summary.title, TITLE_CHARS)).filter(|t| !t.is_empty());
        if let Some(title) = title.or(inherited.map(|title| format!("{title} (fork)"))) {
            copy.retitle(title);
        }

        let env = env.map(whole).map_or_else(|| self.services.environments.get(&source), Ok)?;
        self.adopt(id, env, copy, |directory| {
            files.iter().try_for_each(|file| copy_into(directory, file))
        })
    }
}

fn copy_into(directory: &Path, file: &Path) -> Result<(), RecordError> {
    let copy = directory.join(file.file_name().unwrap_or_default());
    let copied = fs::create_dir_all(directory).and_then(|()| fs::copy(file, copy));
    copied.map(drop).map_err(RecordError::at(file))
}

/// How many entries there are up to the end of turn `asked`, counted from 1.
fn end_of_turn(entries: &[Entry], asked: u32) -> Result<usize, RecordError> {
    let mut turns = 0;
    for (index, entry) in entries.iter().enumerate() {
        match entry.event {
            Event::TurnStarted { .. } => turns += 1,
            Event::TurnEnded(_) if turns == asked => return Ok(index + 1),
            _ => {}
        }
    }
    if asked > 0 && asked == turns {
        return Ok(entries.len());
    }
    Err(RecordError::NoSuchTurn { asked, turns })
}
