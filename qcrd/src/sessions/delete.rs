//! Deleting sessions: one by name, or all that have been idle for long.

use std::collections::HashSet;
use std::path::Path;

use qcr_core::id::SessionId;
use qcr_core::state::Status;
use qcr_store::Row;

use super::{SessionError, Sessions};

/// Which sessions to prune.
pub struct Pruning<'a> {
    /// Those with no event since this time.
    pub idle_since: i64,
    pub project: Option<&'a Path>,
    /// If there are any, no others are looked at.
    pub only: HashSet<SessionId>,
    pub dry_run: bool,
}

/// A session that is old enough, and why it stays, if it does.
pub struct Verdict {
    pub row: Row,
    pub kept: Option<String>,
}

impl Sessions {
    /// Deletes a session, with its sub-agents and teammates. It blocks.
    pub fn delete(&self, id: &SessionId) -> Result<(), SessionError> {
        let removed = self.remove(id);
        // One that fails may have taken others along already.
        removed.and(self.sweep())
    }

    /// Deletes old sessions that nothing depends on, the oldest first. It blocks.
    pub fn prune(&self, pruning: Pruning<'_>) -> Result<Vec<Verdict>, SessionError> {
        let Pruning { idle_since, project, only, dry_run } = pruning;
        let mut verdicts = Vec::new();
        for row in self.store().idle_since(idle_since, project)? {
            if !only.is_empty() && !only.contains(&row.id) {
                continue;
            }
            let kept = match self.reason_to_keep(&row.id, idle_since) {
                Ok(None) if !dry_run => self.remove(&row.id).map(|()| None),
                judged => judged,
            };
            match kept {
                Ok(kept) => verdicts.push(Verdict { row, kept }),
                Err(SessionError::NotFound(_)) => {}
                // It would fail for all the others too.
                Err(error @ SessionError::Store(_)) => return Err(error),
                Err(error) => verdicts.push(Verdict { row, kept: Some(error.to_string()) }),
            }
        }
        if !dry_run {
            self.sweep()?;
        }
        Ok(verdicts)
    }

    /// The part of a deletion whose cost does not grow with the other sessions.
    pub fn remove(&self, id: &SessionId) -> Result<(), SessionError> {
        let row = self.row(id)?;
        if row.summary.status() == Status::Idle {
            self.services.parts.iter().try_for_each(|part| part.before_delete(&row))?;
        }
        if !self.store().delete(id)? {
            return Err(SessionError::Busy(format!("{id:.8}")));
        }
        self.store().owned_by(id)?.iter().try_for_each(|child| self.remove(&child.id))?;
        if let Some(slot) = self.slots().get(id) {
            slot.feed.update_state(|live| live.deleted = true);
        }
        self.changes.announce(id);
        self.services.environments.forget(id);
        let workshop = self.workshop();
        workshop.hooks.end(id);
        tokio::spawn(workshop.jobs.remove(Some(id)));
        let freed = workshop.checkpoints.forget(&row.summary.project, id);
        workshop.mcp.release(id);
        tokio::spawn(workshop.browsers.close_all(Some(id)));
        let outputs = workshop.outputs(id);
        match std::fs::remove_dir_all(&outputs) {
            Err(source) if source.kind() != std::io::ErrorKind::NotFound => {
                Err(SessionError::OutputsLeft { path: outputs.display().to_string(), source })
            }
            _ => freed.map_err(SessionError::CheckpointsLeft),
        }
    }

    /// Frees what removed sessions have left in the stores that sessions share.
    fn sweep(&self) -> Result<(), SessionError> {
        let freed = self.workshop().checkpoints.sweep().map_err(SessionError::CheckpointsLeft);
        self.store().sweep().map_err(SessionError::SpaceLeft).and(freed)
    }

    fn reason_to_keep(&self, id: &SessionId, since: i64) -> Result<Option<String>, SessionError> {
        let row = self.row(id)?;
        let view = self.view(row.clone());
        let has_job = self.workshop().jobs.list(Some(id)).iter().any(|job| job.is_running());
        let reasons = [
            (!view.damaged && view.summary.status() == Status::Running, "is at work"),
            (!view.damaged && view.summary.status() == Status::Waiting, "waits for an answer"),
            (view.summary.updated_at >= since, "has been active since"),
            (view.clients > 0, "has a client attached"),
            (has_job, "has a background job"),
            (self.store().has_schedules(id)?, "has a scheduled job"),
        ];
        if let Some((_, reason)) = reasons.into_iter().find(|(holds, _)| *holds) {
            return Ok(Some(reason.into()));
        }
        for part in &self.services.parts {
            if let Some(reason) = part.reason_to_keep(&row)? {
                return Ok(Some(reason.into()));
            }
        }
        for child in self.store().owned_by(id)? {
            if let Some(reason) = self.reason_to_keep(&child.id, since)? {
                return Ok(Some(format!("its agent {:.8} {reason}", child.id)));
            }
        }
        Ok(None)
    }
}
