//! `qcr inbox`, `qcr approve` and `qcr deny`.

use clap::Args;
use qcr_client::Client;
use qcr_client::show::short_id;
use qcr_proto::v1::question::Kind;
use qcr_proto::v1::{Decision, ListSessionsRequest, Question, Session, SessionState};
use serde_json::{Value, json};

use crate::exit::{Error, Result};
use crate::output::{self, age, brief, line, timestamp};
use crate::{questions, sessions};

#[derive(Args)]
pub struct Approve {
    /// The id that `qcr inbox` shows, or the start of it
    id: String,
    /// Also allow calls like this one for the rest of the session
    #[arg(long)]
    for_session: bool,
}

#[derive(Args)]
pub struct Deny {
    /// The id that `qcr inbox` shows, or the start of it
    id: String,
    /// Tell the model why, or what to do instead
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

pub async fn list(client: &Client, as_json: bool) -> Result {
    let items = items(client).await?;
    if as_json {
        return Ok(output::json(&items.iter().map(to_json).collect())?);
    }
    for (session, question) in &items {
        let (id, asked) = (short_id(&session.id), age(question.asked_at));
        let (title, project) = (brief(&session.title, 50), brief(&session.project, 200));
        line(&format!("{}  {asked} ago, in session {id} \"{title}\" ({project})", question.id))?;
        questions::describe(question).lines().try_for_each(|text| line(&format!("  {text}")))?;
        line("")?;
    }
    Ok(line(match items.len() {
        0 => "Nothing waits for you.",
        _ => "Answer with `qcr approve ID` or `qcr deny ID [--reason TEXT]`.",
    })?)
}

pub async fn approve(client: &Client, args: Approve) -> Result {
    let decision = if args.for_session { Decision::AllowForSession } else { Decision::Allow };
    answer(client, &args.id, decision, String::new(), "approved").await
}

pub async fn deny(client: &Client, args: Deny) -> Result {
    answer(client, &args.id, Decision::Deny, args.reason.unwrap_or_default(), "denied").await
}

async fn answer(
    client: &Client,
    id: &str,
    decision: Decision,
    reason: String,
    verb: &str,
) -> Result {
    let (mut items, prefix) = (items(client).await?, id.trim().to_ascii_lowercase());
    items.retain(|(_, question)| !prefix.is_empty() && question.id.starts_with(&prefix));
    let (session, question) = match items.as_slice() {
        [item] => item,
        [] => {
            return Err(Error::Failed(format!(
                "nothing with the id {id:?} waits for an answer; see `qcr inbox`"
            )));
        }
        _ => return Err(Error::Failed(format!("several ids start with {id:?}; give more of it"))),
    };
    questions::answer(client, &session.id, question, decision, reason).await?;
    Ok(line(&format!(
        "{verb} {}; follow it with `qcr attach {}`",
        question.id,
        short_id(&session.id)
    ))?)
}

/// The open questions, oldest first.
async fn items(client: &Client) -> Result<Vec<(Session, Question)>> {
    let request = ListSessionsRequest { state: SessionState::Waiting.into(), ..Default::default() };
    let waiting = sessions::list(client, request, usize::MAX).await?.into_iter().rev();
    Ok(waiting
        .filter_map(|mut session| session.question.take().map(|question| (session, question)))
        .collect())
}

fn to_json((session, question): &(Session, Question)) -> Value {
    let mut item = match &question.kind {
        Some(Kind::Approval(approval)) => {
            let call = approval.call.clone().unwrap_or_default();
            json!({
                "kind": "approval",
                "tool": call.name,
                "arguments": crate::print::arguments(&call),
                "subject": approval.subject,
                "reason": approval.reason,
                "diff": approval.diff,
            })
        }
        Some(Kind::Plan(plan)) => json!({"kind": "plan", "text": plan.text}),
        Some(Kind::Pause(pause)) => json!({"kind": "pause", "reason": pause.reason}),
        None => json!({"kind": "unknown"}),
    };
    item["id"] = json!(question.id);
    item["asked_at"] = json!(timestamp(question.asked_at));
    item["session_id"] = json!(session.id);
    item["session_title"] = json!(session.title);
    item["project"] = json!(session.project);
    item
}
