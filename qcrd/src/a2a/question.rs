//! How qcr's questions and their answers travel in messages: as text for anyone, and as data.

use qcr_core::event::{Approval, Question, QuestionKind};
use qcr_core::id::{CallId, QuestionId};
use qcr_core::message::ToolCall;
use qcr_core::tool::{Choice, Intent};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::wire::{Part, text_of};

/// The data part of a question.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Asked {
    pub question_id: QuestionId,
    #[serde(flatten)]
    about: About,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum About {
    Approval { tool: String, subject: String, reason: String, diff: String },
    Choice { question: String, options: Vec<String>, multi_select: bool },
    Pause { reason: String },
}

/// What a message says to a question.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Said {
    pub question_id: Option<QuestionId>,
    /// `None` for words that are neither a yes nor a no.
    pub approved: Option<bool>,
    #[serde(default)]
    pub text: String,
}

pub fn parts(question: &Question) -> Vec<Part> {
    let id = &question.id;
    let how = format!("Reply \"approve {id}\", or \"deny {id}\" with a reason.");
    let (text, about) = match question.kind.clone() {
        QuestionKind::Approval(Approval { call, intent, reason, diff, .. }) => {
            let (tool, subject) = (call.name, intent.subject);
            let asked = format!("{tool} {reason}: {subject}\n{diff}");
            let text = format!("{}\n\n{how}", asked.trim_end());
            (text, About::Approval { tool, subject, reason, diff })
        }
        QuestionKind::Choice { choice: Choice { question, options, multi_select }, .. } => {
            let lines = options.iter().zip(1..).map(|(option, n)| format!("\n{n}. {option}"));
            let text = format!("{question}{}", String::from_iter(lines));
            (text, About::Choice { question, options, multi_select })
        }
        QuestionKind::Pause { reason, .. } | QuestionKind::Plan(reason) => {
            (format!("Paused: {reason}\n\n{how}"), About::Pause { reason })
        }
    };
    let from = question.from.as_ref().map(|from| format!("[{from}] ")).unwrap_or_default();
    vec![Part::Text(from + &text), Part::Data(json!(Asked { question_id: id.clone(), about }))]
}

impl Asked {
    /// `None` if the agent is not a qcr.
    pub fn read(parts: &[Part]) -> Option<Self> {
        parts.iter().find_map(|part| match part {
            Part::Data(data) => Self::deserialize(data).ok(),
            _ => None,
        })
    }

    /// As a question of the call that relays it. A yes to it grants nothing on this machine.
    pub fn kind(&self, call_id: CallId) -> QuestionKind {
        match &self.about {
            About::Approval { tool, subject, reason, diff } => QuestionKind::Approval(Approval {
                call: ToolCall { id: call_id, name: tool.clone(), arguments: "{}".into() },
                intent: Intent { subject: subject.clone(), effects: Vec::new() },
                reason: reason.clone(),
                diff: diff.clone(),
                session_scope: None,
                rules: Vec::new(),
            }),
            About::Choice { question, options, multi_select } => {
                let (question, options) = (question.clone(), options.clone());
                let choice = Choice { question, options, multi_select: *multi_select };
                QuestionKind::Choice { call_id, choice }
            }
            About::Pause { reason } => {
                QuestionKind::Pause { reason: reason.clone(), needs_environment: false }
            }
        }
    }

    pub fn answer(&self, approved: bool, text: &str) -> Part {
        Part::Data(json!({"questionId": self.question_id, "approved": approved, "text": text}))
    }
}

impl Said {
    /// A yes is only data that says so, or the two words "approve ID" and no other.
    pub fn read(parts: &[Part]) -> serde_json::Result<Self> {
        let is_answer = |part: &&Part| matches!(part, Part::Data(data) if data.get("questionId").or(data.get("approved")).is_some());
        if let Some(Part::Data(data)) = parts.iter().find(is_answer) {
            return Self::deserialize(data);
        }
        let text = text_of(parts);
        let mut words = text.split_whitespace();
        let verb = words.next().unwrap_or_default().to_lowercase();
        let id = words.next().and_then(question_id);
        let rest = words.collect::<Vec<_>>().join(" ");
        Ok(match (verb.as_str(), id) {
            ("approve", question_id @ Some(_)) if rest.is_empty() => {
                Self { question_id, approved: Some(true), text: rest }
            }
            ("deny", question_id @ Some(_)) => {
                Self { question_id, approved: Some(false), text: rest }
            }
            _ => Self { text, ..Self::default() },
        })
    }
}

fn question_id(word: &str) -> Option<QuestionId> {
    let id = word.trim_end_matches(['.', ':', ',']).to_lowercase();
    (id.len() >= 8 && id.chars().all(|c| c.is_ascii_hexdigit())).then(|| id.into())
}
