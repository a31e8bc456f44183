//! `WorktreeService`.

use std::sync::Arc;

use git2::Delta;
use qcr_proto::v1::worktree_service_server::WorktreeService;
use qcr_proto::v1::{self, FileChangeKind, MergeOutcome};
use qcr_store::Worktree;
use tonic::{Request, Response, Status};

use super::status::{Reply, from_person, status};
use crate::worktrees::{self, Change, Merge, WorktreeError, Worktrees};

pub struct Service(pub Arc<Worktrees>);

#[tonic::async_trait]
impl WorktreeService for Service {
    async fn list_worktrees(
        &self,
        _: Request<v1::ListWorktreesRequest>,
    ) -> Reply<v1::ListWorktreesResponse> {
        let worktrees = self.0.all()?.into_iter().map(worktree).collect();
        Ok(Response::new(v1::ListWorktreesResponse { worktrees }))
    }

    async fn diff_worktree(
        &self,
        request: Request<v1::DiffWorktreeRequest>,
    ) -> Reply<v1::DiffWorktreeResponse> {
        let owner = self.0.around(&request.into_inner().session_id.into())?.session;
        let files = self.0.changes(&owner).await?.into_iter().map(change).collect();
        Ok(Response::new(v1::DiffWorktreeResponse { files }))
    }

    async fn merge_worktree(
        &self,
        request: Request<v1::MergeWorktreeRequest>,
    ) -> Reply<v1::MergeWorktreeResponse> {
        let v1::MergeWorktreeRequest { session_id, message, into, now } = from_person(request)?;
        let given = |text: String| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let id = session_id.into();
        let worktree = Some(worktree(self.0.around(&id)?));
        let request =
            worktrees::Request { message: given(message), into: given(into), while_at_work: now };
        let (outcome, commit, files) = match self.0.merge_with_care(&id, request).await? {
            Merge::UpToDate => (MergeOutcome::UpToDate, String::new(), Vec::new()),
            Merge::Merged { commit, files } => (MergeOutcome::Merged, commit, files),
            Merge::Conflict { files } => (MergeOutcome::Conflict, String::new(), files),
        };
        let outcome = outcome.into();
        Ok(Response::new(v1::MergeWorktreeResponse { outcome, commit, files, worktree }))
    }

    async fn remove_worktree(
        &self,
        request: Request<v1::RemoveWorktreeRequest>,
    ) -> Reply<v1::RemoveWorktreeResponse> {
        let v1::RemoveWorktreeRequest { session_id, force } = from_person(request)?;
        self.0.release(&session_id.into(), force).await?;
        Ok(Response::new(v1::RemoveWorktreeResponse {}))
    }
}

impl From<WorktreeError> for Status {
    fn from(error: WorktreeError) -> Self {
        status(error)
    }
}

fn worktree(worktree: Worktree) -> v1::Worktree {
    v1::Worktree {
        session_id: worktree.session.to_string(),
        path: worktree.path.display().to_string(),
        branch: worktree.branch,
        home: worktree.home.display().to_string(),
        home_branch: worktree.home_branch.unwrap_or_default(),
    }
}

fn change(Change { path, kind, diff, note }: Change) -> v1::FileChange {
    let kind = match kind {
        Delta::Added | Delta::Untracked => FileChangeKind::Added,
        Delta::Deleted => FileChangeKind::Deleted,
        _ => FileChangeKind::Modified,
    };
    v1::FileChange { path, kind: kind.into(), diff, note }
}
