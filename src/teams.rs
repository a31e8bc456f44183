//! Watching a team, for the commands that wait for one.

use std::collections::HashSet;

use qcr_client::show::short_id;
use qcr_client::{Client, Rpc};
use qcr_proto::v1::{
    Session, StopTeammatesRequest, Team, TeamTaskStatus, WatchTeamRequest, WatchTeamResponse,
};

use crate::exit::Result;
use crate::output::{brief, note};
use crate::questions;

pub struct Watch<'a> {
    client: &'a Client,
    request: WatchTeamRequest,
    stream: qcr_client::Watch<WatchTeamResponse>,
}

impl<'a> Watch<'a> {
    pub fn new(client: &'a Client, session: &str) -> Self {
        Self {
            client,
            request: WatchTeamRequest { session_id: session.into() },
            stream: Default::default(),
        }
    }

    /// The team as it is, and then after each change. It may be dropped in a `select!`.
    pub async fn next(&mut self) -> Result<Team> {
        let open = |rpc: Rpc, q| async move { rpc.teams().watch_team(q).await };
        Ok(self.stream.next(self.client, &self.request, open).await?.team.unwrap_or_default())
    }
}

/// Waits until no member has work, and returns the lead as it is then.
pub async fn until_rest(client: &Client, lead_id: &str) -> Result<Session> {
    let (mut watch, mut mentioned) = (Watch::new(client, lead_id), HashSet::new());
    loop {
        let team = watch.next().await?;
        if !team.busy {
            note_unfinished(&team);
            return Ok(lead(&team));
        }
        for session in asking(&team) {
            if let Some(question) =
                session.question.as_ref().filter(|it| mentioned.insert(it.id.clone()))
            {
                let (who, what) = (brief(&session.title, 80), questions::describe(question));
                note(&format!("{who}\n{what}\nWaiting for `qcr approve {}`", question.id));
            }
        }
    }
}

/// Returns the names of those that it stopped.
pub async fn stop(client: &Client, session: &str, name: Option<String>) -> Result<Vec<String>> {
    let request =
        StopTeammatesRequest { session_id: session.into(), name: name.unwrap_or_default() };
    let stop = client.call(request, |rpc, q| async move { rpc.teams().stop_teammates(q).await });
    Ok(stop.await?.names)
}

pub fn lead(team: &Team) -> Session {
    team.members.first().and_then(|lead| lead.session.clone()).unwrap_or_default()
}

pub fn unfinished(team: &Team) -> usize {
    team.tasks.iter().filter(|task| task.status() != TeamTaskStatus::Completed).count()
}

/// The members whose turn has stopped at a question.
pub fn asking(team: &Team) -> impl Iterator<Item = &Session> {
    let sessions = team.members.iter().filter_map(|member| member.session.as_ref());
    sessions.filter(|session| session.question.is_some() && !session.turn_input_id.is_empty())
}

/// For a team that has come to rest.
pub fn note_unfinished(team: &Team) {
    if let left @ 1.. = unfinished(team) {
        let id = short_id(&lead(team).id).to_owned();
        note(&format!(
            "qcr: the team is idle with tasks unfinished: {left}; see `qcr team show {id}`"
        ));
    }
}
