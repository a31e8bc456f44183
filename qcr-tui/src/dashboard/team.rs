//! The selected session's team: its members, its tasks and its latest mail.

use qcr_client::{Rpc, Watch};
use qcr_proto::v1::{
    Session, Team, TeamMail, TeamMember, TeamMemberStatus, TeamTask, TeamTaskStatus,
    WatchTeamRequest, WatchTeamResponse,
};
use ratatui::text::Span;
use rust_i18n::t;

use crate::daemon::{Daemon, Result};
use crate::tasks::Tasks;
use crate::text::{self, Row, theme};

#[derive(Default)]
pub struct TeamPanel {
    updates: Tasks<Result<Team>>,
    lead: String,
    team: Team,
}

impl TeamPanel {
    pub fn sync(&mut self, daemon: &Daemon, session: &Session) {
        let lead = if session.lead_id.is_empty() { &session.id } else { &session.lead_id };
        if self.lead != *lead {
            *self = Self { lead: lead.clone(), ..Self::default() };
            let (lead, mut stream) = (lead.clone(), Watch::default());
            self.updates
                .watch(daemon.repeat(async move |daemon| watch(daemon, &lead, &mut stream).await));
        }
    }

    pub async fn update(&mut self) {
        // The list's own stream tells of an outage, or of a session that is gone.
        self.team = self.updates.next().await.unwrap_or_default();
    }

    /// No rows for a session without a team. With too little room, each part gets its share.
    pub fn view(&self, width: usize, height: usize) -> Vec<Row> {
        let Team { members, tasks, mail, .. } = &self.team;
        if members.len() < 2 && tasks.is_empty() {
            return Vec::new();
        }
        let title = |text: String| Row::from(Span::styled(text, theme::STRONG));
        let members = members.iter().skip(1).flat_map(member);
        let members = text::item(
            Span::styled(format!("{}  ", t!("team.members")), theme::STRONG),
            members,
            width,
        );
        let mut rows = text::fold(members, (height / 4).max(1));
        let for_mail = if mail.is_empty() { 0 } else { (1 + mail.len()).min(height / 3).max(2) };
        if !tasks.is_empty() {
            let mut tasks: Vec<_> = tasks.iter().collect();
            // What is still to do matters most.
            tasks.sort_by_key(|task| match task.status() {
                TeamTaskStatus::InProgress => 0,
                TeamTaskStatus::Completed => 2,
                _ => 1,
            });
            let done =
                tasks.iter().filter(|task| task.status() == TeamTaskStatus::Completed).count();
            rows.push(title(t!("team.tasks", done = done, count = tasks.len()).into()));
            let room = height.saturating_sub(rows.len() + for_mail + 1).max(1);
            rows.extend(text::fold(tasks.into_iter().map(|it| task(it, width)).collect(), room));
        }
        if !mail.is_empty() {
            rows.push(title(t!("team.mail").into()));
            let first = mail.len().saturating_sub(height.saturating_sub(rows.len()).max(1));
            rows.extend(mail[first..].iter().map(|mail| letter(mail, width)));
        }
        rows.push(Row::default());
        rows
    }
}

async fn watch(daemon: &Daemon, lead: &str, stream: &mut Watch<WatchTeamResponse>) -> Result<Team> {
    let request = WatchTeamRequest { session_id: lead.into() };
    let open = |rpc: Rpc, q| async move { rpc.teams().watch_team(q).await };
    let update = stream.next(&daemon.client, &request, open).await?;
    Ok(update.team.unwrap_or_default())
}

fn member(member: &TeamMember) -> [Span<'_>; 4] {
    let status = match member.status() {
        TeamMemberStatus::Waiting => Span::styled(t!("state.waiting"), theme::ATTENTION),
        TeamMemberStatus::Failed => Span::styled(t!("state.failed"), theme::BAD),
        TeamMemberStatus::Stopped => Span::styled(t!("state.stopped"), theme::FAINT),
        _ if member.needs_plan => Span::styled(t!("team.planning"), theme::ACCENT),
        TeamMemberStatus::Running => Span::styled(t!("state.running"), theme::ACCENT),
        _ => Span::styled(t!("state.idle"), theme::FAINT),
    };
    [member.name.as_str().into(), ": ".into(), status, "  ".into()]
}

fn task(task: &TeamTask, width: usize) -> Row {
    let (mark, style) = match task.status() {
        TeamTaskStatus::Completed => ("✓", theme::GOOD),
        TeamTaskStatus::InProgress => ("●", theme::ACCENT),
        _ if task.blocked_by.is_empty() => ("○", theme::PLAIN),
        _ => ("○", theme::FAINT),
    };
    let after = match (task.blocked_by.as_slice(), task.depends_on.as_slice()) {
        (_, []) => "".into(),
        ([], done) => t!("team.after", tasks = done.join(", ")),
        (blockers, _) => t!("team.waits", tasks = blockers.join(", ")),
    };
    let left =
        vec![Span::styled(format!("  {mark} {} ", task.id), style), task.title.as_str().into()];
    let facts = format!("  {after}  {}", task.assigned_to);
    text::spread(left, vec![Span::styled(facts.trim_end(), theme::FAINT)], width)
}

fn letter(mail: &TeamMail, width: usize) -> Row {
    let route = Span::styled(format!("  {} → {}  ", mail.sender, mail.recipient), theme::FAINT);
    text::fit([route, mail.content.replace('\n', " ").into()], width)
}
