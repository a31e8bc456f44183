//! `DaemonService`.

use std::path::PathBuf;
use std::sync::Arc;

use qcr_core::event::now;
use qcr_core::state::Status as State;
use qcr_core::text::one_line;
use qcr_proto::v1::daemon_service_server::DaemonService;
use qcr_proto::{API_REVISION, v1};
use tonic::{Code, Request, Response, Status};

use super::status::{Reply, from_person, status, with_code};
use crate::activity::Count;
use crate::restart::{self, Progress, RestartError, Restarts};
use crate::sessions::Sessions;

pub struct Service {
    sessions: Arc<Sessions>,
    connections: Count,
    restarts: Restarts,
    started_at: i64,
}

impl Service {
    pub fn new(sessions: Arc<Sessions>, connections: Count, restarts: Restarts) -> Self {
        Self { sessions, connections, restarts, started_at: now() }
    }
}

#[tonic::async_trait]
impl DaemonService for Service {
    async fn hello(&self, request: Request<v1::HelloRequest>) -> Reply<v1::HelloResponse> {
        tracing::debug!(client = ?one_line(&request.get_ref().client, 100), "hello");
        let (version, pid) = (self.restarts.release.into(), std::process::id());
        Ok(Response::new(v1::HelloResponse { version, api_revision: API_REVISION, pid }))
    }

    async fn get_status(&self, _: Request<v1::GetStatusRequest>) -> Reply<v1::GetStatusResponse> {
        let count = |state| self.sessions.store().count(state).map_err(status);
        Ok(Response::new(v1::GetStatusResponse {
            started_at: self.started_at,
            running_sessions: count(State::Running)?,
            waiting_sessions: count(State::Waiting)?,
            connections: self.connections.get(),
            restart_pending: self.restarts.is_pending(),
        }))
    }

    async fn stop(&self, request: Request<v1::StopRequest>) -> Reply<v1::StopResponse> {
        from_person(request)?;
        self.restarts.stop();
        Ok(Response::new(v1::StopResponse {}))
    }

    async fn restart(&self, request: Request<v1::RestartRequest>) -> Reply<v1::RestartResponse> {
        let v1::RestartRequest { program, only_if_newer, now } = from_person(request)?;
        let program = (!program.is_empty()).then(|| PathBuf::from(program));
        if program.as_ref().is_some_and(|program| program.is_relative()) {
            return Err(Status::invalid_argument(
                "program: qcrd was not found; give its absolute path",
            ));
        }
        let progress =
            self.restarts.request(restart::Request { program, only_if_newer, now }).await;
        let refused = |error: RestartError| with_code(Code::FailedPrecondition, &error);
        Ok(Response::new(match progress.map_err(refused)? {
            Progress::Exiting => v1::RestartResponse { exiting: true, ..Default::default() },
            Progress::Busy(ids) => v1::RestartResponse {
                exiting: false,
                busy_session_ids: ids.iter().map(ToString::to_string).collect(),
            },
        }))
    }
}
