//! SubmitPlan and AnswerPlan.

use std::time::Duration;

use qcr_core::tool::Context;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Desk, TeamError, TeamTool};
use crate::sessions::SessionError;
use crate::teams::board::Plan;
use crate::teams::office::Caller;

const PATIENCE: Duration = Duration::from_secs(5 * 60);

pub struct SubmitPlan;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Submission {
    plan: String,
}

impl TeamTool for SubmitPlan {
    type Args = Submission;
    const NAME: &'static str = "SubmitPlan";
    const DESCRIPTION: &'static str =
        "For a teammate that needs approval: send the lead your plan, and wait for its answer.";

    fn subject(args: &Submission) -> String {
        args.plan.clone()
    }

    async fn run(desk: &Desk, args: Submission, cx: &Context) -> Result<String, TeamError> {
        let (office, caller) = (&desk.office, Caller::of(cx));
        let mut news = office.news.subscribe();
        office
            .act(&caller, |board, me| board.submit_plan(me, &args.plan).map(|()| String::new()))?;
        let answered = async {
            let answer = loop {
                match &office.board(&caller.lead)?.member(cx.session.as_str())?.plan {
                    Plan::Approved => {
                        break "Plan approved. You may now begin implementation.".into();
                    }
                    Plan::Rejected(feedback) => {
                        let feedback = feedback.trim_end_matches('.');
                        break format!("Plan rejected: {feedback}. Please revise and resubmit.");
                    }
                    _ => news.changed().await.map_err(|_| SessionError::Exiting)?,
                }
            };
            // The next call must meet the new mode.
            office.deliver(&caller.lead).await?;
            Ok(answer)
        };
        tokio::time::timeout(PATIENCE, answered).await.map_err(|_| TeamError::PlanUnanswered)?
    }
}

pub struct AnswerPlan;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Answer {
    name: String,
    approve: bool,
    /// Needed to reject
    feedback: Option<String>,
}

impl TeamTool for AnswerPlan {
    type Args = Answer;
    const NAME: &'static str = "AnswerPlan";
    const DESCRIPTION: &'static str = "Approve or reject the plan that a teammate submitted.";
    const LEAD_ONLY: bool = true;

    fn subject(args: &Answer) -> String {
        format!("{}: {}", args.name, args.verdict())
    }

    async fn run(desk: &Desk, args: Answer, cx: &Context) -> Result<String, TeamError> {
        desk.office.act(&Caller::of(cx), |board, _| {
            let feedback = args.feedback.as_deref().unwrap_or_default();
            let name = board.answer_plan(&args.name, args.approve, feedback)?;
            Ok(format!("The plan of {name} is {}.", args.verdict()))
        })
    }
}

impl Answer {
    fn verdict(&self) -> &'static str {
        if self.approve { "approved" } else { "rejected" }
    }
}
