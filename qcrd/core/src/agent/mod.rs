//! The agent loop: the one task that owns a session.
//!
//! It asks the state what comes next, does that, and commits what happened. While it waits for a
//! model or a tool it keeps handling [`Command`]s.

mod admit;
mod calls;
mod command;
mod compact;
mod consult;
mod host;
mod inputs;
mod limits;
mod recover;
mod request;
mod run;
mod turn;
mod until;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;

pub use self::command::{Command, CommandError, Responder, Work};
pub use self::host::{EnvChange, Host, Kit, SaveError, SetupError};
pub use self::recover::CutOff;
use crate::asker::Reaction;
use crate::budget::Allowance;
use crate::event::{Entry, Event, Input, InputKind, Outcome, now};
use crate::feed::Feed;
use crate::id::SessionId;
use crate::message::Stop;
use crate::state::{Queued, REPEAT_LIMIT, State, Summary};
use crate::steps::{Kind, Step, Steps};

const SAVE_RETRY: Duration = Duration::from_millis(500);

pub struct Agent {
    id: SessionId,
    state: State,
    host: Box<dyn Host>,
    feed: Arc<Feed>,
    commands: UnboundedReceiver<Command>,
    steps: Steps,
    /// Keeps a restart waiting.
    step: Option<Step>,
    /// Made again for each turn, after a rest, and when the options change.
    kit: Option<Kit>,
    /// Spares each later step of this turn another costly failure.
    compaction_failed: bool,
    /// See [`Command::Decline`].
    declined_below: Option<Allowance>,
    /// The running call that waits for the answer to the open question.
    asking_call: Option<oneshot::Sender<Reaction>>,
}

/// Why [`Agent::work`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    /// Nothing can happen until a command comes, and all there is to know is in the log.
    Settled,
    Shutdown,
}

/// Unwinds the work in hand, which drops its request or its running calls.
enum Interrupt {
    Cancel(Responder<bool>),
    Shutdown,
    Setup(SetupError),
    /// A budget, and the question about it.
    UsedUp(Allowance, String),
}

type Flow<T = ()> = Result<T, Interrupt>;

enum Next {
    Begin,
    RunCalls,
    Deliver(Box<Input>),
    Compact,
    TryUntil,
    Finish,
    WarnOfLoop,
    End(Outcome, String),
    AskModel,
}

impl Agent {
    pub fn new(
        id: SessionId,
        state: State,
        host: Box<dyn Host>,
        feed: Arc<Feed>,
        commands: UnboundedReceiver<Command>,
        steps: Steps,
    ) -> Self {
        feed.publish(state.summary.clone(), true, |_| false);
        Self {
            id,
            state,
            host,
            feed,
            commands,
            steps,
            step: None,
            kit: None,
            compaction_failed: false,
            declined_below: None,
            asking_call: None,
        }
    }

    pub fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    /// Works until the session is idle or needs a person.
    pub async fn work(&mut self) -> Rest {
        loop {
            let step = match (self.commands.try_recv(), self.next()) {
                (Ok(Command::BetweenTurns { work, respond }), None)
                    if self.state.turn.is_none() =>
                {
                    self.step = Some(self.steps.join(&self.id));
                    self.between_turns(work, respond).await
                }
                (Ok(command), _) => self.handle(command),
                (Err(_), Some(next)) => self.step(next).await,
                (Err(_), None) => {
                    self.kit = None;
                    return Rest::Settled;
                }
            };
            let rest = self.unwind(step).await;
            self.step = None;
            if rest == Rest::Shutdown {
                return Rest::Shutdown;
            }
        }
    }

    fn next(&self) -> Option<Next> {
        let state = &self.state;
        if state.summary.question.is_some() {
            return None;
        }
        let Some(turn) = &state.turn else {
            return state.queued(|queued| !queued.held).next().map(|_| Next::Begin);
        };
        let out_of_steps = turn.max_turns.filter(|max| turn.steps >= *max);
        let listens = turn.kind.is_message() && out_of_steps.is_none();
        let is_due = |queued: &Queued| {
            queued.id == turn.input_id || listens && (queued.held || queued.kind.joins_turn())
        };
        let is_unproven = turn.until.as_ref().is_some_and(|until| !until.passed)
            && turn.steps > 0
            && turn.stop == Stop::Complete;
        Some(if !turn.calls.is_empty() {
            Next::RunCalls
        } else if let Some(input) = state.queued(is_due).next() {
            Next::Deliver(Box::new(input.clone()))
        } else if turn.complete && is_unproven {
            Next::TryUntil
        } else if turn.complete {
            Next::Finish
        } else if turn.kind == InputKind::Compact {
            Next::Compact
        } else if turn.repeats.ignored_warning() {
            let reason = format!(
                "stopped: the model made the same call with the same result more than {REPEAT_LIMIT} times; \
                 give it a hint and continue"
            );
            Next::End(Outcome::Limit, reason)
        } else if let Some(max) = out_of_steps {
            let reason =
                format!("stopped at the limit of {max} turns; continue, or raise --max-turns");
            Next::End(Outcome::MaxTurns, reason)
        } else if turn.repeats.needs_warning() {
            Next::WarnOfLoop
        } else {
            Next::AskModel
        })
    }

