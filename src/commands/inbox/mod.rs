//! `qcr inbox`, and the commands that answer what is in it.

mod answer;
mod list;

use clap::Subcommand;
use qcr_client::show::printable;
use qcr_client::{Client, Shell};
use qcr_proto::v1::inbox_item::Kind;
use qcr_proto::v1::{
    DismissInboxRequest, GetInboxChangesRequest, GetInboxChangesResponse, InboxItem,
    ListInboxRequest, TestNotificationsRequest,
};

pub use self::answer::{Answer, Approve, Deny, answer, approve, deny};
use super::session::diff;
use crate::exit::{Error, Result};
use crate::flags::Listing;
use crate::output::{self, line, note};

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
    /// List what waits, as `qcr inbox` does
    List(Listing),
    /// Show what finished or failed work changed in files
    Diff {
        /// The id that `qcr inbox` shows, or the start of it
        id: String,
        #[command(flatten)]
        listing: Listing,
    },
    /// Remove finished work, failures or notices. Their sessions stay
    Dismiss {
        /// Ids that `qcr inbox` shows, or the starts of them
        #[arg(required_unless_present = "all")]
        ids: Vec<String>,
        /// Everything but the questions
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
    /// Send a notification on each channel that the `notify` settings turn on
    Test,
}

pub async fn run(client: &Client, args: Args) -> Result {
    match args.command.unwrap_or(Command::List(args.listing)) {
        Command::List(listing) => list::run(client, listing.json).await,
        Command::Diff { id, listing } => show_diff(client, &id, listing.json).await,
        Command::Dismiss { ids, all } => dismiss(client, &ids, all).await,
        Command::Test => test(client).await,
    }
}

async fn items(client: &Client) -> Result<Vec<InboxItem>> {
    let listed =
        client.call(ListInboxRequest {}, |rpc, q| async move { rpc.inbox().list_inbox(q).await });
    Ok(listed.await?.items)
}

async fn changes(client: &Client, id: &str, with_diffs: bool) -> Result<GetInboxChangesResponse> {
    let request = GetInboxChangesRequest { id: id.into(), with_diffs };
    Ok(client.call(request, |rpc, q| async move { rpc.inbox().get_inbox_changes(q).await }).await?)
}

/// The one item whose id starts so.
fn find<'a>(items: &'a [InboxItem], id: &str) -> Result<&'a InboxItem> {
    let prefix = id.trim().to_ascii_lowercase();
    let mut found = items.iter().filter(|item| !prefix.is_empty() && item.id.starts_with(&prefix));
    match (found.next(), found.next()) {
        (Some(item), None) => Ok(item),
        // `--detach` prints a session's id. A yes must name the question that the user has read.
        (None, _)
            if items
                .iter()
                .filter_map(|item| item.session.as_ref())
                .any(|session| !prefix.is_empty() && session.id.starts_with(&prefix)) =>
        {
            Err(Error::Failed(format!(
                "{id:?} is a session's id; give the one that starts its item in `qcr inbox`"
            )))
        }
        (None, _) => Err(Error::Failed(format!(
            "nothing with the id {id:?} waits for an answer or a look; see `qcr inbox`"
        ))),
        _ => Err(Error::Failed(format!("several ids start with {id:?}; give more of it"))),
    }
}

async fn show_diff(client: &Client, id: &str, json: bool) -> Result {
    let items = items(client).await?;
    let item = find(&items, id)?;
    if !matches!(item.kind, Some(Kind::Work(_))) {
        return Err(Error::Failed(format!(
            "{id} is not finished work; `qcr inbox` shows all of it"
        )));
    }
    let changed = changes(client, &item.id, true).await?;
    if changed.files.is_empty() && !json {
        note("No changes to files.");
    }
    if changed.partial {
        note(
            "These are the changes of the latest runs only; see the others with `qcr session diff`.",
        );
    }
    let mut files = changed.files.iter().filter_map(|file| file.change.as_ref());
    if json {
        return Ok(output::json(&files.map(diff::to_json).collect())?);
    }
    Ok(files.try_for_each(diff::print)?)
}

async fn dismiss(client: &Client, ids: &[String], all: bool) -> Result {
    let items = items(client).await?;
    let is_question = |item: &InboxItem| matches!(item.kind, Some(Kind::Question(_)));
    let mut chosen: Vec<_> = items.iter().filter(|item| all && !is_question(item)).collect();
    for id in ids {
        chosen.push(Some(find(&items, id)?).filter(|item| !is_question(item)).ok_or_else(
            || Error::Failed(format!("{id} waits for an answer; use `qcr approve` or `qcr deny`")),
        )?);
    }
    let request = DismissInboxRequest { ids: chosen.iter().map(|item| item.id.clone()).collect() };
    client.call(request, |rpc, q| async move { rpc.inbox().dismiss_inbox(q).await }).await?;
    Ok(line(&format!("dismissed {}", chosen.len()))?)
}

async fn test(client: &Client) -> Result {
    let Shell { directory, environment } = Shell::current()?;
    let request = TestNotificationsRequest { directory, environment: Some(environment) };
    let tested =
        client.call(request, |rpc, q| async move { rpc.inbox().test_notifications(q).await });
    let results = tested.await?.results;
    for result in &results {
        let how = if result.error.is_empty() { "sent" } else { &result.error };
        line(&printable(&format!("{}: {how}", result.channel)))?;
    }
    // The desktop is on by default, also where there is none, so it counts only when it is alone.
    let counted = results.iter().filter(|result| result.channel != "desktop" || results.len() == 1);
    let failed: Vec<_> = counted.filter(|result| !result.error.is_empty()).collect();
    if results.is_empty() || !failed.is_empty() {
        return Err(Error::Failed(
            "a notification would not reach you; set notify.webhook or notify.command with `qcr config set`".into(),
        ));
    }
    Ok(())
}
