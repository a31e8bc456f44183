//! `CheckpointService`.

use std::sync::Arc;

use qcr_core::id::SessionId;
use qcr_proto::v1::checkpoint_service_server::CheckpointService;
use qcr_proto::v1::{self, FileChangeKind, RewindScope};
use qcr_tools::checkpoints::{ChangeKind, FileChange, Left, Reason, TakeBack};
use tonic::{Request, Response, Status};

use super::status::{Reply, from_person};
use crate::sessions::rewind::{self, Checkpoint, Past, Scope};
use crate::sessions::{SessionError, Sessions};

const LISTED_FILES: usize = 100;

pub struct Service(pub Arc<Sessions>);

impl Service {
    async fn with_past<T: Send + 'static>(
        &self,
        id: &str,
        work: impl FnOnce(Past) -> Result<T, SessionError> + Send + 'static,
    ) -> Result<T, Status> {
        let (sessions, id) = (self.0.clone(), SessionId::from(id));
        let done = tokio::task::spawn_blocking(move || work(sessions.past(&id)?)).await;
        Ok(done.map_err(|_| SessionError::Crashed)??)
    }
}

#[tonic::async_trait]
impl CheckpointService for Service {
    async fn list_checkpoints(
        &self,
        request: Request<v1::ListCheckpointsRequest>,
    ) -> Reply<v1::ListCheckpointsResponse> {
        let listed = self.with_past(&request.get_ref().session_id, |past| Ok(past.checkpoints));
        let checkpoints = listed.await?.into_iter().map(checkpoint).collect();
        Ok(Response::new(v1::ListCheckpointsResponse { checkpoints }))
    }

    async fn get_diff(&self, request: Request<v1::GetDiffRequest>) -> Reply<v1::GetDiffResponse> {
        let v1::GetDiffRequest { session_id, checkpoint } = request.into_inner();
        let (files, warnings) =
            self.with_past(&session_id, move |past| Ok(past.diff(checkpoint)?)).await?;
        let files = files.into_iter().map(file).collect();
        Ok(Response::new(v1::GetDiffResponse { files, warnings }))
    }

    async fn rewind(&self, request: Request<v1::RewindRequest>) -> Reply<v1::RewindResponse> {
        let asked =
            if request.get_ref().dry_run { request.into_inner() } else { from_person(request)? };
        let v1::RewindRequest { to, dry_run, skip_conflicts, include_unsure, cursor, .. } = asked;
        let (scope, named) = match (RewindScope::try_from(asked.scope), to) {
            (Ok(RewindScope::Files), _) | (Ok(RewindScope::Unspecified), None) => {
                (Scope::Files, RewindScope::Files)
            }
            (Ok(RewindScope::Both | RewindScope::Unspecified), _) => {
                (Scope::Both, RewindScope::Both)
            }
            (Ok(named @ RewindScope::Conversation), _) => (Scope::Conversation, named),
            (Err(_), _) => return Err(Status::invalid_argument("scope: this value is unknown")),
        };
        let how = TakeBack { dry_run, skip_conflicts, include_unsure };
        let (id, request) = (asked.session_id, rewind::Request { to, scope, how, cursor });
        let rewind::Response { to, outcome, warnings, cursor, number } = if dry_run {
            self.with_past(&id, move |past| past.prepare(request)?.run()).await?
        } else {
            let rewind = self.with_past(&id, move |past| past.prepare(request)).await?;
            self.0.rewind(&id.into(), rewind).await?
        };
        Ok(Response::new(v1::RewindResponse {
            applied: outcome.applied,
            to: Some(checkpoint(to)),
            scope: named.into(),
            files: outcome.files.into_iter().map(file).collect(),
            left: outcome.left.into_iter().map(left).collect(),
            warnings,
            cursor,
            undo_with: if outcome.applied { number } else { 0 },
        }))
    }
}

fn checkpoint(checkpoint: Checkpoint) -> v1::Checkpoint {
    let Checkpoint { number, cursor, at, prompt, rewound_to, files, undone } = checkpoint;
    v1::Checkpoint {
        number,
        cursor,
        at,
        prompt,
        rewound_to: rewound_to.unwrap_or(0),
        file_count: files.len().try_into().unwrap_or(u32::MAX),
        files: files.into_iter().take(LISTED_FILES).map(file).collect(),
        undone,
    }
}

pub fn file(FileChange { name, kind, diff, note }: FileChange) -> v1::FileChange {
    let kind = match kind {
        ChangeKind::Added => FileChangeKind::Added,
        ChangeKind::Modified => FileChangeKind::Modified,
        ChangeKind::Deleted => FileChangeKind::Deleted,
    };
    v1::FileChange { path: name, kind: kind.into(), diff, note }
}

fn left(Left { name, reason }: Left) -> v1::LeftFile {
    let (conflict, unsure) = (reason.is_conflict(), reason == Reason::Unsure);
    v1::LeftFile { path: name, reason: reason.to_string(), conflict, unsure }
}
