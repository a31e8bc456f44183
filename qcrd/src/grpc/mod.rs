//! The gRPC door: `proto/qcr/v1` in terms of [`Sessions`]. It holds no state of its own.

mod answers;
mod balances;
mod budgets;
mod checkpoints;
mod daemon;
mod decode;
mod doctor;
mod editor;
mod encode;
mod extensions;
mod inbox;
mod jobs;
mod mcp;
mod providers;
mod records;
mod reflection;
mod schedules;
mod serve;
mod sessions;
mod settings;
mod status;
mod streams;
mod teams;
mod trust;
mod usage;
mod worktrees;

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::{Stream, StreamExt};
use qcr_proto::MAX_MESSAGE_BYTES;
use qcr_proto::v1::budget_service_server::BudgetServiceServer;
use qcr_proto::v1::checkpoint_service_server::CheckpointServiceServer;
use qcr_proto::v1::daemon_service_server::DaemonServiceServer;
use qcr_proto::v1::doctor_service_server::DoctorServiceServer;
use qcr_proto::v1::extension_service_server::ExtensionServiceServer;
use qcr_proto::v1::inbox_service_server::InboxServiceServer;
use qcr_proto::v1::job_service_server::JobServiceServer;
use qcr_proto::v1::mcp_service_server::McpServiceServer;
use qcr_proto::v1::plugin_service_server::PluginServiceServer;
use qcr_proto::v1::provider_service_server::ProviderServiceServer;
use qcr_proto::v1::record_service_server::RecordServiceServer;
use qcr_proto::v1::schedule_service_server::ScheduleServiceServer;
use qcr_proto::v1::serve_service_server::ServeServiceServer;
use qcr_proto::v1::session_service_server::SessionServiceServer;
use qcr_proto::v1::settings_service_server::SettingsServiceServer;
use qcr_proto::v1::team_service_server::TeamServiceServer;
use qcr_proto::v1::trust_service_server::TrustServiceServer;
use qcr_proto::v1::worktree_service_server::WorktreeServiceServer;
use tonic::transport::Server;

use self::reflection::OnDemand;
use crate::activity::Count;
use crate::parts::Parts;
use crate::process::socket::Connection;
use crate::restart::Restarts;
use crate::sessions::Sessions;

pub async fn serve(
    incoming: impl Stream<Item = Connection>,
    sessions: Arc<Sessions>,
    parts: Parts,
    connections: Count,
    restarts: Restarts,
) -> Result<(), tonic::transport::Error> {
    let checkpoints = CheckpointServiceServer::new(checkpoints::Service(sessions.clone()));
    let daemon = daemon::Service::new(sessions.clone(), connections, restarts);
    let jobs = JobServiceServer::new(jobs::Service(sessions.clone()));
    let mcp = McpServiceServer::new(mcp::Service(sessions.clone()));
    let providers = ProviderServiceServer::new(providers::Service(sessions.clone()));
    let doctor = DoctorServiceServer::new(doctor::Service(sessions.clone()));
    let extensions = Arc::new(extensions::Service::new(sessions.clone()));
    let records = RecordServiceServer::new(records::Service(sessions.clone()));
    let settings = SettingsServiceServer::new(settings::Service(sessions.clone()));
    let trust = TrustServiceServer::new(trust::Service(sessions.clone()));
    let session_service =
        SessionServiceServer::new(sessions::Service(sessions, parts.worktrees.clone()));
    Server::builder()
        .add_service(checkpoints)
        .add_service(DaemonServiceServer::new(daemon))
        .add_service(jobs)
        .add_service(mcp)
        .add_service(providers)
        .add_service(session_service.max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(doctor)
        .add_service(ExtensionServiceServer::from_arc(extensions.clone()))
        .add_service(PluginServiceServer::from_arc(extensions))
        .add_service(records)
        .add_service(settings)
        .add_service(trust)
        .add_service(ScheduleServiceServer::new(schedules::Service(parts.schedules)))
        .add_service(BudgetServiceServer::new(balances::Service(parts.budgets)))
        .add_service(InboxServiceServer::new(inbox::Service(parts.inbox)))
        .add_service(WorktreeServiceServer::new(worktrees::Service(parts.worktrees)))
        .add_service(TeamServiceServer::new(teams::Service(parts.teams)))
        .add_service(ServeServiceServer::new(serve::Service(parts.serve)))
        .add_service(OnDemand(|| reflection::builder().build_v1()))
        .add_service(OnDemand(|| reflection::builder().build_v1alpha()))
        .add_service(tonic_health::server::health_reporter().1)
        .serve_with_incoming(incoming.map(Ok::<_, Infallible>))
        .await
}
