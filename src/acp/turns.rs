//! The editor's prompts that await their response.
//!
//! A prompt lasts for its turn. One that ends in a plan lasts on, through the question and the turn
//! that the answer starts, since editors show work only while a prompt is open.

use agent_client_protocol_schema::v1::{self as acp, RequestId, StopReason};
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{self, Decision, Event, Outcome, TurnEnded, question};

use super::questions::allows;
use super::wire::{Lines, failure};

#[derive(Default)]
pub struct Turns {
    waiting: Vec<Turn>,
    /// How the model ended its last reply.
    stop: v1::StopReason,
}

struct Turn {
    request: RequestId,
    input_id: String,
    stage: Stage,
    cancelled: bool,
}

enum Stage {
    Running,
    /// At this cursor. A plan's question would be the next event.
    Ended(u64, acp::Result<StopReason>),
    /// The plan awaits an answer.
    Deciding,
    /// The answer's input is the next event.
    Decided,
}

impl Turns {
    pub fn add(&mut self, request: RequestId, input_id: String) {
        self.waiting.push(Turn { request, input_id, stage: Stage::Running, cancelled: false });
    }

    /// Some prompt is open that the editor has not cancelled.
    pub fn is_awaited(&self) -> bool {
        self.waiting.iter().any(|turn| !turn.cancelled)
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Notes an event, and tells whether it is the delivery or the end of a prompt of the editor's.
    pub fn event(&mut self, event: &Event) -> bool {
        let Some(kind) = &event.kind else { return false };
        match kind {
            Kind::TurnStarted(_) => self.stop = v1::StopReason::Unspecified,
            Kind::Replied(reply) => self.stop = reply.stop_reason(),
            _ => {}
        }
        let mut is_own = false;
        for turn in &mut self.waiting {
            let ended = |result| Stage::Ended(event.cursor, result);
            turn.stage = match (&turn.stage, kind) {
                (_, Kind::InputDelivered(input)) => {
                    is_own |= input.id == turn.input_id;
                    continue;
                }
                (Stage::Running, Kind::TurnEnded(end)) if end.input_id == turn.input_id => {
                    is_own = true;
                    ended(stop_reason(end, self.stop))
                }
                (Stage::Running, Kind::InputWithdrawn(input))
                    if input.input_id == turn.input_id =>
                {
                    ended(Ok(StopReason::Cancelled))
                }
                (Stage::Ended(at, _), Kind::Asked(asked))
                    if at + 1 == event.cursor
                        && matches!(asked.kind, Some(question::Kind::Plan(_))) =>
                {
                    Stage::Deciding
                }
                (Stage::Deciding, Kind::Answered(answer)) => {
                    let revises =
                        answer.decision() == Decision::Deny && !answer.reason.trim().is_empty();
                    let goes_on = allows(answer.decision()) || revises;
                    if goes_on { Stage::Decided } else { ended(Ok(StopReason::EndTurn)) }
                }
                (Stage::Decided, Kind::InputQueued(input)) => {
                    turn.input_id.clone_from(&input.id);
                    Stage::Running
                }
                _ => continue,
            };
        }
        is_own
    }

    /// Marks the prompts as cancelled, or only that of `request`, and returns the inputs to cancel,
    /// the last first so that none starts meanwhile. An empty one stands for whatever is under way.
    pub fn cancel(&mut self, request: Option<&RequestId>) -> Vec<String> {
        let named = |turn: &&mut Turn| request.is_none_or(|request| *request == turn.request);
        let cancel = |turn: &mut Turn| {
            turn.cancelled = true;
            let is_planning = matches!(turn.stage, Stage::Deciding | Stage::Decided);
            if is_planning { String::new() } else { turn.input_id.clone() }
        };
        self.waiting.iter_mut().rev().filter(named).map(cancel).collect()
    }

    /// Responds to the prompts that are over, and tells whether there was one.
    pub fn settle(&mut self, out: &mut Lines) -> bool {
        let is_over = |turn: &mut Turn| {
            matches!(turn.stage, Stage::Ended(..))
                || turn.cancelled && matches!(turn.stage, Stage::Deciding)
        };
        let over: Vec<_> = self.waiting.extract_if(.., is_over).collect();
        let any = !over.is_empty();
        over.into_iter().for_each(|turn| turn.respond(Ok(StopReason::EndTurn), out));
        any
    }

    /// Responds to every prompt now, with `result` if its turn has not ended.
    pub fn release(&mut self, result: &acp::Result<StopReason>, out: &mut Lines) {
        self.waiting.drain(..).for_each(|turn| turn.respond(result.clone(), out));
    }
}

impl Turn {
    fn respond(self, otherwise: acp::Result<StopReason>, out: &mut Lines) {
        let result = match self.stage {
            _ if self.cancelled => Ok(StopReason::Cancelled),
            Stage::Ended(_, result) => result,
            _ => otherwise,
        };
        out.respond(self.request, result.map(acp::PromptResponse::new));
    }
}

fn stop_reason(end: &TurnEnded, stop: v1::StopReason) -> acp::Result<StopReason> {
    Ok(match (end.outcome(), stop) {
        (Outcome::Cancelled, _) => StopReason::Cancelled,
        (Outcome::Failed, v1::StopReason::Refusal) => StopReason::Refusal,
        (Outcome::Failed, _) => return Err(failure(&end.reason)),
        (Outcome::Limit, v1::StopReason::Length) => StopReason::MaxTokens,
        (Outcome::MaxTurns | Outcome::Limit, _) => StopReason::MaxTurnRequests,
        _ => StopReason::EndTurn,
    })
}
