//! `qcr approve`, `qcr deny` and `qcr answer`.

use clap::Args;
use qcr_client::Client;
use qcr_client::show::short_id;
use qcr_proto::v1::question::Kind;
use qcr_proto::v1::{Decision, inbox_item};

use super::{find, items};
use crate::exit::{Error, Result};
use crate::output::line;
use crate::questions;

#[derive(Args)]
pub struct Approve {
    /// The id that `qcr inbox` shows, or the start of it
    id: String,
    /// Also allow calls like this one for the rest of the session
    #[arg(long)]
    for_session: bool,
    /// Also save the rule that `qcr inbox` shows, so that such calls never ask in this project
    #[arg(long, conflicts_with = "for_session")]
    always: bool,
}

#[derive(Args)]
pub struct Answer {
    /// The id that `qcr inbox` shows, or the start of it
    id: String,
    /// An option's number or text, several numbers with commas, or your own words
    #[arg(allow_hyphen_values = true)]
    text: String,
}

#[derive(Args)]
pub struct Deny {
    /// The id that `qcr inbox` shows, or the start of it
    id: String,
    /// Tell the model why, or what to do instead
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

pub async fn approve(client: &Client, args: Approve) -> Result {
    let decision = match (args.always, args.for_session) {
        (true, _) => Decision::AllowAlways,
        (_, true) => Decision::AllowForSession,
        _ => Decision::Allow,
    };
    decide(client, &args.id, decision, String::new(), "approved").await
}

pub async fn deny(client: &Client, args: Deny) -> Result {
    decide(client, &args.id, Decision::Deny, args.reason.unwrap_or_default(), "denied").await
}

pub async fn answer(client: &Client, args: Answer) -> Result {
    if args.text.trim().is_empty() {
        return Err(Error::Usage("the answer is empty; to give none, use `qcr deny`".into()));
    }
    decide(client, &args.id, Decision::Allow, args.text, "answered").await
}

async fn decide(
    client: &Client,
    id: &str,
    decision: Decision,
    reason: String,
    verb: &str,
) -> Result {
    let items = items(client).await?;
    let item = find(&items, id)?;
    let (Some(session), Some(inbox_item::Kind::Question(question))) = (&item.session, &item.kind)
    else {
        return Err(Error::Failed(format!(
            "{id} needs no answer; clear it with `qcr inbox dismiss {id}`"
        )));
    };
    // `qcr answer ID no` must not count as a yes.
    if decision == Decision::Allow
        && !reason.is_empty()
        && !matches!(question.kind, Some(Kind::Choice(_)))
    {
        return Err(Error::Failed(format!(
            "{id} needs a yes or a no; use `qcr approve` or `qcr deny`"
        )));
    }
    questions::answer(client, &session.id, question, decision, reason).await?;
    Ok(line(&format!(
        "{verb} {}; follow it with `qcr attach {}`",
        question.id,
        short_id(&session.id)
    ))?)
}
