//! `qcr session list`.

use std::io::{self, IsTerminal};
use std::path::Path;

use clap::Args;
use qcr_client::show::{mode_name, short_id, state_name};
use qcr_client::{Client, Shell};
use qcr_proto::v1::{ListSessionsRequest, Outcome, Session};
use serde_json::{Value, json};

use crate::exit::Result;
use crate::flags::Listing;
use crate::output::{self, age, brief, line, table, timestamp};
use crate::sessions;

const SCREENFUL: usize = 30;

#[derive(Args)]
pub struct List {
    /// Only this project's sessions
    #[arg(long)]
    project: bool,
    /// Also list sub-agents, teammates, jobs' earlier runs and the sessions of A2A callers
    #[arg(long)]
    all: bool,
    /// At most this many [default: 30 on a terminal, otherwise all]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    listing: Listing,
}

pub async fn run(client: &Client, args: List) -> Result {
    let for_person = !args.listing.json && io::stdout().is_terminal();
    let limit = args.limit.unwrap_or(if for_person { SCREENFUL } else { usize::MAX });
    let directory = if args.project { Shell::current()?.directory } else { String::new() };
    let request = ListSessionsRequest {
        directory,
        only_started_by_person: !args.all,
        with_latest_runs: true,
        ..Default::default()
    };
    let mut sessions = sessions::list(client, request, limit.saturating_add(1)).await?;
    let has_more = sessions.len() > limit;
    sessions.truncate(limit);
    if args.listing.json {
        return Ok(output::json(&sessions.iter().map(to_json).collect())?);
    }
    if sessions.is_empty() && !has_more {
        return Ok(line("No sessions yet. Start one with `qcr`.")?);
    }
    table(
        ["ID", "STATE", "AGE", "PROJECT", "TITLE"],
        &sessions.iter().map(row).collect::<Vec<_>>(),
    )?;
    if has_more && for_person {
        line("Older sessions are left out; raise --limit to see them.")?;
    }
    Ok(())
}

fn row(session: &Session) -> [String; 5] {
    let project = Path::new(&session.project).file_name().unwrap_or_default().to_string_lossy();
    let state = state_name(session.state()).into();
    [
        short_id(&session.id).into(),
        state,
        age(session.updated_at),
        brief(&project, 24),
        brief(&session.title, 60),
    ]
}

pub fn to_json(session: &Session) -> Value {
    let non_empty = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let outcome = Some(session.last_outcome()).filter(|outcome| *outcome != Outcome::Unspecified);
    let usage = session.usage.unwrap_or_default();
    json!({
        "id": session.id,
        "title": session.title,
        "parent_id": non_empty(&session.parent_id),
        "lead_id": non_empty(&session.lead_id),
        "state": state_name(session.state()),
        "directory": session.directory,
        "project": session.project,
        "worktree": Some(&session.worktree).filter(|path| !path.is_empty()),
        "branch": non_empty(&session.branch),
        "provider": session.provider,
        "model": session.model,
        "approval_mode": mode_name(session.approval_mode()),
        "created_at": timestamp(session.created_at),
        "updated_at": timestamp(session.updated_at),
        "last_outcome": outcome.map(|outcome| outcome.as_str_name().trim_start_matches("OUTCOME_").to_lowercase()),
        "last_reason": non_empty(&session.last_reason),
        "question_id": session.question.as_ref().map(|question| &question.id),
        "queued": session.queued.len(),
        "clients": session.clients,
        "usage": crate::messages::usage(&usage),
        "cost_usd": usage.cost_usd,
        "fault": non_empty(&session.fault),
    })
}
