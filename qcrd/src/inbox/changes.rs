//! What an item's turns changed in files.

use qcr_tools::checkpoints::FileChange;

use super::Inbox;
use crate::sessions::{RewindError, SessionError};

/// A frequent schedule may have had thousands.
const MAX_SESSIONS: u32 = 100;

pub struct ChangedFile {
    pub change: FileChange,
    pub added: u32,
    pub removed: u32,
}

impl Inbox {
    /// Each file once, and whether older sessions were left out. It blocks.
    pub fn changes(&self, id: &str) -> Result<(Vec<ChangedFile>, bool), SessionError> {
        let sessions = self.site.link.sessions()?;
        let mut spans = self.site.store.unseen_spans(id, MAX_SESSIONS + 1)?;
        let is_partial = spans.len() > MAX_SESSIONS as usize;
        spans.truncate(MAX_SESSIONS as usize);
        let mut changes = Vec::new();
        for (session, span) in spans.into_iter().rev() {
            let ledger = sessions.ledger(&sessions.row(&session)?);
            changes.extend(ledger.diff(&span).map_err(RewindError::from)?);
        }
        // Being stable, it keeps the changes to one file in the order in which they were made.
        changes.sort_by(|a, b| a.name.cmp(&b.name));
        let mut files: Vec<ChangedFile> = Vec::new();
        for change in changes {
            let (added, removed) = (count(&change.diff, '+'), count(&change.diff, '-'));
            match files.last_mut().filter(|file| file.change.name == change.name) {
                Some(file) => {
                    file.change.diff += &change.diff;
                    (file.added, file.removed) = (file.added + added, file.removed + removed);
                }
                None => files.push(ChangedFile { change, added, removed }),
            }
        }
        Ok((files, is_partial))
    }
}

fn count(diff: &str, sign: char) -> u32 {
    let hunks = diff.lines().skip_while(|line| !line.starts_with("@@"));
    hunks.filter(|line| line.starts_with(sign)).count().try_into().unwrap_or(u32::MAX)
}