    async fn step(&mut self, next: Next) -> Flow {
        let repeats = matches!(next, Next::AskModel | Next::Compact | Next::TryUntil);
        let kind = if repeats { Kind::Repeatable } else { Kind::Once };
        self.step = self.steps.try_begin(&self.id, kind);
        if self.step.is_none() {
            // A command may change what comes next, so that is asked again afterwards.
            return self.attend(self.steps.clone().released()).await;
        }
        match next {
            Next::Begin => self.begin().await,
            Next::RunCalls => self.run_calls().await,
            Next::Deliver(input) => self.deliver(*input).await,
            Next::Compact => self.compact_on_request().await,
            Next::TryUntil => self.try_until().await,
            Next::Finish => self.finish().await,
            Next::WarnOfLoop => self.commit(vec![Event::WarnedOfLoop]).await,
            Next::End(outcome, reason) => self.end(outcome, reason).await,
            Next::AskModel => self.ask_model().await,
        }
    }

    /// Records why a step was interrupted, if it was.
    async fn unwind(&mut self, step: Flow) -> Rest {
        let recorded = match step {
            Ok(()) => Ok(()),
            Err(Interrupt::Shutdown) => Err(Interrupt::Shutdown),
            Err(Interrupt::Setup(error)) => self.cannot_go_on(error).await,
            Err(Interrupt::UsedUp(allowance, words)) => self.ask_for_more(allowance, words).await,
            Err(Interrupt::Cancel(respond)) => {
                let ended = self.end(Outcome::Cancelled, "cancelled".into()).await;
                ended.map(|()| command::send(respond, Ok(true)))
            }
        };
        if recorded.is_ok() { Rest::Settled } else { Rest::Shutdown }
    }

    /// Waits for `work`, handling commands meanwhile.
    async fn attend<T>(&mut self, work: impl Future<Output = T>) -> Flow<T> {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                command = self.commands.recv() => self.handle(command.unwrap_or(Command::Shutdown))?,
                result = &mut work => return Ok(result),
            }
        }
    }

    /// The turn's model, tools and settings.
    fn kit(&mut self) -> Flow<&mut Kit> {
        self.kit_and_state().map(|(kit, _)| kit)
    }

    fn kit_and_state(&mut self) -> Flow<(&mut Kit, &State)> {
        let kit = match self.kit.take() {
            Some(kit) => kit,
            None => self.host.equip(&self.state.options_now()).map_err(Interrupt::Setup)?,
        };
        Ok((self.kit.insert(kit), &self.state))
    }

    /// Commits what has happened. If that fails, clients are told and it is tried until it works.
    async fn commit(&mut self, events: Vec<Event>) -> Flow {
        let entries = self.number(events);
        while let Err(error) = self.save(&entries) {
            self.show_fault(&error);
            // Any other commit would get ahead of this one, so commands are turned down.
            tokio::select! {
                command = self.commands.recv() => match command {
                    Some(Command::Shutdown) | None => return Err(Interrupt::Shutdown),
                    Some(command) => command.refuse(error.into()),
                },
                () = tokio::time::sleep(SAVE_RETRY) => {}
            }
        }
        self.apply(entries);
        Ok(())
    }

    /// Commits what a caller asked for. If that fails, it has not happened, and the caller is told.
    fn try_commit(&mut self, events: Vec<Event>) -> Result<(), SaveError> {
        let entries = self.number(events);
        self.save(&entries)?;
        self.apply(entries);
        Ok(())
    }

    fn number(&self, events: Vec<Event>) -> Vec<Entry> {
        let (cursors, at) = (self.state.summary.cursor + 1.., now());
        events.into_iter().zip(cursors).map(|(event, cursor)| Entry { cursor, at, event }).collect()
    }

    fn save(&mut self, entries: &[Entry]) -> Result<(), SaveError> {
        if entries.is_empty() {
            return Ok(());
        }
        let mut summary = Summary::clone(&self.state.summary);
        entries.iter().for_each(|entry| summary.apply(entry));
        self.host.append(entries, &summary, ends_draft(entries))
    }

    fn apply(&mut self, entries: Vec<Entry>) {
        if entries.is_empty() {
            return;
        }
        let ends_draft = ends_draft(&entries);
        entries.into_iter().for_each(|entry| self.state.apply(entry));
        let turn = self.state.turn.as_ref();
        self.feed.publish(self.state.summary.clone(), ends_draft, |id| {
            turn.is_some_and(|turn| turn.unfinished().any(|open| open.call.id == *id))
        });
    }

    fn show_fault(&self, error: &SaveError) {
        if self.feed.live().fault.as_ref() != Some(&error.0) {
            tracing::error!(session = %self.id, "{error}");
            self.feed.update_state(|live| live.fault = Some(error.0.clone()));
        }
    }
}

fn ends_draft(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| {
        use Event::{Recovered, Replied, Retracted, TurnEnded};
        matches!(entry.event, Replied { .. } | Retracted { .. } | Recovered | TurnEnded(_))
    })
}
