//! `qcr session diff`, and how any change to a file is printed.

use std::io;

use clap::Args;
use qcr_client::Client;
use qcr_client::show::printable;
use qcr_proto::v1::{DiffWorktreeRequest, FileChange, FileChangeKind, GetDiffRequest};
use serde_json::{Value, json};

use super::Named;
use crate::exit::Result;
use crate::flags::Listing;
use crate::output::{self, line, note, on_one_line};
use crate::sessions;

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    session: Named,
    /// Only the turn with this number, as `qcr session rewind ID` lists it
    checkpoint: Option<u32>,
    /// Only name the files
    #[arg(long)]
    names: bool,
    #[command(flatten)]
    listing: Listing,
}

pub async fn run(client: &Client, args: Diff) -> Result {
    let session = sessions::find(client, &args.session.id).await?;
    let mut files = if session.worktree.is_empty() || args.checkpoint.is_some() {
        let request = GetDiffRequest { session_id: session.id, checkpoint: args.checkpoint };
        let diff = client
            .call(request, |rpc, q| async move { rpc.checkpoints().get_diff(q).await })
            .await?;
        warn(&diff.warnings);
        diff.files
    } else {
        let request = DiffWorktreeRequest { session_id: session.id };
        client
            .call(request, |rpc, q| async move { rpc.worktrees().diff_worktree(q).await })
            .await?
            .files
    };
    if args.names {
        files.iter_mut().for_each(|file| file.diff.clear());
    }
    if args.listing.json {
        return Ok(output::json(&files.iter().map(to_json).collect())?);
    }
    if files.is_empty() {
        note("No changes to files.");
    }
    Ok(files.iter().try_for_each(print)?)
}

pub fn print(file: &FileChange) -> io::Result<()> {
    let note = if file.note.is_empty() { String::new() } else { format!(" ({})", file.note) };
    line(&on_one_line(&format!("{} {}{note}", kind_name(file), file.path)))?;
    match file.diff.strip_suffix('\n') {
        Some(diff) => line(&printable(diff)),
        None => Ok(()),
    }
}

pub fn to_json(file: &FileChange) -> Value {
    json!({"path": file.path, "change": kind_name(file), "note": file.note, "diff": file.diff})
}

pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| note(&format!("qcr: {}", on_one_line(warning))));
}

fn kind_name(file: &FileChange) -> &'static str {
    match file.kind() {
        FileChangeKind::Added => "added",
        FileChangeKind::Deleted => "deleted",
        FileChangeKind::Modified | FileChangeKind::Unspecified => "changed",
    }
}
