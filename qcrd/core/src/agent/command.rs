//! What others can ask of a session's task, and how it responds.

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::host::{EnvChange, SaveError};
use super::{Agent, Flow, Interrupt};
use crate::budget::{Allowance, STOPPED};
use crate::env::Env;
use crate::event::{Answer, Decision, Event, Input, InputKind, Options, Outcome, QuestionKind};
use crate::gate::Verdict;
use crate::id::InputId;
use crate::message::Usage;
use crate::state::{State, Status};

/// Far more than anyone queues, and few enough to list in every state update.
const MAX_QUEUED: usize = 1_000;

pub type Responder<T> = oneshot::Sender<Result<T, CommandError>>;

/// Its error is one line with the cause and the next step.
pub type Work = Box<dyn FnOnce(&State) -> BoxFuture<'static, Result<Vec<Event>, String>> + Send>;

pub enum Command {
    /// Responds with the cursor before the input.
    Submit {
        input: Input,
        env: Option<Env>,
        respond: Responder<u64>,
    },
    Configure {
        options: Options,
        env: Option<EnvChange>,
        respond: Responder<()>,
    },
    /// Responds with the input's text.
    Withdraw {
        id: InputId,
        respond: Responder<String>,
    },
    /// Responds, once it is done, with whether there was anything to stop.
    Cancel {
        only: Option<InputId>,
        respond: Responder<bool>,
    },
    Answer {
        answer: Answer,
        env: Option<Env>,
        respond: Responder<()>,
    },
    /// The rules have changed, so the call that waits for approval may no longer need it.
    Reconsider {
        respond: Responder<()>,
    },
    /// Does work that must not overlap a turn, such as a rewind, and commits the events that it returns.
    BetweenTurns {
        work: Work,
        respond: Responder<()>,
    },
    /// Adds what a sub-agent spent.
    Charge {
        usage: Usage,
        respond: Responder<()>,
    },
    /// A sub-agent was refused more of this budget, which goes for the whole turn.
    Decline {
        allowance: Allowance,
        respond: Responder<()>,
    },
    /// Leave the turn as it is, for the next daemon.
    Shutdown,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum CommandError {
    #[error(transparent)]
    Save(#[from] SaveError),
    #[error("{0}")]
    Unreadable(String),
    #[error("that text is no longer waiting: it was delivered or withdrawn")]
    NotQueued,
    #[error("that question is not open: it was answered or cancelled; see `qcr inbox`")]
    NotOpen,
    #[error("{MAX_QUEUED} inputs are already waiting in this session; let it catch up")]
    QueueFull,
    #[error("the session is in the middle of a turn; wait for it or cancel it first")]
    MidTurn,
    #[error("this question needs an answer in words; use `qcr answer`")]
    NeedsWords,
    #[error("{0}")]
    Work(String),
}

impl Command {
    /// Turns the command down unseen.
    pub fn refuse(self, error: CommandError) {
        match self {
            Self::Submit { respond, .. } => send(respond, Err(error)),
            Self::Withdraw { respond, .. } => send(respond, Err(error)),
            Self::Cancel { respond, .. } => send(respond, Err(error)),
            Self::Configure { respond, .. }
            | Self::Answer { respond, .. }
            | Self::Reconsider { respond }
            | Self::Charge { respond, .. }
            | Self::Decline { respond, .. }
            | Self::BetweenTurns { respond, .. } => send(respond, Err(error)),
            Self::Shutdown => {}
        }
    }
}

pub(super) fn send<T>(respond: Responder<T>, result: Result<T, CommandError>) {
    if respond.send(result).is_err() {
        tracing::debug!("a caller left before its response");
    }
}

impl Agent {
    /// Carries out a command at once, unless it must first interrupt the work in hand.
    pub(super) fn handle(&mut self, command: Command) -> Result<(), Interrupt> {
        match command {
            Command::Submit { input, env, respond } => send(respond, self.submit(input, env)),
            Command::Configure { options, env, respond } => {
                send(respond, self.configure(options, env))
            }
            Command::Withdraw { id, respond } => send(respond, self.withdraw(&id)),
            Command::Answer { answer, env, respond } => send(respond, self.answer(answer, env)),
            Command::Cancel { only, respond } => {
                let running = self.state.turn.as_ref().map(|turn| &turn.input_id);
                if running.is_some() && (only.is_none() || only.as_ref() == running) {
                    return Err(Interrupt::Cancel(respond));
                }
                send(respond, self.cancel_unstarted(only));
            }
            Command::Reconsider { respond } => send(respond, self.reconsider()),
            Command::BetweenTurns { respond, .. } => send(respond, Err(CommandError::MidTurn)),
            Command::Charge { usage, respond } => {
                send(respond, self.try_commit(vec![Event::Charged(usage)]).map_err(Into::into))
            }
            Command::Decline { allowance, respond } => send(respond, self.decline(allowance)),
            Command::Shutdown => return Err(Interrupt::Shutdown),
        }
        Ok(())
    }

    /// Other commands wait meanwhile.
    pub(super) async fn between_turns(&mut self, work: Work, respond: Responder<()>) -> Flow {
        match work(&self.state).await {
            Ok(events) => {
                self.commit(self.superseding().into_iter().chain(events).collect()).await?;
                send(respond, Ok(()));
            }
            Err(message) => send(respond, Err(CommandError::Work(message))),
        }
        Ok(())
    }

    fn reconsider(&mut self) -> Result<(), CommandError> {
        self.kit = None;
        let Some(QuestionKind::Approval(approval)) = self.question() else { return Ok(()) };
        // With a broken set-up the question stays, and answering it brings that to light.
        let Ok(kit) = self.host.equip(&self.state.options_now()) else { return Ok(()) };
        let cx = self.context(&kit, &approval.call.name, &approval.call.id);
        if !matches!(cx.gate().judge(&approval.intent.effects), Verdict::Ask(_)) {
            self.try_commit(Vec::from_iter(self.superseding()))?;
        }
        Ok(())
    }

    fn submit(&mut self, input: Input, env: Option<Env>) -> Result<u64, CommandError> {
        if let Some(cursor) = self.state.inputs.get(&input.id) {
            return Ok(*cursor);
        }
        if self.state.summary.queued.len() >= MAX_QUEUED {
            return Err(CommandError::QueueFull);
        }
        if let Some(env) = env {
            self.host.change_env(match self.state.summary.status() {
                Status::Idle => EnvChange::Replace(env),
                Status::Running | Status::Waiting => EnvChange::Later(input.id.clone(), env),
            })?;
        }
        let cursor = self.state.summary.cursor;
        let is_scheduled = input.terms.as_ref().is_some_and(|terms| terms.schedule.is_some());
        // Someone who sends new work has moved on from a plan or a paused turn.
        let mut events = match self.question() {
            Some(QuestionKind::Approval(_) | QuestionKind::Choice { .. }) | None => Vec::new(),
            Some(_) if is_scheduled || input.kind == InputKind::Report => Vec::new(),
            Some(_) => self.ending(Outcome::Cancelled, "replaced by a new prompt".into()),
        };
        events.push(Event::InputQueued(input));
        self.try_commit(events)?;
        Ok(cursor)
    }

    fn configure(&mut self, options: Options, env: Option<EnvChange>) -> Result<(), CommandError> {
        if let Some(change) = env {
            self.host.change_env(change)?;
            self.kit = None;
        }
        if options == Options::default() {
            return Ok(());
        }
        let mut events = Vec::new();
        let new_mode = options.mode.is_some_and(|mode| mode != self.state.summary.situation.mode);
        let asked = self.state.summary.question.as_ref().filter(|asked| asked.from.is_none());
        if new_mode && matches!(self.question(), Some(QuestionKind::Approval(_)))
            || options.budget.is_some() && asked.is_some_and(|asked| asked.allowance.is_some())
        {
            // What was held up is judged again, under the new mode or budget.
            events.extend(self.superseding());
        }
        events.push(Event::Configured(options));
        self.try_commit(events)?;
        self.kit = None;
        Ok(())
    }

    fn withdraw(&mut self, id: &InputId) -> Result<String, CommandError> {
        let input = self.state.queued(|queued| queued.id == *id).next();
        let text = input.ok_or(CommandError::NotQueued)?.whole();
        self.try_commit(vec![Event::InputWithdrawn(id.clone())])?;
        Ok(text)
    }

    fn cancel_unstarted(&mut self, only: Option<InputId>) -> Result<bool, CommandError> {
        let events: Vec<_> = match only {
            Some(id) => {
                let waiting = self.state.queued(|queued| queued.id == id);
                waiting.map(|input| Event::InputWithdrawn(input.id.clone())).collect()
            }
            None => self.superseding().into_iter().collect(),
        };
        let any = !events.is_empty();
        self.try_commit(events)?;
        Ok(any)
    }

    pub(super) fn answer(&mut self, answer: Answer, env: Option<Env>) -> Result<(), CommandError> {
        if self.state.last_answer.as_ref() == Some(&answer) {
            return Ok(());
        }
        let question = self.state.summary.question.clone();
        let question =
            question.filter(|q| q.id == answer.question_id).ok_or(CommandError::NotOpen)?;
        let yes = answer.decision.allows();
        if yes
            && answer.reason.trim().is_empty()
            && matches!(question.kind, QuestionKind::Choice { .. })
        {
            return Err(CommandError::NeedsWords);
        }
        if question.from.is_some() {
            self.try_commit(vec![Event::Answered(answer.clone())])?;
            // A call that no longer waits has had its answer some other way.
            self.asking_call.take().and_then(|call| call.send((answer, env)).ok());
            return Ok(());
        }
        // A plan's budget and command go on to the turn that follows from it.
        let next =
            |kind, text: &str| Input { terms: self.state.terms.clone(), ..Input::new(kind, text) };
        let consequences = match &question.kind {
            _ if answer.decision == Decision::Superseded => Vec::new(),
            QuestionKind::Approval(_) | QuestionKind::Choice { .. } => Vec::new(),
            QuestionKind::Plan(_) if yes => {
                let go = next(InputKind::Prompt, "The plan is approved. Carry it out.");
                vec![Event::InputQueued(go)]
            }
            QuestionKind::Plan(_) if answer.reason.trim().is_empty() => Vec::new(),
            QuestionKind::Plan(_) => {
                vec![Event::InputQueued(next(InputKind::Plan, &answer.reason))]
            }
            QuestionKind::Pause { needs_environment, .. } if yes => {
                if let Some(env) = env.filter(|_| *needs_environment) {
                    self.host.change_env(EnvChange::Replace(env))?;
                }
                Vec::new()
            }
            QuestionKind::Pause { .. } if question.allowance.is_some() => {
                self.closing(Outcome::Limit, STOPPED.into())
            }
            QuestionKind::Pause { .. } => self.closing(Outcome::Cancelled, "not resumed".into()),
        };
        let events = std::iter::once(Event::Answered(answer)).chain(consequences);
        Ok(self.try_commit(events.collect())?)
    }

    /// The open question, unless a running call asks it for someone else.
    fn question(&self) -> Option<&QuestionKind> {
        let own = self.state.summary.question.as_ref().filter(|question| question.from.is_none());
        own.map(|question| &question.kind)
    }

    /// The event that closes the open question, if there is one, without an answer.
    pub(super) fn superseding(&self) -> Option<Event> {
        let question_id = self.state.summary.question.as_ref()?.id.clone();
        let decision = Decision::Superseded;
        Some(Event::Answered(Answer { question_id, decision, reason: String::new() }))
    }
}
