//! `qcr session`.

mod copy;
pub mod diff;
mod export;
mod list;
mod prune;
mod rewind;
mod search;
mod show;
mod undo;
mod worktree;

use clap::{Args, Subcommand};
use qcr_client::Client;
use qcr_client::show::short_id;
use qcr_proto::v1::{CancelRequest, DeleteSessionRequest, RemoveWorktreeRequest, SessionState};

use crate::exit::{Error, Result, as_turn};
use crate::flags::{Choices, Listing, TurnArgs};
use crate::output::{line, note};
use crate::{questions, sessions};

#[derive(Subcommand)]
pub enum Command {
    /// List sessions, the most recently active first
    #[command(alias = "ls")]
    List(list::List),
    /// Print a session's whole transcript
    Show {
        #[command(flatten)]
        session: Named,
        #[command(flatten)]
        listing: Listing,
    },
    /// Wait until a session has nothing left to do, and exit as its last turn did
    Wait(Named),
    /// Stop a session's running turn
    Cancel(Named),
    /// Go on with a session from this shell; the same as `qcr --resume ID`
    Resume {
        #[command(flatten)]
        session: Named,
        /// What to do next
        prompt: Option<String>,
        #[command(flatten)]
        choices: Choices,
    },
    /// Delete a session, its transcript and its worktree for good
    #[command(aliases = ["rm", "remove"])]
    Delete {
        #[command(flatten)]
        session: Named,
        /// Discard the work in its worktree that is not merged
        #[arg(long)]
        force: bool,
    },
    /// Delete old sessions for good, after showing them and asking
    Prune(prune::Prune),
    /// Show what a session changed in files; for one in a worktree, what a merge would bring
    Diff(diff::Diff),
    /// Merge the work in a session's worktree into the checkout that it came from
    Merge(worktree::Merge),
    /// List the sessions' worktrees
    Worktrees(Listing),
    /// Take back what the last turn did to files
    Undo(undo::Undo),
    /// Take files and conversation back to before a turn, or list the turns
    Rewind(rewind::Rewind),
    /// Find sessions by the words in their prompts, replies and tool results
    Search(search::Search),
    /// Copy a session into a new one, and print its id
    Fork(copy::Fork),
    /// Write a session as JSON or Markdown
    Export(export::Export),
    /// Make a session in this directory from a JSON file, and print its id
    Import(copy::Import),
}

#[derive(Args)]
pub struct Named {
    /// A session's id, the start of it, or its title
    id: String,
}

pub async fn run(client: Client, command: Command) -> Result {
    match command {
        Command::List(args) => list::run(&client.accepting_older(), args).await,
        Command::Show { session, listing } => show::run(&client, &session.id, listing.json).await,
        Command::Wait(session) => wait(&client, &session.id).await,
        Command::Cancel(session) => cancel(&client, &session.id).await,
        Command::Delete { session, force } => delete(&client, &session.id, force).await,
        Command::Prune(args) => prune::run(&client, args).await,
        Command::Merge(args) => worktree::merge(&client, args).await,
        Command::Worktrees(listing) => worktree::list(&client, listing).await,
        Command::Diff(args) => diff::run(&client, args).await,
        Command::Undo(args) => undo::run(&client, args).await,
        Command::Rewind(args) => rewind::run(&client, args).await,
        Command::Search(args) => search::run(&client, args).await,
        Command::Fork(args) => copy::fork(&client, args).await,
        Command::Export(args) => export::run(&client, args).await,
        Command::Import(args) => copy::import(&client, args).await,
        Command::Resume { session, prompt, choices } => {
            let args =
                TurnArgs { resume: Some(session.id), prompt, choices, ..TurnArgs::default() };
            super::chat::start(client, args).await
        }
    }
}

async fn wait(client: &Client, query: &str) -> Result {
    let found = sessions::find(client, query).await?;
    let mut follower = client.follow(&found.id, found.cursor, false);
    let mut mentioned = String::new();
    loop {
        let Some(session) = follower.next().await?.session else { continue };
        match (session.state(), &session.question) {
            (SessionState::Damaged, _) => return Err(Error::Failed(session.fault)),
            (SessionState::Running, _) => {}
            // A plan is offered after its turn, which is then over.
            (_, Some(question)) if !session.turn_input_id.is_empty() => {
                if mentioned != question.id {
                    mentioned.clone_from(&question.id);
                    note(&format!(
                        "{}\nWaiting for `qcr approve {mentioned}`",
                        questions::describe(question)
                    ));
                }
            }
            _ if !session.lead_id.is_empty() => {
                return as_turn(session.last_outcome(), &session.last_reason);
            }
            _ => {
                let lead = crate::teams::until_rest(client, &session.id).await?;
                return as_turn(lead.last_outcome(), &lead.last_reason);
            }
        }
    }
}

async fn cancel(client: &Client, query: &str) -> Result {
    let session = sessions::find(client, query).await?;
    let request = CancelRequest { session_id: session.id.clone(), input_id: session.turn_input_id };
    let response =
        client.call(request, |rpc, q| async move { rpc.sessions().cancel(q).await }).await?;
    let id = short_id(&session.id);
    Ok(line(&match (response.cancelled, session.queued.len()) {
        (false, _) => format!("session {id} has no running turn"),
        (true, 0) => format!("cancelled the turn in session {id}"),
        (true, queued) => {
            format!("cancelled the turn in session {id}; queued inputs kept: {queued}")
        }
    })?)
}

async fn delete(client: &Client, query: &str, force: bool) -> Result {
    let id = sessions::find(client, query).await?.id;
    if force {
        let request = RemoveWorktreeRequest { session_id: id.clone(), force };
        client
            .call(request, |rpc, q| async move { rpc.worktrees().remove_worktree(q).await })
            .await?;
    }
    let request = DeleteSessionRequest { session_id: id.clone() };
    client.call(request, |rpc, q| async move { rpc.sessions().delete_session(q).await }).await?;
    Ok(line(&format!("deleted session {}", short_id(&id)))?)
}
