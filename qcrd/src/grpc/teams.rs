//! `TeamService`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use qcr_core::id::SessionId;
use qcr_core::text::head;
use qcr_proto::v1::team_service_server::TeamService;
use qcr_proto::v1::{self, TeamMailKind, TeamMemberStatus, TeamTaskStatus};
use tokio::sync::watch;
use tonic::{Request, Response, Status};

use super::encode;
use super::status::{Reply, from_person, status};
use crate::sessions::{View, Watcher};
use crate::teams::{Mail, MailKind, Member, MemberStatus, Overview, Task, TaskStatus, Teams};

const GATHER: Duration = Duration::from_millis(50);
const MAIL_CHARS: usize = 2_000;

pub struct Service(pub Arc<Teams>);

#[tonic::async_trait]
impl TeamService for Service {
    async fn list_teams(&self, _: Request<v1::ListTeamsRequest>) -> Reply<v1::ListTeamsResponse> {
        let mut teams = Vec::new();
        for lead in self.0.leads().map_err(status)? {
            let mut team = team(&self.0.overview(&lead).map_err(status)?);
            team.mail.clear();
            team.tasks.iter_mut().for_each(|task| task.description.clear());
            teams.push(team);
        }
        Ok(Response::new(v1::ListTeamsResponse { teams }))
    }

    async fn get_team(&self, request: Request<v1::GetTeamRequest>) -> Reply<v1::GetTeamResponse> {
        let lead = self.0.lead_of(&request.into_inner().session_id.into())?;
        let team = Some(team(&self.0.overview(&lead).map_err(status)?));
        Ok(Response::new(v1::GetTeamResponse { team }))
    }

    type WatchTeamStream = BoxStream<'static, Result<v1::WatchTeamResponse, Status>>;

    async fn watch_team(
        &self,
        request: Request<v1::WatchTeamRequest>,
    ) -> Reply<Self::WatchTeamStream> {
        let watch = Watch {
            lead: self.0.lead_of(&request.into_inner().session_id.into())?,
            sessions: self.0.sessions()?.watch(),
            news: self.0.news(),
            teams: self.0.clone(),
            members: Vec::new(),
            sent: None,
        };
        let messages = stream::try_unfold(watch, |mut watch| async {
            Ok(Some((v1::WatchTeamResponse { team: Some(watch.next().await?) }, watch)))
        });
        Ok(Response::new(messages.boxed()))
    }

    async fn stop_teammates(
        &self,
        request: Request<v1::StopTeammatesRequest>,
    ) -> Reply<v1::StopTeammatesResponse> {
        let v1::StopTeammatesRequest { session_id, name } = from_person(request)?;
        let lead = self.0.lead_of(&session_id.into())?;
        let only = Some(name.as_str()).filter(|name| !name.is_empty());
        let names = self.0.stop(&lead, only).await.map_err(status)?;
        Ok(Response::new(v1::StopTeammatesResponse { names }))
    }
}

struct Watch {
    teams: Arc<Teams>,
    lead: SessionId,
    sessions: Watcher,
    news: watch::Receiver<()>,
    members: Vec<SessionId>,
    sent: Option<v1::Team>,
}

impl Watch {
    async fn next(&mut self) -> Result<v1::Team, Status> {
        loop {
            if self.sent.is_some() {
                tokio::time::sleep(GATHER).await;
                tokio::select! {
                    _ = self.news.changed() => {}
                    ids = self.sessions.next() => if !self.members.iter().any(|id| ids.contains(id)) {
                        continue;
                    }
                }
            }
            let overview = self.teams.overview(&self.lead).map_err(status)?;
            self.members = overview.members().map(|(member, ..)| member.session.clone()).collect();
            let team = team(&overview);
            if self.sent.as_ref() != Some(&team) {
                return Ok(self.sent.insert(team).clone());
            }
        }
    }
}

fn team(overview: &Overview) -> v1::Team {
    let completed = overview.board.completed();
    v1::Team {
        members: overview.members().map(member).collect(),
        tasks: overview.board.tasks.iter().map(|it| task(it, &it.blockers(&completed))).collect(),
        mail: overview.mail.iter().map(mail).collect(),
        busy: overview.is_busy,
    }
}

fn member((member, status, session): (&Member, MemberStatus, Option<&View>)) -> v1::TeamMember {
    let status = match status {
        MemberStatus::Idle => TeamMemberStatus::Idle,
        MemberStatus::Running => TeamMemberStatus::Running,
        MemberStatus::Waiting => TeamMemberStatus::Waiting,
        MemberStatus::Stopped => TeamMemberStatus::Stopped,
        MemberStatus::Failed => TeamMemberStatus::Failed,
    };
    v1::TeamMember {
        name: member.name.clone(),
        status: status.into(),
        session: session.cloned().map(encode::session),
        needs_plan: member.needs_plan(),
    }
}

fn task(task: &Task, blocked_by: &[&String]) -> v1::TeamTask {
    let status = match task.status {
        TaskStatus::Pending => TeamTaskStatus::Pending,
        TaskStatus::InProgress => TeamTaskStatus::InProgress,
        TaskStatus::Completed => TeamTaskStatus::Completed,
    };
    v1::TeamTask {
        id: task.id.clone(),
        title: task.title.clone(),
        description: task.description.clone(),
        status: status.into(),
        assigned_to: task.assigned_to.clone().unwrap_or_default(),
        depends_on: task.depends_on.clone(),
        blocked_by: blocked_by.iter().copied().cloned().collect(),
        created_at: task.created_at,
        claimed_at: task.claimed_at.unwrap_or_default(),
        completed_at: task.completed_at.unwrap_or_default(),
    }
}

fn mail(mail: &Mail) -> v1::TeamMail {
    let kind = match mail.kind {
        MailKind::Message => TeamMailKind::Message,
        MailKind::Broadcast => TeamMailKind::Broadcast,
        MailKind::TaskCompleted => TeamMailKind::TaskCompleted,
        MailKind::PlanApprovalRequest => TeamMailKind::PlanApprovalRequest,
        MailKind::PlanApprovalResponse => TeamMailKind::PlanApprovalResponse,
        MailKind::ShutdownRequest => TeamMailKind::ShutdownRequest,
        MailKind::ShutdownAck => TeamMailKind::ShutdownAck,
    };
    v1::TeamMail {
        kind: kind.into(),
        sender: mail.from.clone(),
        recipient: mail.to.clone(),
        content: head(&mail.content, MAIL_CHARS).into(),
        sent_at: mail.sent_at,
    }
}
