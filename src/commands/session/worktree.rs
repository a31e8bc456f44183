//! `qcr session merge` and `worktrees`.

use clap::Args;
use qcr_client::Client;
use qcr_client::show::short_id;
use qcr_proto::v1::{ListWorktreesRequest, MergeOutcome, MergeWorktreeRequest, Worktree};
use serde_json::json;

use super::Named;
use crate::exit::{Error, Result};
use crate::flags::Listing;
use crate::output::{self, line, note, on_one_line};
use crate::sessions;

#[derive(Args)]
pub struct Merge {
    #[command(flatten)]
    session: Named,
    /// The commit message for what is not committed yet [default: the session's title]
    #[arg(short, long)]
    message: Option<String>,
    /// The branch that is checked out, if it is not the one that the session started from
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Merge the files as they are now, even if the session is still at work
    #[arg(long)]
    now: bool,
    #[command(flatten)]
    listing: Listing,
}

pub async fn merge(client: &Client, args: Merge) -> Result {
    let request = MergeWorktreeRequest {
        session_id: sessions::find(client, &args.session.id).await?.id,
        message: args.message.unwrap_or_default(),
        into: args.into.unwrap_or_default(),
        now: args.now,
    };
    let (id, into) = (short_id(&request.session_id).to_owned(), request.into.clone());
    let done = client
        .call(request, |rpc, q| async move { rpc.worktrees().merge_worktree(q).await })
        .await?;
    let Worktree { path, branch, home, home_branch, .. } =
        done.worktree.clone().unwrap_or_default();
    let (outcome, label) = match done.outcome() {
        MergeOutcome::Conflict => ("conflict", "conflict in"),
        MergeOutcome::UpToDate => ("up_to_date", ""),
        MergeOutcome::Merged | MergeOutcome::Unspecified => ("merged", "merged"),
    };
    if args.listing.json {
        output::json(&json!({"outcome": outcome, "commit": done.commit, "files": done.files}))?;
    } else {
        done.files.iter().try_for_each(|file| line(&on_one_line(&format!("{label} {file}"))))?;
    }
    note(&on_one_line(&match done.outcome() {
        MergeOutcome::Conflict => {
            let theirs =
                [into, home_branch].into_iter().find(|name| !name.is_empty() && name != "HEAD");
            let theirs = theirs.unwrap_or_else(|| "main-worktree/HEAD".into());
            return Err(Error::Failed(format!(
                "nothing was merged; open the session with `qcr --resume {id}`, have it run `git merge {theirs}` and resolve that (or do so yourself in {path}), then merge again"
            )));
        }
        MergeOutcome::UpToDate => format!("{home} has all of {branch} already."),
        _ => format!("Merged {branch} into {home}, now at {:.8}.", done.commit),
    }));
    Ok(())
}

pub async fn list(client: &Client, listing: Listing) -> Result {
    let request = ListWorktreesRequest {};
    let listed =
        client.call(request, |rpc, q| async move { rpc.worktrees().list_worktrees(q).await });
    let worktrees = listed.await?.worktrees.into_iter();
    if listing.json {
        let to_json = |it: Worktree| {
            json!({"id": it.session_id, "path": it.path, "branch": it.branch, "home": it.home,
                "home_branch": it.home_branch})
        };
        return Ok(output::json(&worktrees.map(to_json).collect())?);
    }
    let row =
        |it: Worktree| [short_id(&it.session_id), &it.branch, &it.home, &it.path].map(on_one_line);
    Ok(output::table_or(
        "No session has a worktree. Start one with `qcr --worktree`.",
        ["SESSION", "BRANCH", "FROM", "PATH"],
        &worktrees.map(row).collect::<Vec<_>>(),
    )?)
}
