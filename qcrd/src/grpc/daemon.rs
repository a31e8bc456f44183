//! `DaemonService`.

use std::sync::Arc;

use qcr_core::event::now;
use qcr_core::state::Status;
use qcr_core::text::one_line;
use qcr_proto::v1::daemon_service_server::DaemonService;
use qcr_proto::{API_REVISION, VERSION, v1};
use tokio::sync::mpsc;
use tonic::{Request, Response};

use super::status::{Reply, from_person, status};
use crate::activity::Count;
use crate::sessions::Sessions;

/// Why the daemon exits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// On purpose, so attached clients leave it stopped.
    Stop,
    Restart,
    Idle,
    HomeRemoved,
}

pub struct Service {
    sessions: Arc<Sessions>,
    connections: Count,
    exit: mpsc::UnboundedSender<Exit>,
    started_at: i64,
}

impl Service {
    pub fn new(
        sessions: Arc<Sessions>,
        connections: Count,
        exit: mpsc::UnboundedSender<Exit>,
    ) -> Self {
        Self { sessions, connections, exit, started_at: now() }
    }
}

#[tonic::async_trait]
impl DaemonService for Service {
    async fn hello(&self, request: Request<v1::HelloRequest>) -> Reply<v1::HelloResponse> {
        tracing::debug!(client = ?one_line(&request.get_ref().client, 100), "hello");
        let (version, pid) = (VERSION.into(), std::process::id());
        Ok(Response::new(v1::HelloResponse { version, api_revision: API_REVISION, pid }))
    }

    async fn get_status(&self, _: Request<v1::GetStatusRequest>) -> Reply<v1::GetStatusResponse> {
        let count = |state| self.sessions.store().count(state).map_err(status);
        Ok(Response::new(v1::GetStatusResponse {
            started_at: self.started_at,
            running_sessions: count(Status::Running)?,
            waiting_sessions: count(Status::Waiting)?,
            connections: self.connections.get(),
        }))
    }

    async fn stop(&self, request: Request<v1::StopRequest>) -> Reply<v1::StopResponse> {
        let why = if from_person(request)?.restart { Exit::Restart } else { Exit::Stop };
        // With nobody left to receive it, the daemon is exiting already.
        self.exit.send(why).ok();
        Ok(Response::new(v1::StopResponse {}))
    }
}
