//! Making sense of memorix's answers. Their shapes are not documented, so each likely one is taken.

use qcr_core::text::{head, one_line};
use qcr_core::tool::TodoStatus;
use serde::Deserialize;
use serde_json::Value;

pub const CANCELLED: &str = "cancelled";
const MAX_BLOCK_CHARS: usize = 8_000;
const MAX_MEMORY_CHARS: usize = 1_000;
const MAX_ID_BYTES: usize = 200;

pub struct Task {
    pub id: String,
    pub title: String,
    /// `None` when it was cancelled.
    pub status: Option<TodoStatus>,
}

/// The id of a `kind` of thing: alone, in a field, or in an object around it.
pub fn id(answer: &Value, kind: &str) -> Option<String> {
    let places = [&answer[format!("{kind}_id")], &answer["id"], &answer[kind]["id"], answer];
    let id = places.into_iter().find_map(|id| match id {
        Value::String(id) => Some(id.trim().to_owned()),
        Value::Number(id) => Some(id.to_string()),
        _ => None,
    });
    id.filter(|id| (1..=MAX_ID_BYTES).contains(&id.len()))
}

pub fn context(answer: &Value) -> Option<String> {
    block("memorix-context", "", text(answer, &["context", "markdown", "content", "text"])?)
}

pub fn memories(answer: &Value, project: &str) -> Option<String> {
    let line = |item: &Value| {
        let memory = item.get("memory").unwrap_or(item);
        Some(format!(
            "- {}\n",
            one_line(text(memory, &["text", "content", "title"])?, MAX_MEMORY_CHARS)
        ))
    };
    let lines: String =
        list(answer, &["results", "memories", "data"]).iter().filter_map(line).collect();
    block("memories", &format!(" project={project:?}"), &lines)
}

/// Leaves out those of other sessions, in case the server ignored that filter.
pub fn tasks(answer: &Value, session: &str) -> Vec<Task> {
    let task = |task: &Value| {
        let status = match task["status"].as_str() {
            Some(CANCELLED) => None,
            _ => Some(TodoStatus::deserialize(&task["status"]).unwrap_or(TodoStatus::Pending)),
        };
        Some(Task { id: id(task, "task")?, title: task["title"].as_str()?.into(), status })
    };
    let is_ours = |task: &&Value| {
        task.get("session_id").is_none_or(|of| id(of, "").as_deref() == Some(session))
    };
    list(answer, &["tasks", "results", "data"]).iter().filter(is_ours).filter_map(task).collect()
}

fn text<'a>(value: &'a Value, fields: &[&str]) -> Option<&'a str> {
    value.as_str().or_else(|| fields.iter().find_map(|field| value[field].as_str()))
}

fn list<'a>(value: &'a Value, fields: &[&str]) -> &'a [Value] {
    let list = value.as_array().or_else(|| fields.iter().find_map(|field| value[field].as_array()));
    list.map_or(&[], Vec::as_slice)
}

/// `text` between tags that it cannot close.
fn block(tag: &str, attributes: &str, text: &str) -> Option<String> {
    let text = head(text.trim(), MAX_BLOCK_CHARS).replace("</", "<\\/");
    (!text.is_empty()).then(|| format!("<{tag}{attributes}>\n{text}\n</{tag}>"))
}
