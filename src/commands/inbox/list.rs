//! How the inbox is printed.

use qcr_client::Client;
use qcr_client::show::{printable, short_id};
use qcr_proto::v1::inbox_item::Kind;
use qcr_proto::v1::{GetInboxChangesResponse, InboxItem, Question, UnseenWork, question};
use serde_json::{Value, json};

use super::{changes, items};
use crate::exit::Result;
use crate::output::{self, age, brief, dollars, line, note, on_one_line, timestamp};
use crate::questions;

const NAMED_FILES: usize = 8;

pub async fn run(client: &Client, as_json: bool) -> Result {
    let items = items(client).await?;
    let mut objects = Vec::new();
    for item in &items {
        let changed = match item.kind {
            // One item's broken checkpoints must not hide the others.
            Some(Kind::Work(_)) => changes(client, &item.id, false)
                .await
                .inspect_err(|error| note(&printable(&format!("qcr: {}: {error}", item.id))))
                .unwrap_or_default(),
            _ => GetInboxChangesResponse::default(),
        };
        if as_json {
            objects.push(to_json(item, &changed));
        } else {
            print(item, &changed)?;
        }
    }
    if as_json {
        return Ok(output::json(&objects.into())?);
    }
    let is_question = |item: &InboxItem| matches!(item.kind, Some(Kind::Question(_)));
    if items.iter().any(is_question) {
        line(
            "Answer with `qcr approve ID`, `qcr deny ID [--reason TEXT]` or `qcr answer ID TEXT`.",
        )?;
    }
    if !items.iter().all(is_question) {
        line(
            "Look with `qcr inbox diff ID` or `qcr attach SESSION`; clear with `qcr inbox dismiss ID` or `--all`.",
        )?;
    }
    if items.is_empty() {
        line("Nothing waits for you.")?;
    }
    Ok(())
}

fn print(item: &InboxItem, changed: &GetInboxChangesResponse) -> Result {
    let place = item.session.as_ref().map(|session| {
        let (title, project) = (brief(&session.title, 50), brief(&session.project, 200));
        format!(", in session {} \"{title}\" ({project})", short_id(&session.id))
    });
    line(&format!("{}  {} ago{}", item.id, age(item.updated_at), place.unwrap_or_default()))?;
    let text = match &item.kind {
        Some(Kind::Question(question)) => questions::describe(question),
        Some(Kind::Work(work)) => describe(work, changed),
        Some(Kind::Notice(text)) => printable(text).into(),
        None => "Something that this qcr is too old to show".into(),
    };
    text.lines().try_for_each(|text| line(&format!("  {text}")))?;
    Ok(line("")?)
}

fn describe(work: &UnseenWork, changed: &GetInboxChangesResponse) -> String {
    let how = if work.failed { "Failed" } else { "Finished" };
    let which = match (work.turns, work.schedule_id.as_str()) {
        (1, "") => String::new(),
        (turns, "") => format!(" {turns} turns"),
        (1, schedule) => format!(" a run of schedule {schedule}"),
        (turns, schedule) => format!(" {turns} runs of schedule {schedule}"),
    };
    let usage = work.usage.unwrap_or_default();
    let tokens = || format!("{} tokens", usage.input_tokens + usage.output_tokens);
    let cost = usage.cost_usd.map_or_else(tokens, dollars);
    let mut text = format!("{how}{which} ({cost}): {}", printable(&work.text));
    for file in changed.files.iter().take(NAMED_FILES) {
        let path = file.change.as_ref().map_or("", |change| &change.path);
        text += &format!("\n  {} +{} -{}", on_one_line(path), file.added_lines, file.removed_lines);
    }
    if changed.files.len() > NAMED_FILES {
        text += &format!("\n  and {} more", changed.files.len() - NAMED_FILES);
    }
    if changed.partial {
        text += "\n  (files of the latest runs only)";
    }
    text
}

fn to_json(item: &InboxItem, changed: &GetInboxChangesResponse) -> Value {
    let mut object = match &item.kind {
        Some(Kind::Question(question)) => question_to_json(question),
        Some(Kind::Work(work)) => {
            let files = changed.files.iter().map(|file| {
                let path = file.change.as_ref().map(|change| &change.path);
                json!({"path": path, "added": file.added_lines, "removed": file.removed_lines})
            });
            let usage = work.usage.unwrap_or_default();
            json!({
                "kind": if work.failed { "failed" } else { "finished" },
                "text": work.text,
                "turns": work.turns,
                "schedule_id": Some(&work.schedule_id).filter(|id| !id.is_empty()),
                "cost_usd": usage.cost_usd,
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.output_tokens,
                "files": files.collect::<Vec<_>>(),
            })
        }
        Some(Kind::Notice(text)) => json!({"kind": "notice", "text": text}),
        None => json!({"kind": "unknown"}),
    };
    let session = item.session.as_ref();
    object["id"] = json!(item.id);
    object["at"] = json!(timestamp(item.updated_at));
    object["session_id"] = json!(session.map(|session| &session.id));
    object["session_title"] = json!(session.map(|session| &session.title));
    object["project"] = json!(session.map(|session| &session.project));
    object
}

fn question_to_json(question: &Question) -> Value {
    use question::Kind;
    let mut object = match &question.kind {
        Some(Kind::Approval(approval)) => {
            let call = approval.call.clone().unwrap_or_default();
            json!({
                "kind": "approval",
                "tool": call.name,
                "arguments": crate::messages::arguments(&call),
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
    object["from"] = json!(Some(&question.from).filter(|from| !from.is_empty()));
    object
}
