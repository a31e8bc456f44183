//! Showing and answering what a session asks of a person.

use qcr_client::show::printable;
use qcr_client::{Client, Shell};
use qcr_proto::v1::question::Kind;
use qcr_proto::v1::{AnswerRequest, Decision, Question};

/// The whole of what a yes would allow, escaped for a terminal.
pub fn describe(question: &Question) -> String {
    let text = match &question.kind {
        Some(Kind::Approval(approval)) => {
            let tool = approval.call.as_ref().map_or("", |call| &call.name);
            let asked =
                format!("{tool} {}: {}\n{}", approval.reason, approval.subject, approval.diff);
            match approval.rules.join(", ") {
                rules if rules.is_empty() => asked,
                rules => format!("{}\n(\"always\" would save: {rules})", asked.trim_end()),
            }
        }
        Some(Kind::Choice(choice)) => {
            let options = choice
                .options
                .iter()
                .zip(1..)
                .map(|(option, number)| format!("\n{number}. {option}"));
            format!("{}{}", choice.question, options.collect::<String>())
        }
        Some(Kind::Plan(plan)) => format!("A plan to approve:\n{}", plan.text),
        Some(Kind::Pause(pause)) => format!("Paused: {}", pause.reason),
        None => "A question that this qcr is too old to show".into(),
    };
    let from =
        if question.from.is_empty() { String::new() } else { format!("[{}] ", question.from) };
    printable(&format!("{from}{}", text.trim_end())).into()
}

pub async fn answer(
    client: &Client,
    session_id: &str,
    question: &Question,
    decision: Decision,
    reason: String,
) -> Result<(), qcr_client::Error> {
    let needs_environment =
        matches!(&question.kind, Some(Kind::Pause(pause)) if pause.needs_environment);
    let request = AnswerRequest {
        session_id: session_id.into(),
        question_id: question.id.clone(),
        decision: decision.into(),
        reason,
        environment: needs_environment.then(Shell::environment),
    };
    client.call(request, |rpc, q| async move { rpc.sessions().answer(q).await }).await.map(drop)
}
