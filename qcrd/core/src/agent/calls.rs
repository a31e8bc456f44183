//! Working through a reply's tool calls.

use super::admit::{Admission, Prepared};
use super::run::contained;
use super::{Agent, Flow};
use crate::event::{Approval, CallStatus, Check, Event, Question, QuestionKind};
use crate::listener::{Point, Ruling, Say};
use crate::tool::ToolError;

const MAX_PARALLEL_READS: usize = 16;

const CHANGED: &str = "Not run: what this call would change is no longer what the user approved. \
    Read the file again, then make a new call.";

impl Agent {
    /// Moves the open calls one step on: the next call, or a run of calls that only read.
    pub(super) async fn run_calls(&mut self) -> Flow {
        self.kit()?;
        let (Some(kit), Some(turn)) = (&self.kit, &self.state.turn) else { return Ok(()) };
        let mut reads = Vec::new();
        let mut other = None;
        for open in turn.unfinished().take(MAX_PARALLEL_READS) {
            match self.admit(kit, open) {
                Admission::Run(prepared) if prepared.may_overlap() => reads.push(prepared),
                admission => {
                    other = Some(admission);
                    break;
                }
            }
        }
        // A read that has yet to be checked may still join those before it.
        let may_join = matches!(&other, Some(Admission::Check(next, _)) if next.may_overlap());
        let Some(admission) = other.filter(|_| reads.is_empty() || may_join) else {
            return self.run(reads).await;
        };
        match admission {
            Admission::Commit(event) => self.commit(vec![event]).await,
            Admission::Check(prepared, hearing) => {
                let ruling = self.hear(hearing).await?;
                self.record_check(prepared, ruling).await
            }
            Admission::Ask(prepared, reason) => self.ask(prepared, reason).await,
            Admission::Confirm(prepared, approval) => self.confirm(prepared, &approval).await,
            Admission::Run(prepared) => self.run(vec![prepared]).await,
        }
    }

    async fn record_check(&mut self, prepared: Prepared, ruling: Ruling) -> Flow {
        let (label, arguments) = (prepared.label, ruling.rewrite.clone());
        let checked = |allowed, ask| Event::CallChecked {
            call_id: label.call_id.clone(),
            check: Check { arguments, allowed, ask },
        };
        let event = match ruling.say.clone() {
            Some(Say::Deny(reason) | Say::Halt(reason)) => label.settle(CallStatus::Denied, reason),
            Some(Say::Ask(reason)) => checked(false, Some(reason)),
            say => checked(say == Some(Say::Allow), None),
        };
        self.commit(vec![event]).await?;
        self.heed(&ruling).await.map(drop)
    }

    async fn ask(&mut self, prepared: Prepared, reason: String) -> Flow {
        let diff = match self.attend(contained(prepared.call.preview(prepared.cx.clone()))).await? {
            Ok(diff) => diff,
            Err(error) => return self.commit(vec![prepared.label.finish(Err(error))]).await,
        };
        let ruling = self.consult(Point::Permission(&prepared.asked, &prepared.intent)).await?;
        match ruling.say {
            Some(Say::Allow) if prepared.can_be_waived() => return self.run(vec![prepared]).await,
            Some(Say::Deny(_) | Say::Halt(_)) => return self.record_check(prepared, ruling).await,
            _ => {}
        }
        let Prepared { asked, intent, cx, .. } = prepared;
        let session_scope = cx.gate().session_scope(&intent.effects);
        let rules = cx.gate().suggest_rules(&intent.effects);
        let approval = Approval { call: asked, intent, reason, diff, session_scope, rules };
        self.commit(vec![Event::Asked(Question::new(QuestionKind::Approval(approval)))]).await
    }

    /// A yes may come hours later, when the file or the link behind its name has changed.
    async fn confirm(&mut self, prepared: Prepared, approval: &Approval) -> Flow {
        let error = match self.attend(contained(prepared.call.preview(prepared.cx.clone()))).await?
        {
            Ok(diff) if diff == approval.diff && prepared.intent == approval.intent => {
                return self.run(vec![prepared]).await;
            }
            Ok(_) => ToolError::Failed(CHANGED.into()),
            Err(error) => error,
        };
        self.commit(vec![prepared.label.finish(Err(error))]).await
    }
}
