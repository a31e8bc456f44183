//! What holds a request back: a budget that is used up, and a provider's rate limit.

use std::time::Duration;

use super::{Agent, CommandError, Flow, Interrupt};
use crate::budget::{Allowance, STOPPED};
use crate::event::{Answer, Decision, Event, Outcome, Question, QuestionKind};

/// A shorter wait is not worth a line.
const NOTICEABLE: Duration = Duration::from_secs(1);

impl Agent {
    /// Interrupts the step unless each budget has something left.
    pub(super) async fn afford(&mut self) -> Flow {
        self.kit()?;
        let looking = self.kit.as_ref().and_then(|kit| self.host.funds(&self.state, kit));
        let Some(looking) = looking else { return Ok(()) };
        let funds = self.attend(looking).await?.map_err(Interrupt::Setup)?;
        self.commit(self.new_notices(funds.warning.as_slice())).await?;
        if funds.is_declined {
            self.declined_below = funds.used_up.clone().map(|(allowance, _)| allowance);
        }
        funds.used_up.map_or(Ok(()), |(allowance, words)| Err(Interrupt::UsedUp(allowance, words)))
    }

    pub(super) async fn ask_for_more(&mut self, allowance: Allowance, words: String) -> Flow {
        if self.is_declined(&allowance) {
            return self.end(Outcome::Limit, STOPPED.into()).await;
        }
        let pause = QuestionKind::Pause { reason: words, needs_environment: false };
        let question = Question { allowance: Some(allowance), ..Question::new(pause) };
        self.commit(vec![Event::Asked(question)]).await
    }

    /// A no to one sub-agent is a no to the others that ask about the same budget.
    pub(super) fn standing_no(&self, question: &Question) -> Option<Answer> {
        question.allowance.as_ref().filter(|allowance| self.is_declined(allowance)).map(|_| {
            let question_id = question.id.clone();
            Answer { question_id, decision: Decision::Deny, reason: String::new() }
        })
    }

    pub(super) fn decline(&mut self, allowance: Allowance) -> Result<(), CommandError> {
        self.declined_below = Some(allowance);
        let no = self.state.summary.question.as_ref().and_then(|asked| self.standing_no(asked));
        no.map_or(Ok(()), |no| self.answer(no, None))
    }

    fn is_declined(&self, allowance: &Allowance) -> bool {
        let own = self.state.summary.declined.iter().map(|(declined, _)| declined);
        own.chain(&self.declined_below).any(|it| it == allowance)
    }

    /// Waits with the provider's other sessions. After a failure of its own, the user knows why.
    pub(super) async fn back_off(&mut self, has_failed: bool) -> Flow {
        let model = &self.kit()?.model;
        let held =
            model.backoff().and_then(|backoff| Some((backoff.remaining()?, backoff.clone())));
        let Some((remaining, backoff)) = held else { return Ok(()) };
        if !has_failed && remaining >= NOTICEABLE {
            let (provider, seconds) = (&model.name().provider, remaining.as_secs_f64());
            let notice = format!("{provider} is limiting requests; waiting {seconds:.0} s");
            self.commit(vec![Event::Notice(notice)]).await?;
        }
        let feed = self.feed.clone();
        self.attend(backoff.wait(|| feed.is_watched())).await
    }
}
