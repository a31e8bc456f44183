//! The ways in which each kind of question can be answered.

use qcr_proto::v1::question::Kind;
use qcr_proto::v1::{Decision, Question};
use rust_i18n::t;

/// What taking a choice does.
#[derive(Clone, Copy)]
pub enum Pick {
    Decide(Decision),
    /// Asks for words to send with the decision.
    Explain(Decision),
    /// Answers with the choice's own label.
    Say,
    /// Adds its label to an answer of several, or takes it out.
    Tick,
    SendTicked,
}

/// Never empty. Yes comes first and no last.
pub fn choices(question: &Question) -> Vec<(Pick, String)> {
    let (yes, no) = (Pick::Decide(Decision::Allow), Pick::Explain(Decision::Deny));
    let choices = match &question.kind {
        Some(Kind::Approval(approval)) => {
            let (scope, rules) = (&approval.session_scope, approval.rules.join(", "));
            let session =
                (Pick::Decide(Decision::AllowForSession), t!("question.session", scope = scope));
            let always =
                (Pick::Decide(Decision::AllowAlways), t!("question.always", rules = rules));
            let mut choices = vec![(yes, t!("question.yes"))];
            choices.extend((!scope.is_empty()).then_some(session));
            choices.extend((!rules.is_empty()).then_some(always));
            choices.push((no, t!("question.no")));
            choices
        }
        Some(Kind::Choice(choice)) if choice.options.is_empty() => vec![
            (Pick::Explain(Decision::Allow), t!("question.other")),
            (Pick::Decide(Decision::Deny), t!("question.decline")),
        ],
        Some(Kind::Choice(choice)) => {
            let pick = if choice.multi_select { Pick::Tick } else { Pick::Say };
            let mut choices =
                Vec::from_iter(choice.options.iter().map(|option| (pick, option.into())));
            choices.extend(
                choice.multi_select.then(|| (Pick::SendTicked, t!("question.send_ticked"))),
            );
            choices.push((Pick::Explain(Decision::Allow), t!("question.other")));
            choices
        }
        Some(Kind::Plan(_)) => vec![(yes, t!("question.plan_yes")), (no, t!("question.plan_no"))],
        Some(Kind::Pause(pause)) => {
            let go_on = if pause.needs_environment {
                t!("question.pause_keys")
            } else {
                t!("question.pause_yes")
            };
            vec![(yes, go_on), (Pick::Decide(Decision::Deny), t!("question.pause_no"))]
        }
        // What cannot be shown cannot be approved.
        None => vec![(no, t!("question.no"))],
    };
    choices.into_iter().map(|(pick, label)| (pick, label.into())).collect()
}
