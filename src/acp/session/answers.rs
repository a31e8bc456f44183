//! Passing the editor's answers on to the daemon.

use agent_client_protocol_schema::v1::{self as acp, ErrorCode, RequestId, StopReason};
use qcr_proto::v1::{Decision, Question};
use serde_json::Value;

use super::Task;
use crate::acp::daemon::refusal;
use crate::acp::questions::Pick;

impl Task {
    pub(super) async fn take_answer(&mut self, request: &RequestId, result: Value) {
        let Some(asked) = &mut self.asked else { return };
        let question = asked.question.clone();
        let problem = match asked.pick(request, result) {
            Some(Pick::Answer(decision, words)) => {
                match self.answer(&question, decision, words).await {
                    // Not found: someone else answered first.
                    Err(error) if error.code != ErrorCode::ResourceNotFound => error.message,
                    _ => return,
                }
            }
            Some(Pick::OwnWords) => {
                self.teller.remark("send your answer as the next message");
                return self.turns.release(&Ok(StopReason::EndTurn), &mut self.teller.out);
            }
            Some(Pick::Nothing) if self.turns.is_awaited() => "the editor gave no answer".into(),
            Some(Pick::Nothing) | None => return,
        };
        self.teller.notice(&format!("{problem}; the question waits in `qcr inbox`"));
    }

    pub(super) async fn answer(
        &self,
        question: &Question,
        decision: Decision,
        words: String,
    ) -> acp::Result<()> {
        self.daemon.wake().await?;
        let client = &self.daemon.0;
        crate::questions::answer(client, &self.id, question, decision, words).await.map_err(refusal)
    }

    pub(super) fn withdraw_question(&mut self, decision: Decision) {
        if let Some(asked) = self.asked.take() {
            asked.close(decision, &mut self.teller);
        }
    }
}
