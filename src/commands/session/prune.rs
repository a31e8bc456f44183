//! `qcr session prune`.

use clap::Args;
use jiff::{Span, ZonedDateTime};
use qcr_client::show::short_id;
use qcr_client::{Client, Shell};
use qcr_proto::v1::{OldSession, PruneSessionsRequest, PruneSessionsResponse};
use serde_json::{Value, json};

use crate::exit::Result;
use crate::flags::Listing;
use crate::input::agrees;
use crate::output::{self, age, brief, line, table, timestamp};

const SCREENFUL: usize = 30;

#[derive(Args)]
pub struct Prune {
    /// Delete those with no activity for this long, such as 12h, 30d, 6w, 3mo or 1y
    #[arg(long = "older-than", value_name = "AGE", default_value = "30d", value_parser = time_ago)]
    idle_since: i64,
    /// Only this project's sessions
    #[arg(long)]
    project: bool,
    /// List all that would go, and delete nothing
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Delete without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    listing: Listing,
}

pub async fn run(client: &Client, args: Prune) -> Result {
    let Prune { idle_since, project, dry_run, yes, listing } = args;
    let directory = if project { Shell::current()?.directory } else { String::new() };
    let request =
        PruneSessionsRequest { idle_since, directory, dry_run: !yes, session_ids: Vec::new() };
    let prune = |request| {
        client.call(request, |rpc, q| async move { rpc.records().prune_sessions(q).await })
    };
    let mut found = prune(request.clone()).await?;
    if listing.json {
        return Ok(output::json(&json!({
            "deleted": yes,
            "sessions": found.pruned.iter().map(to_json).collect::<Value>(),
            "kept": found.kept.iter().map(to_json).collect::<Value>(),
            "database_bytes_before": found.database_bytes_before,
            "database_bytes": found.database_bytes,
        }))?);
    }
    if found.pruned.is_empty() {
        show_kept(&found)?;
        return Ok(line("Nothing to prune.")?);
    }
    if !yes {
        show_pruned(&found.pruned, if dry_run { usize::MAX } else { SCREENFUL })?;
        show_kept(&found)?;
        let these = count(&found.pruned);
        if dry_run {
            return Ok(line(&format!("Would delete {these}."))?);
        } else if !agrees(&format!("Delete {these} for good?"), "delete them")? {
            return Ok(line("Nothing was deleted.")?);
        }
        // Only what the yes was for, whatever has become free to go meanwhile.
        let session_ids = found.pruned.into_iter().map(|session| session.id).collect();
        found = prune(PruneSessionsRequest { dry_run: false, session_ids, ..request }).await?;
    }
    show_kept(&found)?;
    let [before, after] =
        [found.database_bytes_before, found.database_bytes].map(|bytes| bytes as f64 / 1e6);
    let these = count(&found.pruned);
    Ok(line(&format!("Deleted {these}. The database went from {before:.1} MB to {after:.1} MB."))?)
}

/// The latest ones, since those are the likeliest to be missed.
fn show_pruned(sessions: &[OldSession], limit: usize) -> Result {
    let row = |session: &OldSession| {
        let project = session.project.rsplit('/').next().unwrap_or_default();
        let id = short_id(&session.id).into();
        [id, age(session.updated_at), brief(project, 24), brief(&session.title, 60)]
    };
    let rows: Vec<_> = sessions.iter().rev().take(limit).map(row).collect();
    table(["ID", "AGE", "PROJECT", "TITLE"], &rows)?;
    match sessions.len() - rows.len() {
        0 => Ok(()),
        more => Ok(line(&format!("and {more} older; --dry-run lists them all"))?),
    }
}

fn show_kept(found: &PruneSessionsResponse) -> Result {
    for OldSession { id, title, reason, .. } in &found.kept {
        line(&format!("Keeping {} ({}): {}", short_id(id), brief(title, 40), brief(reason, 300)))?;
    }
    Ok(())
}

fn count(sessions: &[OldSession]) -> String {
    format!("{} session{}", sessions.len(), if sessions.len() == 1 { "" } else { "s" })
}

fn to_json(session: &OldSession) -> Value {
    json!({
        "id": session.id,
        "title": session.title,
        "project": session.project,
        "updated_at": timestamp(session.updated_at),
        "reason": Some(&session.reason).filter(|reason| !reason.is_empty()),
    })
}

fn time_ago(text: &str) -> std::result::Result<i64, String> {
    let text = text.trim().to_lowercase();
    if let Some(Ok(number)) = text.strip_suffix('m').map(|number| number.trim().parse::<u32>()) {
        return Err(format!("that could be months or minutes; write {number}mo or {number}min"));
    }
    let then = text.parse::<Span>().and_then(|span| ZonedDateTime::now().checked_sub(span.abs()));
    let then = then.map_err(|_| "give a number and a unit, such as 12h, 30d, 6w, 3mo or 1y")?;
    Ok(then.timestamp().as_millisecond())
}
