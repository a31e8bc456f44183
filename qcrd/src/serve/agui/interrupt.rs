//! A session's question as an interrupt, and the reply to it.

use qcr_core::event::{Question, QuestionKind};
use serde_json::{Value, json};

use super::Failure;
use super::transcript::{Transcript, clip};

pub fn of(question: &Question, transcript: &Transcript) -> Value {
    let (reason, message, mut metadata) = match &question.kind {
        QuestionKind::Approval(approval) => {
            let (tool, subject) = (&approval.call.name, clip(&approval.intent.subject));
            let metadata = json!({
                "kind": "approval", "tool": tool, "subject": subject,
                "why": approval.reason, "diff": clip(&approval.diff),
            });
            // A sub-agent's call is not among this thread's.
            let is_own = question.from.is_none() && transcript.is_open(&approval.call.id);
            let reason = if is_own { "tool_call" } else { "confirmation" };
            (reason, format!("Allow {tool}: {subject}"), metadata)
        }
        QuestionKind::Choice { choice, .. } => {
            let metadata = json!({
                "kind": "question", "options": choice.options, "multiSelect": choice.multi_select,
            });
            ("input_required", clip(&choice.question), metadata)
        }
        QuestionKind::Plan(_) => {
            ("confirmation", "Carry out this plan?".into(), json!({ "kind": "plan" }))
        }
        QuestionKind::Pause { reason, .. } => {
            ("confirmation", format!("Paused: {reason}. Go on?"), json!({ "kind": "pause" }))
        }
    };
    if let Some(from) = &question.from {
        metadata["from"] = from.as_str().into();
    }
    let (text, flag) = (json!({ "type": "string" }), json!({ "type": "boolean" }));
    let (properties, required) = match question.kind {
        QuestionKind::Choice { .. } => (json!({ "answer": text }), "answer"),
        _ => (json!({ "approved": flag, "reason": text }), "approved"),
    };
    let mut interrupt = json!({
        "id": question.id, "reason": reason, "message": message, "metadata": metadata,
        "responseSchema": { "type": "object", "properties": properties, "required": [required] },
    });
    if let (QuestionKind::Approval(approval), "tool_call") = (&question.kind, reason) {
        interrupt["toolCallId"] = approval.call.id.as_str().into();
    }
    interrupt
}

/// Whether the payload says yes, and its words.
pub fn reply(question: &Question, payload: &Value) -> Result<(bool, String), Failure> {
    let bad = |message| Failure::new("bad_resume", message);
    if !payload["editedArgs"].is_null() {
        return Err(bad("a call runs as it was shown or not at all; refuse it with a reason"));
    }
    let approved = payload["approved"].as_bool().or(payload.as_bool());
    if matches!(question.kind, QuestionKind::Choice { .. }) && approved != Some(false) {
        let answer = payload["answer"].as_str().or(payload.as_str());
        let answer = answer.filter(|answer| !answer.trim().is_empty());
        return Ok((
            true,
            clip(answer.ok_or_else(|| bad("the payload needs an `answer` in words"))?),
        ));
    }
    let approved = approved.ok_or_else(|| bad("the payload needs `approved`: true or false"))?;
    Ok((approved, clip(payload["reason"].as_str().unwrap_or_default())))
}
