//! Answering a question, which may save rules for its project.

use std::sync::Arc;

use qcr_core::agent::Command;
use qcr_core::env::Env;
use qcr_core::event::{Answer, Decision, QuestionKind};
use qcr_core::gate::Rule;
use qcr_core::id::SessionId;
use tonic::Status;

use super::trust::update;
use crate::sessions::Sessions;

/// Gives `answer` to its session. One that reaches beyond its call must have been on offer, and
/// its rules are saved first, so that the turn's next call already finds them.
pub async fn answer(
    sessions: &Arc<Sessions>,
    id: &SessionId,
    answer: Answer,
    env: Option<Env>,
) -> Result<(), Status> {
    let summary = sessions.view(sessions.row(id)?).summary;
    // Whether an answer to any other question is late or a retry is for the session to say.
    if let Some(question) = summary.question.as_ref().filter(|open| open.id == answer.question_id) {
        let (scope, rules) = match &question.kind {
            QuestionKind::Approval(approval) => {
                (approval.session_scope.as_ref(), &approval.rules[..])
            }
            _ => (None, &[][..]),
        };
        let not_offered = |what| {
            Status::failed_precondition(format!(
                "this cannot be allowed {what}; approve it just this once"
            ))
        };
        match answer.decision {
            Decision::AllowForSession if scope.is_none() => {
                return Err(not_offered("for the session"));
            }
            Decision::AllowAlways if rules.is_empty() => return Err(not_offered("always")),
            Decision::AllowAlways => {
                let rules = rules.iter().map(|rule| rule.parse()).collect::<Result<Vec<Rule>, _>>();
                let rules =
                    rules.map_err(|error| Status::failed_precondition(error.to_string()))?;
                let places = sessions.workshop().places(
                    id,
                    &summary.directory,
                    &summary.project,
                    &Env::default(),
                );
                update(places, |record| record.add_rules(rules)).await?;
            }
            _ => {}
        }
    }
    let saves_rules = answer.decision == Decision::AllowAlways;
    sessions.send(id, |respond| Command::Answer { answer, env, respond }).await?;
    if saves_rules {
        sessions.reconsider(&summary.project).await?;
    }
    Ok(())
}
