//! `WorktreeService`.

use std::sync::Arc;

use qcr_proto::v1::worktree_service_server::WorktreeService;

use crate::worktrees::Worktrees;

pub struct Service(pub Arc<Worktrees>);

#[tonic::async_trait]
impl WorktreeService for Service {}
