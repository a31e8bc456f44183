//! `qcr team`.

use clap::Subcommand;
use qcr_client::Client;
use qcr_client::show::{printable, short_id};
use qcr_proto::v1::{
    GetTeamRequest, ListTeamsRequest, Session, Team, TeamMail, TeamMember, TeamTask,
};
use serde_json::{Value, json};

use crate::exit::{Error, Result};
use crate::flags::Listing;
use crate::output::{self, age, brief, line, timestamp};
use crate::sessions;
use crate::teams::{lead, stop, unfinished};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Subcommand)]
enum Command {
    /// List teams, the newest first. This is the default
    List(Listing),
    /// Print a team's members, its tasks with their dependencies, and its latest mail
    Show {
        /// Any member's session: its id, the start of it, or its title. Default: the newest team
        session: Option<String>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Stop teammates at once, and return their tasks to the list
    Stop {
        /// The lead's session for all of them, or one teammate's
        session: String,
        /// Only the teammate with this name
        name: Option<String>,
    },
}

pub async fn run(client: &Client, args: Args) -> Result {
    match args.command.unwrap_or(Command::List(args.listing)) {
        Command::List(listing) => list(client, listing.json).await,
        Command::Show { session, listing } => show(client, session, listing.json).await,
        Command::Stop { session, name } => {
            let session = sessions::find(client, &session).await?;
            let own = (!session.lead_id.is_empty()).then(|| session.id.clone());
            let names = stop(client, &session.id, name.or(own)).await?;
            Ok(line(&match names.is_empty() {
                true => "no teammate was left to stop".into(),
                false => format!("stopped {}", printable(&names.join(", "))),
            })?)
        }
    }
}

async fn all(client: &Client) -> Result<Vec<Team>> {
    let request = ListTeamsRequest {};
    Ok(client.call(request, |rpc, q| async move { rpc.teams().list_teams(q).await }).await?.teams)
}

async fn list(client: &Client, json: bool) -> Result {
    let teams = all(client).await?;
    if json {
        return Ok(output::json(&teams.iter().map(to_json).collect())?);
    } else if teams.is_empty() {
        return Ok(line("There is no team. With team.enabled set, ask the model to start one.")?);
    }
    let row = |team: &Team| {
        let lead = lead(team);
        [
            short_id(&lead.id).into(),
            if team.busy { "working" } else { "idle" }.into(),
            team.members.len().saturating_sub(1).to_string(),
            format!("{}/{}", team.tasks.len() - unfinished(team), team.tasks.len()),
            brief(&lead.title, 60),
        ]
    };
    let rows: Vec<_> = teams.iter().map(row).collect();
    Ok(output::table(["LEAD", "STATE", "TEAMMATES", "TASKS DONE", "TITLE"], &rows)?)
}

async fn show(client: &Client, query: Option<String>, json: bool) -> Result {
    let session_id = match query {
        Some(query) => sessions::find(client, &query).await?.id,
        None => all(client).await?.first().map(|team| lead(team).id).ok_or_else(|| {
            Error::Failed("there is no team; with team.enabled set, ask the model for one".into())
        })?,
    };
    let request = GetTeamRequest { session_id };
    let got = client.call(request, |rpc, q| async move { rpc.teams().get_team(q).await });
    let team = got.await?.team.unwrap_or_default();
    if json {
        let mut whole = to_json(&team);
        whole["mail"] = team.mail.iter().map(mail_json).collect();
        return Ok(output::json(&whole)?);
    }
    let members: Vec<_> = team.members.iter().map(member_row).collect();
    output::table(["MEMBER", "SESSION", "STATUS", "MODEL", "BRANCH"], &members)?;
    if !team.tasks.is_empty() {
        let tasks: Vec<_> = team.tasks.iter().map(task_row).collect();
        line("")?;
        output::table(["TASK", "STATUS", "MEMBER", "DEPENDS ON", "TITLE"], &tasks)?;
    }
    if !team.mail.is_empty() {
        let mail: Vec<_> = team.mail.iter().map(mail_row).collect();
        line("")?;
        output::table(["AGE", "FROM", "TO", "KIND", "MAIL"], &mail)?;
    }
    Ok(())
}

fn member_row(member: &TeamMember) -> [String; 5] {
    let Session { id, model, branch, .. } = member.session.clone().unwrap_or_default();
    let plan = if member.needs_plan { ", read-only until its plan is approved" } else { "" };
    let status = member_status(member) + plan;
    [brief(&member.name, 40), short_id(&id).into(), status, brief(&model, 40), brief(&branch, 60)]
}

fn task_row(task: &TeamTask) -> [String; 5] {
    let status = if task.blocked_by.is_empty() { task_status(task) } else { "blocked".into() };
    let (owner, after) = (brief(&task.assigned_to, 40), brief(&task.depends_on.join(", "), 60));
    [brief(&task.id, 40), status, owner, after, brief(&task.title, 80)]
}

fn mail_row(mail: &TeamMail) -> [String; 5] {
    let (from, to) = (brief(&mail.sender, 40), brief(&mail.recipient, 40));
    [age(mail.sent_at), from, to, mail_kind(mail), brief(&mail.content, 100)]
}

fn to_json(team: &Team) -> Value {
    let time = |at: i64| (at > 0).then(|| timestamp(at));
    let member = |member: &TeamMember| {
        let session = member.session.as_ref();
        json!({
            "id": session.map(|session| &session.id),
            "name": member.name,
            "status": member_status(member),
            "needs_plan": member.needs_plan,
            "model": session.map(|session| &session.model),
            "directory": session.map(|session| &session.directory),
        })
    };
    let task = |task: &TeamTask| {
        json!({
            "id": task.id,
            "title": task.title,
            "description": Some(&task.description).filter(|text| !text.is_empty()),
            "status": task_status(task),
            "assigned_to": Some(&task.assigned_to).filter(|name| !name.is_empty()),
            "depends_on": task.depends_on,
            "blocked_by": task.blocked_by,
            "created_at": time(task.created_at),
            "claimed_at": time(task.claimed_at),
            "completed_at": time(task.completed_at),
        })
    };
    let Session { id, title, .. } = lead(team);
    json!({
        "id": id,
        "title": title,
        "busy": team.busy,
        "members": Value::from_iter(team.members.iter().map(member)),
        "tasks": Value::from_iter(team.tasks.iter().map(task)),
    })
}

fn mail_json(mail: &TeamMail) -> Value {
    json!({
        "kind": mail_kind(mail),
        "from": mail.sender,
        "to": mail.recipient,
        "content": mail.content,
        "sent_at": timestamp(mail.sent_at),
    })
}

fn member_status(member: &TeamMember) -> String {
    member.status().as_str_name().trim_start_matches("TEAM_MEMBER_STATUS_").to_lowercase()
}

fn task_status(task: &TeamTask) -> String {
    task.status().as_str_name().trim_start_matches("TEAM_TASK_STATUS_").to_lowercase()
}

fn mail_kind(mail: &TeamMail) -> String {
    mail.kind().as_str_name().trim_start_matches("TEAM_MAIL_KIND_").to_lowercase()
}
