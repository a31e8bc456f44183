//! `qcr inbox`, `qcr approve`, `qcr deny` and `qcr answer`.

use std::collections::HashSet;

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
        _ => "Answer with `qcr approve ID`, `qcr deny ID [--reason TEXT]` or `qcr answer ID TEXT`.",
    })?)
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

/// The open questions, oldest first.
async fn items(client: &Client) -> Result<Vec<(Session, Question)>> {
    let request = ListSessionsRequest { state: SessionState::Waiting.into(), ..Default::default() };
    let mut waiting = sessions::list(client, request, usize::MAX).await?;
    // A sub-agent's question is also its parent's, which names who asks.
    let relayed = waiting.iter().filter_map(|session| session.question.as_ref());
    let relayed: HashSet<_> =
        relayed.filter(|asked| !asked.from.is_empty()).map(|asked| asked.id.clone()).collect();
    waiting.retain(|session| {
        session.parent_id.is_empty()
            || session.question.as_ref().is_some_and(|asked| !relayed.contains(&asked.id))
    });
    let item = |mut session: Session| session.question.take().map(|question| (session, question));
    Ok(waiting.into_iter().rev().filter_map(item).collect())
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
                "rules": approval.rules,
            })
        }
        Some(Kind::Choice(choice)) => {
            json!({"kind": "question", "question": choice.question, "options": choice.options, "multi_select": choice.multi_select})
        }
        Some(Kind::Plan(plan)) => json!({"kind": "plan", "text": plan.text}),
        Some(Kind::Pause(pause)) => json!({"kind": "pause", "reason": pause.reason}),
        None => json!({"kind": "unknown"}),
    };
    item["id"] = json!(question.id);
    item["from"] = json!(Some(&question.from).filter(|from| !from.is_empty()));
    item["asked_at"] = json!(timestamp(question.asked_at));
    item["session_id"] = json!(session.id);
    item["session_title"] = json!(session.title);
    item["project"] = json!(session.project);
    item
}
