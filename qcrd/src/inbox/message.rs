//! An item in a few words, for a notification.

use qcr_core::event::QuestionKind;
use qcr_core::text::one_line;
use serde_json::{Value, json};

use super::{About, Item};

const TITLE_CHARS: usize = 100;
/// Leaves the whole well within the 2,000 characters that Discord takes.
const BODY_CHARS: usize = 400;
/// Discord's flag against previews of links.
const SUPPRESS_EMBEDS: u32 = 1 << 2;

pub struct Message {
    /// It starts with "qcr", so no program takes it for an option.
    pub title: String,
    pub body: String,
    facts: Value,
}

impl Message {
    pub fn test() -> Self {
        Self::new("test", "Notifications reach you here.", json!({"kind": "test"}))
    }

    pub fn of(item: &Item) -> Self {
        let summary = item.session.as_ref().map(|session| &session.summary);
        let (what, body) = match &item.about {
            About::Question(question) => {
                let (what, asked) = match &question.kind {
                    QuestionKind::Approval(approval) => (
                        "needs approval",
                        format!("{} {}", approval.call.name, approval.intent.subject),
                    ),
                    QuestionKind::Choice { choice, .. } => ("asks", choice.question.clone()),
                    QuestionKind::Plan(plan) => ("has a plan", plan.clone()),
                    QuestionKind::Pause { reason, .. } => ("paused", reason.clone()),
                };
                let from = question.from.iter().map(|from| format!("[{from}] "));
                (what, from.chain([asked]).collect())
            }
            About::Work(work) => {
                let turns = (work.turns > 1).then(|| format!("{} turns; the last: ", work.turns));
                (item.kind(), turns.unwrap_or_default() + &work.text)
            }
            About::Notice(text) => ("notice", text.clone()),
        };
        let facts = json!({
            "id": item.id,
            "kind": item.kind(),
            "session_id": item.session.as_ref().map(|session| &session.id),
            "project": summary.map(|summary| summary.project.to_string_lossy()),
        });
        let title = summary.map_or(what.into(), |summary| format!("{what}: {}", summary.title));
        Self::new(&title, &body, facts)
    }

    fn new(title: &str, body: &str, facts: Value) -> Self {
        let plain = |text, max| one_line(text, max).replace(char::is_control, " ");
        let title = format!("qcr {}", plain(title, TITLE_CHARS));
        Self { title, body: plain(body, BODY_CHARS), facts }
    }

    /// What a user's command gets.
    pub fn to_json(&self) -> Value {
        let mut json = self.facts.clone();
        (json["title"], json["message"]) = (json!(self.title), json!(self.body));
        json
    }

    /// The same with the fields that Slack and Discord show. The words are a model's, so they may
    /// neither mention people nor have a server fetch a link.
    pub fn to_webhook(&self) -> Value {
        let (mut json, text) = (self.to_json(), format!("{}\n{}", self.title, self.body));
        json["text"] = escape_markup(&text).into();
        (json["unfurl_links"], json["unfurl_media"]) = (false.into(), false.into());
        json["content"] = text.into();
        (json["allowed_mentions"], json["flags"]) = (json!({"parse": []}), SUPPRESS_EMBEDS.into());
        json
    }
}

pub fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
