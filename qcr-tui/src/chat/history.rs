//! What the user has typed before: one JSON string a line, shared by all terminals.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rust_i18n::t;

/// Only the end of the file is read, so that a year of prompts costs no more than a month.
const READ_BYTES: u64 = 4 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{}", t!("history.unusable", path = .path.display(), cause = .source))]
pub struct HistoryError {
    path: PathBuf,
    source: io::Error,
}

pub struct History {
    path: PathBuf,
    /// While the user steps through it: the draft, then the entries, and which of them is shown.
    walk: Option<(Vec<String>, usize)>,
}

impl History {
    pub fn new(qcr_home: &Path) -> Self {
        Self { path: qcr_home.join("history.jsonl"), walk: None }
    }

    pub fn add(&mut self, text: &str) -> Result<(), HistoryError> {
        self.walk = None;
        if text.trim().is_empty() {
            return Ok(());
        }
        let line = format!("{}\n", serde_json::Value::from(text));
        let file = File::options().append(true).create(true).mode(0o600).open(&self.path);
        file.and_then(|mut file| file.write_all(line.as_bytes()))
            .map_err(|source| self.error(source))
    }

    /// The newest first, each once.
    pub fn entries(&self) -> Result<Vec<String>, HistoryError> {
        let lines = match self.read() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            lines => lines.map_err(|source| self.error(source))?,
        };
        let mut seen = HashSet::new();
        let lines = lines.iter().rev().filter(|line| seen.insert(*line));
        // The first line read may be half of one.
        Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    /// Steps to an older (1) or newer (-1) entry. Past the newest lies the draft.
    pub fn step(&mut self, step: isize, shown: &str) -> Result<Option<&str>, HistoryError> {
        let (mut texts, index) = match self.walk.take() {
            Some(walk) => walk,
            None => ([vec![String::new()], self.entries()?].concat(), 0),
        };
        texts[index] = shown.into();
        let next = index.checked_add_signed(step).filter(|&next| next < texts.len());
        let (texts, _) = self.walk.insert((texts, next.unwrap_or(index)));
        Ok(next.map(|next| texts[next].as_str()))
    }

    fn read(&self) -> io::Result<Vec<Vec<u8>>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(READ_BYTES)))?;
        BufReader::new(file).split(b'\n').collect()
    }

    fn error(&self, source: io::Error) -> HistoryError {
        HistoryError { path: self.path.clone(), source }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stepping_back_and_forth_returns_to_the_draft() {
        let home = tempfile::tempdir().unwrap();
        for text in ["one", "two\nlines", "one"] {
            History::new(home.path()).add(text).unwrap();
        }
        let mut history = History::new(home.path());
        assert_eq!(history.step(1, "draft").unwrap(), Some("one"));
        assert_eq!(history.step(1, "one").unwrap(), Some("two\nlines"));
        assert_eq!(history.step(1, "two\nlines").unwrap(), None);
        assert_eq!(history.step(-1, "two\nlines").unwrap(), Some("one"));
        assert_eq!(history.step(-1, "one").unwrap(), Some("draft"));
    }
}
