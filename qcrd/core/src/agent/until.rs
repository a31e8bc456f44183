//! Running a turn's `until` command once the model is done.

use super::{Agent, Flow};
use crate::event::{CallResult, CallStatus, Event, Outcome};
use crate::feed::CallOutput;
use crate::id::CallId;
use crate::tool::Output;
use crate::until::{TOOL, Tried};

/// A model that only talks changes nothing, however much budget is left.
const MAX_UNANSWERED: u32 = 10;

impl Agent {
    pub(super) async fn try_until(&mut self) -> Flow {
        self.kit()?;
        let until = self.state.turn.as_ref().and_then(|turn| turn.until.as_ref());
        let (Some(kit), Some(until)) = (&self.kit, until) else { return Ok(()) };
        let (subject, is_last) = (until.command.clone(), until.unanswered + 1 >= MAX_UNANSWERED);
        let call_id = CallId::random();
        let trying = self.host.try_until(subject.clone(), self.context(kit, TOOL, &call_id));
        self.commit(vec![Event::CallStarted {
            call_id: call_id.clone(),
            tool: TOOL.into(),
            subject: subject.clone(),
            resumable: false,
        }])
        .await?;
        self.feed.update_text(|live| live.outputs = vec![CallOutput::new(call_id.clone())]);

        let (status, text, end) = match self.attend(trying).await? {
            Tried::Passed(text) => (CallStatus::Ok, text, None),
            Tried::Failed(text) => {
                let reason = format!(
                    "stopped: `{subject}` failed {MAX_UNANSWERED} times and the model did nothing \
                     about it; give it a hint and continue"
                );
                (CallStatus::Failed, text, is_last.then_some((Outcome::Limit, reason)))
            }
            Tried::Unusable(why) => (CallStatus::Failed, why.clone(), Some((Outcome::Failed, why))),
        };
        let output = Output::text(text);
        let result = CallResult { call_id, tool: TOOL.into(), subject, status, output };
        self.commit(vec![Event::CallFinished(result)]).await?;
        match end {
            Some((outcome, reason)) => self.end(outcome, reason).await,
            None => Ok(()),
        }
    }
}
