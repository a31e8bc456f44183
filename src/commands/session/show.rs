//! `qcr session show`.

use qcr_client::Client;
use qcr_client::show::{mode_name, printable, state_name};
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{Event, InputKind, Outcome, Session, StopReason};
use serde_json::Value;

use crate::exit::Result;
use crate::output::{self, line};
use crate::{balances, questions, sessions};

pub async fn run(client: &Client, query: &str, as_json: bool) -> Result {
    let session = sessions::find(client, query).await?;
    let budgets = balances::of(client, &session.id).await;
    let mut follower = client.follow(&session.id, 0, false);
    let mut messages: Vec<Value> = Vec::new();
    if !as_json {
        line(&printable(&heading(&session)))?;
        budgets.iter().try_for_each(|balance| line(&balances::describe(balance)))?;
    }
    // The state comes once the follower has caught up.
    let session = loop {
        let update = follower.next().await?;
        if as_json {
            messages.extend(update.events.iter().filter_map(crate::messages::message));
        } else {
            update
                .events
                .iter()
                .filter_map(to_text)
                .try_for_each(|text| line(&printable(&text)))?;
        }
        if let Some(session) = update.session {
            break session;
        }
    };
    if as_json {
        let mut whole = super::list::to_json(&session);
        whole["budgets"] = budgets.iter().map(balances::to_json).collect();
        whole["messages"] = messages.into();
        return Ok(output::json(&whole)?);
    }
    for input in &session.queued {
        line(&format!("\n[queued] {}", printable(&input.text)))?;
    }
    if let Some(question) = &session.question {
        line(&format!(
            "\n[waiting for `qcr approve {}`]\n{}",
            question.id,
            questions::describe(question)
        ))?;
    }
    Ok(())
}

fn heading(session: &Session) -> String {
    let Session { id, title, directory, provider, model, fault, .. } = session;
    let (state, mode) = (state_name(session.state()), mode_name(session.approval_mode()));
    format!(
        "{title}\nsession {id}: {state}, {provider}:{model}, {mode} mode, in {directory}\n{fault}"
    )
    .trim_end()
    .into()
}

fn to_text(event: &Event) -> Option<String> {
    let prefixed = |prefix: &str, text: &str| {
        text.lines().map(|line| format!("\n{prefix}{line}")).collect::<String>()
    };
    match event.kind.as_ref()? {
        Kind::InputDelivered(input) if input.kind() == InputKind::Compact => None,
        Kind::InputDelivered(input) => Some(prefixed("> ", &input.text)),
        Kind::Replied(reply) if !reply.text.trim().is_empty() => {
            let cut =
                if reply.stop_reason() == StopReason::Interrupted { " [cut off]" } else { "" };
            Some(format!("\n{}{cut}", reply.text.trim_end()))
        }
        Kind::CallFinished(call) => {
            Some(format!("\n• {} {}{}", call.tool, call.subject, prefixed("    ", &call.content)))
        }
        Kind::Notice(notice) => Some(format!("\n[{}]", notice.text)),
        Kind::Compacted(_) => {
            Some("\n[compacted: the model now sees a summary of what came before]".into())
        }
        Kind::TurnEnded(end) if end.outcome() != Outcome::Done => {
            Some(format!("\n[{}]", end.reason))
        }
        _ => None,
    }
}
