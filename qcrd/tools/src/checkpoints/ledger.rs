//! One session's checkpoints: what can be asked of them, and done with them. Every call blocks.

use std::ops::RangeBounds;
use std::path::Path;
use std::sync::Arc;

use qcr_core::gate::Effect;
use qcr_core::id::SessionId;
use qcr_core::paths::Places;

use super::cover::Cover;
use super::error::{CheckpointError, Reason, Result};
use super::history::{Actor, History, Record, Rewound};
use super::node::Change;
use super::objects::Objects;
use super::plan::{Left, Plan, reverse};
use super::project::{Call, Project};
use super::report::{FileChange, describe};
use super::restore;
use super::store::{Checkpoints, Shelf};

#[derive(Clone)]
pub struct Ledger {
    shelf: Arc<Shelf>,
    session: SessionId,
    places: Arc<Places>,
}

#[derive(Clone, Copy, Default)]
pub struct TakeBack {
    pub dry_run: bool,
    /// Without this, one conflict stops it all.
    pub skip_conflicts: bool,
    pub include_unsure: bool,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// If not, nothing was changed.
    pub applied: bool,
    /// Only a dry run has their diffs.
    pub files: Vec<FileChange>,
    pub left: Vec<Left>,
    /// Why the rewind, though applied, cannot itself be undone.
    pub unrecorded: Option<CheckpointError>,
}

impl Ledger {
    pub fn new(checkpoints: &Checkpoints, session: SessionId, places: Arc<Places>) -> Self {
        Self { shelf: checkpoints.shelf(&places.project), session, places }
    }

    pub fn history(&self) -> Result<History> {
        self.if_any(|_| self.recorded())
    }

    /// The files that one turn or rewind changed, without diffs.
    pub fn files(&self, history: &History, cursor: u64) -> Result<Vec<FileChange>> {
        let runs = history.runs(&(cursor..=cursor));
        let whole: Vec<_> = runs.values().filter_map(|run| end_to_end(run)).collect();
        describe(&whole, &self.places, None)
    }

    /// What the session changed in this span of cursors.
    pub fn diff(&self, span: &impl RangeBounds<u64>) -> Result<Vec<FileChange>> {
        self.if_any(|project| {
            let mut changes = Vec::new();
            for run in self.recorded()?.runs(span).values() {
                let Some(mut whole) = end_to_end(run) else { continue };
                // What others did in between is put on both sides, where it merges.
                if let Ok(before) = reverse(run, whole.after.clone(), &project.objects, true)? {
                    whole.before = before;
                }
                changes.extend((whole.before != whole.after).then_some(whole));
            }
            describe(&changes, &self.places, Some(&project.objects))
        })
    }

    /// Reverses the session's changes in `span`, if `rewind` is one of files, and records `rewind`.
    pub fn rewind(
        &self,
        rewind: Rewound,
        span: &impl RangeBounds<u64>,
        how: TakeBack,
    ) -> Result<Outcome> {
        let work = |project: &mut Project| {
            let history = if rewind.files { self.recorded()? } else { History::default() };
            history.reaches(span)?;
            let runs = history.runs(span);
            let mut plan = Plan::new(&runs, &project.objects, how.include_unsure)?;
            let has_conflict = plan.left.iter().any(|(_, reason)| reason.is_conflict());
            let applied = !how.dry_run && (how.skip_conflicts || !has_conflict);
            let mut unrecorded = None;
            if applied {
                let cover = Cover::exactly(plan.steps.keys().cloned());
                let call = Call::new(self.session.clone(), rewind.cursor, Actor::Rewind, cover);
                let id = project.begin(call)?;
                restore::apply(&mut plan, &project.objects);
                let ended = project.end(id);
                // Files have changed by now, so the caller must hear which, whatever else fails.
                let record = |_| project.record(&self.session, &Record::Rewound(rewind));
                unrecorded = ended.and_then(record).err();
            }
            let objects = how.dry_run.then_some(&project.objects);
            let files = describe(plan.steps.values(), &self.places, objects)?;
            let left = plan.left.into_iter();
            let left = left.map(|(path, reason)| Left { name: self.places.show(&path), reason });
            Ok(Outcome { applied, files, left: left.collect(), unrecorded })
        };
        if how.dry_run { self.if_any(work) } else { self.shelf.with(work) }
    }

    /// What undoing the last edit of `path` would do to it. It waits for no lock.
    pub(crate) fn undo_effect(&self, path: &Path) -> Result<Option<Effect>> {
        Ok(self.recorded()?.last_edit(path).map(|edit| match edit.before {
            Some(_) => Effect::Write(path.into()),
            None => Effect::Remove(path.into()),
        }))
    }

    /// Takes back the last edit of `path`, if the file is still just as that left it.
    ///
    /// The recorder sees this as it does any call, and so it is not recorded here.
    pub(crate) fn undo_edit(&self, path: &Path, dry_run: bool) -> Result<FileChange> {
        let name = self.places.show(path);
        let undone = self.if_any(|project| {
            let Some(edit) = self.recorded()?.last_edit(path).cloned() else { return Ok(None) };
            let refuse = |reason| Err(CheckpointError::Refused { name: name.clone(), reason });
            if project.objects.look(path)? != edit.after {
                return refuse(Reason::Changed);
            }
            let runs = [(edit.path.clone(), vec![edit])].into();
            let mut plan = Plan::new(&runs, &project.objects, false)?;
            let shown = self.show_step(&plan, path, &project.objects)?;
            if plan.left.is_empty() && !dry_run {
                restore::apply(&mut plan, &project.objects);
            }
            plan.left.pop().map_or(Ok(shown), |(_, reason)| refuse(reason))
        });
        undone?.ok_or(CheckpointError::NoEdit(name))
    }

    fn show_step(&self, plan: &Plan, path: &Path, objects: &Objects) -> Result<Option<FileChange>> {
        Ok(describe(plan.steps.get(path), &self.places, Some(objects))?.pop())
    }

    fn recorded(&self) -> Result<History> {
        History::load(&self.shelf.layout.history(&self.session))
    }

    /// Asking about a session that never changed a file makes no store.
    fn if_any<T: Default>(&self, work: impl FnOnce(&mut Project) -> Result<T>) -> Result<T> {
        match self.shelf.layout.history(&self.session).exists() {
            true => self.shelf.with(work),
            false => Ok(T::default()),
        }
    }
}

/// A path's first state against its last.
fn end_to_end(run: &[Change]) -> Option<Change> {
    let before = run.first()?.before.clone();
    let unsure = run.iter().any(|change| change.unsure);
    Some(Change { before, unsure, ..run.last()?.clone() })
}
