//! One run: its input goes to a session, and its turn is followed to the end.
//!
//! Each step is harmless to repeat, so after a crash this finds the same session and the same turn.

use std::ops::Range;
use std::sync::Arc;

use qcr_core::agent::{Command, CommandError};
use qcr_core::env::Env;
use qcr_core::event::{Entry, Event, Input, InputKind, Outcome, Terms, now};
use qcr_core::gate::Mode;
use qcr_core::id::InputId;
use qcr_core::message::Usage;
use qcr_core::state::Summary;
use qcr_store::budgets::Spender;
use qcr_store::schedules::{Run, Schedule};

use super::{aftermath, home, plan};
use crate::sessions::{Following, SessionError, Sessions};
use crate::teams::Teams;

pub struct Ending {
    pub outcome: Outcome,
    pub reason: String,
    /// When the run may have changed files: all its time but for waiting on the model or a person.
    pub busy: Vec<Range<i64>>,
    pub had_turn: bool,
}

/// Whether the run's session cannot be made for lack of a key. One that exists asks for itself.
pub fn lacks_key(
    sessions: &Sessions,
    schedule: &Schedule,
    run: &Run,
) -> Result<bool, SessionError> {
    let is_unmade = schedule.session.is_none() && run.after.is_none();
    Ok(is_unmade && home::lacks_key(sessions, schedule, &home::env(sessions, schedule)?))
}

/// Fails only if trying again later may help.
pub async fn run(
    sessions: &Arc<Sessions>,
    teams: &Teams,
    schedule: &Schedule,
    run: &Run,
) -> Result<Ending, SessionError> {
    match attend(sessions, teams, schedule, run).await {
        Err(
            error @ (SessionError::Exiting
            | SessionError::Store(_)
            | SessionError::Command(CommandError::Save(_))),
        ) => Err(error),
        Err(error) => Ok(Ending::without_turn(run, Outcome::Failed, error.to_string())),
        ending => ending,
    }
}

/// All that the schedule has spent since the run began.
pub fn cost(sessions: &Sessions, schedule: &Schedule, run: &Run) -> Result<Usage, SessionError> {
    let mut usage = Usage::default();
    for share in sessions.store().shares_after(run.ledger, &Spender::Schedule(schedule.id.clone()))
    {
        usage += share?.usage;
    }
    Ok(usage)
}

async fn attend(
    sessions: &Arc<Sessions>,
    teams: &Teams,
    schedule: &Schedule,
    run: &Run,
) -> Result<Ending, SessionError> {
    let id = run.session.clone().unwrap_or_default();
    let mut env = None;
    if schedule.session.is_none() && run.after.is_none() {
        let own = home::env(sessions, schedule)?;
        sessions.create(home::fresh_session(schedule, id.clone(), &own.variables))?;
        // A session that was made just before a crash has lost it.
        env = own.is_whole.then(|| Env::clone(&own.variables));
    }
    let session = sessions.hold(&id)?;
    let input = input(schedule, run, session.feed.live().summary.situation.mode);
    let input_id = input.id.clone();
    let after = sessions.send(&id, |respond| Command::Submit { input, env, respond }).await?;
    sessions.store().change_schedule(&schedule.id, |schedule| {
        if let Some(run) = &mut schedule.open {
            (run.after, run.details, run.reason) = (Some(after), String::new(), String::new());
        }
        schedule.last_session = Some(id.clone());
        None
    })?;
    let feed = &session.feed;
    feed.until(|live| live.damaged || live.deleted || !has(&live.summary, &input_id)).await;

    let mut ending = read_turn(sessions, &session, after, run, input_id.clone())?;
    if aftermath::outlast(sessions, teams, &session, (schedule, run)).await? {
        ending.busy.extend(ending.busy.last().map(|span| span.end..now()));
        let summary = feed.live().summary.clone();
        let is_own = summary.run.as_ref().is_some_and(|run| run.id == input_id);
        if let Some(last) =
            summary.last.clone().filter(|_| is_own && ending.outcome == Outcome::Done)
        {
            (ending.outcome, ending.reason) = last;
        }
    }
    Ok(ending)
}

fn read_turn(
    sessions: &Sessions,
    session: &Following,
    mut cursor: u64,
    run: &Run,
    input: InputId,
) -> Result<Ending, SessionError> {
    let mut reader = Reader::new(run, input);
    loop {
        let entries = sessions.store().events_after(&session.row, cursor, u64::MAX)?;
        cursor = entries.last().ok_or(SessionError::Crashed)?.cursor;
        if let Some(ending) = entries.into_iter().find_map(|entry| reader.read(entry, run)) {
            return Ok(ending);
        }
    }
}

fn input(schedule: &Schedule, run: &Run, usual: Mode) -> Input {
    let (text, data) = match schedule.by_model {
        // As data, the model's words are neither a slash command nor a way to attach files.
        true => ("", schedule.prompt.clone()),
        false => (schedule.prompt.as_str(), run.details.clone()),
    };
    let mode = plan::mode(schedule, usual);
    let terms = Terms { schedule: Some(schedule.id.clone()), mode, ..schedule.terms.clone() };
    Input {
        id: plan::input_id(schedule, run),
        data,
        terms: Some(Box::new(terms)),
        ..Input::new(InputKind::Prompt, text)
    }
}

fn has(summary: &Summary, input: &InputId) -> bool {
    summary.turn.as_ref().is_some_and(|(running, _)| running == input)
        || summary.queued.iter().any(|queued| queued.id == *input)
}

/// Goes through the log from the run's input on.
struct Reader {
    input: InputId,
    has_begun: bool,
    busy: Vec<Range<i64>>,
    busy_since: i64,
    asked_at: Option<i64>,
}

impl Reader {
    fn new(run: &Run, input: InputId) -> Self {
        let busy_since = run.started_at;
        Self { input, has_begun: false, busy: Vec::new(), busy_since, asked_at: None }
    }

    fn read(&mut self, Entry { at, event, .. }: Entry, run: &Run) -> Option<Ending> {
        match event {
            Event::TurnStarted { input_id, .. } => self.has_begun |= input_id == self.input,
            Event::InputWithdrawn(id) if id == self.input && !self.has_begun => {
                return Some(Ending::without_turn(run, Outcome::Cancelled, "withdrawn".into()));
            }
            Event::Replied { took_ms, .. } => self.rest(at.saturating_sub_unsigned(took_ms)..at),
            // While a sub-agent asks, others may be at work.
            Event::Asked(question) => self.asked_at = question.from.is_none().then_some(at),
            Event::Answered(_) => {
                self.asked_at.take().into_iter().for_each(|from| self.rest(from..at))
            }
            Event::TurnEnded(end) if end.input_id == self.input => {
                self.rest(at..at);
                let busy = std::mem::take(&mut self.busy);
                return Some(Ending {
                    outcome: end.outcome,
                    reason: end.reason,
                    busy,
                    had_turn: true,
                });
            }
            _ => {}
        }
        None
    }

    fn rest(&mut self, time: Range<i64>) {
        self.busy.push(self.busy_since..time.start);
        self.busy_since = time.end;
    }
}

impl Ending {
    fn without_turn(run: &Run, outcome: Outcome, reason: String) -> Self {
        let busy = Vec::from_iter(Some(run.started_at..now()));
        Self { outcome, reason, busy, had_turn: false }
    }
}
