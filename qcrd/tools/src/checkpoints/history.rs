//! All that one session changed, in order.
//!
//! A turn or a rewind is named by the cursor of its first event. A rewind's own changes are recorded
//! like a turn's, so going back to before it undoes it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{Bound, RangeBounds};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::error::{CheckpointError, Result};
use super::log;
use super::node::{Change, Content, RawPath};

/// Stored: add variants last, and alter none.
#[derive(Serialize, Deserialize)]
pub enum Record {
    Changed {
        cursor: u64,
        by: Actor,
        changes: Vec<Change>,
    },
    /// Changes may have gone unrecorded.
    Gap {
        cursor: u64,
        cause: String,
    },
    Rewound(Rewound),
    /// The changes up to this cursor were old, and are gone.
    Dropped(u64),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Actor {
    Tool,
    UndoEdit,
    Rewind,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Rewound {
    pub cursor: u64,
    pub at: i64,
    /// The turn or rewind that it went back before.
    pub to: u64,
    /// False if only the conversation went back.
    pub files: bool,
}

/// Each path's changes, oldest first. There is more than one only where someone else came between.
pub type Runs = BTreeMap<RawPath, Vec<Change>>;

#[derive(Default)]
pub struct History(Vec<Record>);

impl History {
    pub(super) fn load(file: &Path) -> Result<Self> {
        log::read(file).map(Self)
    }

    pub fn rewinds(&self) -> impl Iterator<Item = Rewound> {
        self.0.iter().filter_map(|record| match record {
            Record::Rewound(rewound) => Some(*rewound),
            _ => None,
        })
    }

    /// The turns whose changes had not been taken back as of the cursor `last`, the latest first.
    pub fn standing(&self, last: u64) -> Vec<u64> {
        // The turns form a stack, and a rewind returns to the stack of an earlier time.
        let (mut top, mut below, mut tops) = (None, HashMap::new(), BTreeMap::new());
        for record in &self.0 {
            match *record {
                Record::Changed { cursor, by, .. }
                    if by != Actor::Rewind && !below.contains_key(&cursor) =>
                {
                    below.insert(cursor, top.replace(cursor));
                    tops.insert(cursor, top);
                }
                // One past `last` never reached the session's log, and its caller tries again.
                Record::Rewound(Rewound { cursor, to, files: true, .. }) if cursor <= last => {
                    top = tops.range(..to).next_back().and_then(|(_, top)| *top);
                    tops.insert(cursor, top);
                }
                _ => {}
            }
        }
        std::iter::successors(top, |turn| below.get(turn).copied().flatten()).collect()
    }

    /// Why changes in this span may have gone unrecorded.
    pub fn gaps(&self, span: &impl RangeBounds<u64>) -> Vec<String> {
        let mut lines = Vec::from_iter(self.reaches(span).err().map(|error| error.to_string()));
        for record in &self.0 {
            if let Record::Gap { cursor, cause } = record
                && span.contains(cursor)
            {
                let line = format!("some changes were not recorded: {cause}");
                lines.extend((!lines.contains(&line)).then_some(line));
            }
        }
        lines
    }

    /// Fails if changes in this span have been dropped.
    pub(super) fn reaches(&self, span: &impl RangeBounds<u64>) -> Result {
        match (self.0.first(), span.start_bound()) {
            (Some(Record::Dropped(last)), Bound::Included(first)) if first > last => Ok(()),
            (Some(Record::Dropped(_)), _) => Err(CheckpointError::Dropped),
            _ => Ok(()),
        }
    }

    /// The records without all but the last `keep` turns before `turn`, if enough would go.
    pub(super) fn trimmed(mut self, turn: u64, keep: usize) -> Option<Vec<Record>> {
        let turns = self.0.iter().filter_map(|record| match record {
            Record::Changed { cursor, .. } if *cursor < turn => Some(*cursor),
            _ => None,
        });
        let turns: BTreeSet<_> = turns.collect();
        // Freeing their bytes takes a look at the whole store, so many go at once.
        let last = *turns.iter().nth_back(keep).filter(|_| turns.len() > keep + keep / 4)?;
        self.0.retain(|record| match record {
            Record::Changed { cursor, .. } | Record::Gap { cursor, .. } => *cursor > last,
            // Checkpoints are numbered by these too.
            Record::Rewound(_) => true,
            Record::Dropped(_) => false,
        });
        self.0.insert(0, Record::Dropped(last));
        Some(self.0)
    }

    pub(super) fn runs(&self, span: &impl RangeBounds<u64>) -> Runs {
        let mut runs = Runs::new();
        for (_, change) in self.changes(span) {
            let run = runs.entry(change.path.clone()).or_default();
            let mut change = change.clone();
            if let Some(last) = run.pop_if(|last| last.after == change.before) {
                (change.before, change.unsure) = (last.before, change.unsure || last.unsure);
            }
            run.extend((change.before != change.after).then_some(change));
        }
        runs.retain(|_, run| !run.is_empty());
        runs
    }

    /// The latest change to `path` that neither UndoEdit nor a rewind has taken back.
    pub(super) fn last_edit(&self, path: &Path) -> Option<&Change> {
        let mut edits: Vec<&Change> = Vec::new();
        for (by, change) in self.changes(&..).filter(|(_, change)| *change.path == *path) {
            match by {
                Actor::Tool => edits.push(change),
                Actor::UndoEdit => drop(edits.pop()),
                Actor::Rewind => {
                    let reached = edits.iter().rposition(|edit| edit.before == change.after);
                    edits.truncate(reached.unwrap_or(0));
                }
            }
        }
        edits.pop()
    }

    pub(super) fn contents(&self) -> impl Iterator<Item = Content> {
        let nodes = self.changes(&..).flat_map(|(_, change)| [&change.before, &change.after]);
        nodes.filter_map(|node| node.as_ref()?.content())
    }

    fn changes(&self, span: &impl RangeBounds<u64>) -> impl Iterator<Item = (Actor, &Change)> {
        let steps = self.0.iter().filter_map(|record| match record {
            Record::Changed { cursor, by, changes } if span.contains(cursor) => {
                Some((*by, changes))
            }
            _ => None,
        });
        steps.flat_map(|(by, changes)| changes.iter().map(move |change| (by, change)))
    }
}
