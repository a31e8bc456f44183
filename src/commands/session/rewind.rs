//! `qcr session rewind`.

use clap::Args;
use qcr_client::Client;
use qcr_client::show::short_id;
use qcr_proto::v1::{
    Checkpoint, LeftFile, ListCheckpointsRequest, RewindRequest, RewindResponse, RewindScope,
};
use serde_json::{Value, json};

use super::{Named, diff};
use crate::exit::{Error, Result};
use crate::flags::Listing;
use crate::output::{self, age, brief, line, table, timestamp};
use crate::sessions;

#[derive(Args)]
pub struct Rewind {
    #[command(flatten)]
    session: Named,
    /// Go back to just before this turn or rewind; without it, list them
    checkpoint: Option<u32>,
    /// Only the files
    #[arg(long, requires = "checkpoint", conflicts_with = "conversation")]
    files: bool,
    /// Only the conversation
    #[arg(long, requires = "checkpoint")]
    conversation: bool,
    #[command(flatten)]
    how: How,
}

#[derive(Args)]
pub struct How {
    /// Show what would change, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Take back the rest even if some files cannot be
    #[arg(long)]
    skip_conflicts: bool,
    /// Also take back changes that may be someone else's
    #[arg(long)]
    include_unsure: bool,
    #[command(flatten)]
    listing: Listing,
}

pub async fn run(client: &Client, args: Rewind) -> Result {
    let scope = match (args.checkpoint, args.files, args.conversation) {
        (None, ..) => return list(client, &args.session, args.how.listing.json).await,
        (_, true, _) => RewindScope::Files,
        (_, _, true) => RewindScope::Conversation,
        _ => RewindScope::Both,
    };
    go_back(client, &args.session, args.checkpoint, scope, &args.how).await
}

/// Without `to`, it undoes the last turn that changed files.
pub async fn go_back(
    client: &Client,
    session: &Named,
    to: Option<u32>,
    scope: RewindScope,
    how: &How,
) -> Result {
    let session = sessions::find(client, &session.id).await?;
    let request = RewindRequest {
        session_id: session.id.clone(),
        to,
        scope: scope.into(),
        dry_run: how.dry_run,
        skip_conflicts: how.skip_conflicts,
        include_unsure: how.include_unsure,
        // A running turn gets the clearer refusal that it is running.
        cursor: session.turn_input_id.is_empty().then_some(session.cursor),
    };
    let done =
        client.call(request, |rpc, q| async move { rpc.checkpoints().rewind(q).await }).await?;
    diff::warn(&done.warnings);
    if how.listing.json {
        output::json(&to_json(&done))?;
    } else {
        print(&done, short_id(&session.id), how.dry_run)?;
    }
    let conflicts: Vec<_> = done.left.iter().filter(|left| left.conflict).collect();
    if conflicts.is_empty() || how.skip_conflicts {
        return Ok(());
    }
    let unsure = match conflicts.iter().any(|left| left.unsure) {
        true => ", or --include-unsure if the changes are this session's",
        false => "",
    };
    Err(Error::Failed(match (done.applied, how.dry_run) {
        (true, _) => "some files could not be taken back; mend the cause, then rewind again".into(),
        (_, true) => format!("a conflict would stop this; use --skip-conflicts{unsure}"),
        _ => format!("nothing was changed; use --skip-conflicts to take back the rest{unsure}"),
    }))
}

fn print(done: &RewindResponse, id: &str, dry_run: bool) -> Result {
    let (what, flag) = match done.scope() {
        RewindScope::Files => ("the files", " --files"),
        RewindScope::Conversation => ("the conversation", " --conversation"),
        RewindScope::Both | RewindScope::Unspecified => ("the files and the conversation", ""),
    };
    if let Some(to) = done.to.as_ref().filter(|_| done.applied || dry_run) {
        let verb = if dry_run { "Would take" } else { "Took" };
        line(&format!("{verb} {what} back to before {}: {}", to.number, title(to)))?;
        done.files.iter().try_for_each(diff::print)?;
    }
    for LeftFile { path, reason, .. } in &done.left {
        line(&output::on_one_line(&format!("left {path}: it {reason}")))?;
    }
    if done.applied {
        line(&format!("To undo this: qcr session rewind {id} {}{flag}", done.undo_with))?;
    }
    Ok(())
}

fn to_json(done: &RewindResponse) -> Value {
    let left = |left: &LeftFile| {
        let LeftFile { path, reason, conflict, unsure } = left;
        json!({"path": path, "reason": reason, "conflict": conflict, "unsure": unsure})
    };
    json!({
        "applied": done.applied,
        "to": done.to.as_ref().map(|to| to.number),
        "files": done.files.iter().map(diff::to_json).collect::<Value>(),
        "left": done.left.iter().map(left).collect::<Value>(),
        "warnings": done.warnings,
        "undo_with": done.applied.then_some(done.undo_with),
    })
}

async fn list(client: &Client, session: &Named, as_json: bool) -> Result {
    let session_id = sessions::find(client, &session.id).await?.id;
    let hint = format!("Go back to before one: qcr session rewind {} N", short_id(&session_id));
    let listed = client.call(ListCheckpointsRequest { session_id }, |rpc, q| async move {
        rpc.checkpoints().list_checkpoints(q).await
    });
    let checkpoints = listed.await?.checkpoints;
    if as_json {
        return Ok(output::json(&checkpoints.iter().map(checkpoint_json).collect())?);
    }
    if checkpoints.is_empty() {
        return Ok(line("This session has had no turn yet.")?);
    }
    table(["N", "AGE", "TURN", "FILES"], &checkpoints.iter().map(row).collect::<Vec<_>>())?;
    Ok(line(&hint)?)
}

fn row(checkpoint: &Checkpoint) -> [String; 4] {
    let paths: Vec<_> = checkpoint.files.iter().map(|file| file.path.as_str()).collect();
    let files = match (checkpoint.file_count, checkpoint.undone) {
        (0, _) => String::new(),
        (count, true) => format!("{count}, undone"),
        (count, false) => format!("{count}: {}", brief(&paths.join(", "), 40)),
    };
    [checkpoint.number.to_string(), age(checkpoint.at), title(checkpoint), files]
}

fn checkpoint_json(checkpoint: &Checkpoint) -> Value {
    json!({
        "id": checkpoint.number,
        "at": timestamp(checkpoint.at),
        "prompt": checkpoint.prompt,
        "rewound_to": Some(checkpoint.rewound_to).filter(|to| *to > 0),
        "files": checkpoint.files.iter().map(|file| file.path.as_str()).collect::<Value>(),
        "file_count": checkpoint.file_count,
        "undone": checkpoint.undone,
    })
}

fn title(checkpoint: &Checkpoint) -> String {
    match checkpoint.rewound_to {
        0 => brief(&checkpoint.prompt, 50),
        to => format!("(rewind to {to})"),
    }
}
