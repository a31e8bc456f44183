//! A session's team: its members, its tasks and its latest mail.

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

    /// Stops watching. The next `sync` starts again.
    pub fn rest(&mut self) {
        *self = Self::default();
    }

    pub async fn update(&mut self) {
        // The screen's own stream tells of an outage, or of a session that is gone.
        if let Ok(team) = self.updates.next().await {
            self.team = team;
        }
    }

    pub fn has_teammates(&self) -> bool {
        self.team.members.len() > 1
    }

    /// Whether a teammate is at work, or stopped at a question.
    pub fn is_busy(&self) -> bool {
        self.has_teammates() && self.team.busy
    }

    /// The teammate whose turn has waited longest for an answer. Its question names it.
    pub fn asking(&self) -> Option<Session> {
        let asking = self.team.members.iter().skip(1).filter_map(|member| {
            let session = member.session.as_ref().filter(|it| !it.turn_input_id.is_empty())?;
            Some((session.question.as_ref()?.asked_at, &member.name, session))
        });
        let (_, name, session) = asking.min_by_key(|(asked_at, ..)| *asked_at)?;
        let mut session = session.clone();
        let from = &mut session.question.as_mut()?.from;
        let through = if from.is_empty() { String::new() } else { format!(", {from}") };
        *from = format!("{}{through}", t!("team.member", name = name));
        Some(session)
    }

    /// The teammates and how each is doing, in at most `height` rows.
    pub fn teammates(&self, width: usize, height: usize) -> Vec<Row> {
        let title = Span::styled(format!("{}  ", t!("team.members")), theme::STRONG);
        let members = self.team.members.iter().skip(1).flat_map(member);
        text::fold(text::item(title, members, width), height.max(1))
    }

    /// No rows for a session without a team. With too little room, each part gets its share.
    pub fn view(&self, width: usize, height: usize) -> Vec<Row> {
        let Team { tasks, mail, .. } = &self.team;
        if !self.has_teammates() && tasks.is_empty() {
            return Vec::new();
        }
        let title = |text: String| Row::from(Span::styled(text, theme::STRONG));
        let mut rows = self.teammates(width, height / 4);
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
