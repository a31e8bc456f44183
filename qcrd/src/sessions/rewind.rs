//! Going back in a session: its turns from the log, joined to what they changed in files.

use std::ops::Bound;
use std::sync::Arc;

use qcr_core::agent::{Command, CommandError, Work};
use qcr_core::env::Env;
use qcr_core::event::{Entry, Event, InputKind, now};
use qcr_core::id::SessionId;
use qcr_core::state::State;
use qcr_core::text::one_line;
use qcr_store::Row;
use qcr_tools::checkpoints::{FileChange, History, Ledger, Outcome, Rewound, TakeBack};
use tokio::sync::oneshot;

use super::Sessions;
use super::error::{RewindError, SessionError};

const PROMPT_CHARS: usize = 200;
/// How many files the model is told of by name.
const NAMED_FILES: usize = 50;

/// The moment before a turn, or before a rewind.
#[derive(Default)]
pub struct Checkpoint {
    pub number: u32,
    pub cursor: u64,
    pub at: i64,
    pub prompt: String,
    /// For a rewind, the number of the checkpoint that it went back to.
    pub rewound_to: Option<u32>,
    pub files: Vec<FileChange>,
    pub undone: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Files,
    Conversation,
    Both,
}

#[derive(Clone, Copy)]
pub struct Request {
    /// `None` undoes the last turn whose changes still stand.
    pub to: Option<u32>,
    pub scope: Scope,
    pub how: TakeBack,
    /// The session's last event, as the caller knows it.
    pub cursor: Option<u64>,
}

pub struct Response {
    pub to: Checkpoint,
    pub outcome: Outcome,
    pub warnings: Vec<String>,
    pub cursor: u64,
    /// The number that the rewind has, once it is applied.
    pub number: u32,
}

type Span = (Bound<u64>, Bound<u64>);

/// A session's past, as of one moment.
pub struct Past {
    log: Vec<Entry>,
    ledger: Ledger,
    history: History,
    pub checkpoints: Vec<Checkpoint>,
}

/// A rewind with all that can be worked out beforehand.
pub struct Rewind {
    ledger: Ledger,
    request: Request,
    span: Span,
    /// The conversation to go back to.
    earlier: Option<State>,
    response: Response,
}

impl Sessions {
    /// It reads the whole log, and so blocks.
    pub fn past(&self, id: &SessionId) -> Result<Past, SessionError> {
        let row = self.row(id)?;
        let (log, ledger) = (self.store().sound_log(&row)?, self.ledger(&row));
        let history = ledger.history().map_err(RewindError::from)?;
        let mut past = Past { checkpoints: turns(&log), log, ledger, history };
        past.add_rewinds_and_files()?;
        Ok(past)
    }

    /// Makes the changes while no turn can start, and returns once they are on disk.
    pub async fn rewind(
        self: &Arc<Self>,
        id: &SessionId,
        rewind: Rewind,
    ) -> Result<Response, SessionError> {
        let (send, mut response) = oneshot::channel();
        let work: Work = Box::new(move |state| {
            let has_moved = state.summary.cursor != rewind.response.cursor;
            let view = rewind.earlier.as_ref().map(|earlier| state.rewind_to(earlier));
            Box::pin(async move {
                if has_moved {
                    return Err(RewindError::Moved.to_string());
                }
                let scope = rewind.request.scope;
                let done = tokio::task::spawn_blocking(move || rewind.run()).await;
                let done = done.map_err(|_| SessionError::Crashed).flatten();
                let done = done.map_err(|error| error.to_string())?;
                let events = view.map(Event::Rewound).into_iter().chain(done.news(scope));
                let events = done.outcome.applied.then(|| events.collect());
                // The rewind stands even if its caller has left.
                send.send(done).ok();
                // Work that succeeds closes an open question, which a refusal must not do.
                events.ok_or_else(|| "a conflict stopped the rewind".into())
            })
        });
        let committed = self.send(id, |respond| Command::BetweenTurns { work, respond }).await;
        let response = response.try_recv().map_err(|_| SessionError::Crashed);
        if !response.as_ref().is_ok_and(|response: &Response| !response.outcome.applied) {
            committed?;
            self.store().sync().await?;
        }
        response
    }

    pub fn ledger(&self, row: &Row) -> Ledger {
        let (workshop, summary) = (self.workshop(), &row.summary);
        let places =
            workshop.places(&row.id, &summary.directory, &summary.project, &Env::default());
        Ledger::new(&workshop.checkpoints, row.id.clone(), Arc::new(places))
    }
}

impl Past {
    /// What one checkpoint's turn changed, or else the whole session, and any warnings.
    pub fn diff(&self, number: Option<u32>) -> Result<(Vec<FileChange>, Vec<String>), RewindError> {
        let at = number.map(|number| self.position(number)).transpose()?;
        let end = at.map_or(Bound::Unbounded, |at| Bound::Included(self.checkpoints[at].cursor));
        Ok((self.ledger.diff(&(end, end))?, self.history.gaps(&(end, end))))
    }

    pub fn prepare(mut self, request: Request) -> Result<Rewind, SessionError> {
        let cursor = self.cursor();
        if request.cursor.is_some_and(|known| known != cursor) {
            return Err(RewindError::Moved.into());
        }
        let mut edges = self.log.iter().rev().map(|entry| &entry.event);
        let edge =
            edges.find(|event| matches!(event, Event::TurnStarted { .. } | Event::TurnEnded(_)));
        if matches!(edge, Some(Event::TurnStarted { .. })) {
            return Err(CommandError::MidTurn.into());
        }
        let at = request.to.map_or_else(|| self.last_standing(), |number| self.position(number))?;
        let number = self.checkpoints.last().map_or(0, |last| last.number) + 1;
        let to = self.checkpoints.swap_remove(at);
        let start = Bound::Included(to.cursor);
        // What came after the turn to undo is taken back already, or was left on purpose.
        let span = (start, if request.to.is_some() { Bound::Unbounded } else { start });
        let earlier = (request.scope != Scope::Files && !request.how.dry_run).then(|| {
            let mut state = State::default();
            let before = self.log.into_iter().take_while(|entry| entry.cursor < to.cursor);
            before.for_each(|entry| state.apply(entry));
            state
        });
        let warnings = match request.scope {
            Scope::Conversation => Vec::new(),
            Scope::Files | Scope::Both => self.history.gaps(&(to.cursor..)),
        };
        let response = Response { to, outcome: Outcome::default(), warnings, cursor, number };
        Ok(Rewind { ledger: self.ledger, request, span, earlier, response })
    }

    fn add_rewinds_and_files(&mut self) -> Result<(), RewindError> {
        let standing = self.history.standing(self.cursor());
        // A crash can keep a rewind out of the log, and the next event then has its cursor.
        let is_logged = |rewind: &Rewound| {
            let event = self.log.binary_search_by_key(&rewind.cursor, |entry| entry.cursor);
            let event = event.ok().map(|at| &self.log[at].event);
            use Event::{Answered, Noted, Notice};
            matches!(event, Some(Answered(_) | Event::Rewound(_) | Noted(_) | Notice(_)))
        };
        let rewinds: Vec<_> = self.history.rewinds().filter(is_logged).collect();
        let moments = rewinds.iter().map(|&Rewound { cursor, at, .. }| Checkpoint {
            cursor,
            at,
            ..Checkpoint::default()
        });
        self.checkpoints.extend(moments);
        self.checkpoints.sort_by_key(|checkpoint| checkpoint.cursor);
        self.checkpoints.dedup_by_key(|checkpoint| checkpoint.cursor);
        let cursors: Vec<_> = self.checkpoints.iter().map(|checkpoint| checkpoint.cursor).collect();
        let number_of = |cursor: u64| cursors.partition_point(|other| *other <= cursor) as u32;
        for checkpoint in &mut self.checkpoints {
            let rewind = rewinds.iter().rfind(|rewind| rewind.cursor == checkpoint.cursor);
            checkpoint.number = number_of(checkpoint.cursor);
            checkpoint.rewound_to = rewind.map(|rewind| number_of(rewind.to));
            checkpoint.files = self.ledger.files(&self.history, checkpoint.cursor)?;
            checkpoint.undone = rewind.is_none()
                && !checkpoint.files.is_empty()
                && !standing.contains(&checkpoint.cursor);
        }
        Ok(())
    }

    fn cursor(&self) -> u64 {
        self.log.last().map_or(0, |entry| entry.cursor)
    }

    fn position(&self, number: u32) -> Result<usize, RewindError> {
        let found = self.checkpoints.iter().position(|checkpoint| checkpoint.number == number);
        found.ok_or(RewindError::NoSuchCheckpoint(number))
    }

    fn last_standing(&self) -> Result<usize, RewindError> {
        let stands = |checkpoint: &Checkpoint| {
            checkpoint.rewound_to.is_none() && !checkpoint.undone && !checkpoint.files.is_empty()
        };
        self.checkpoints.iter().rposition(stands).ok_or_else(|| {
            let gap = self.history.gaps(&..).pop();
            RewindError::NothingToUndo(
                gap.unwrap_or("no turn has changes to files that stand".into()),
            )
        })
    }
}

impl Rewind {
    /// Does the work on files, or for a dry run only plans it. It blocks.
    pub fn run(self) -> Result<Response, SessionError> {
        let Self { ledger, request, span, mut response, .. } = self;
        let rewound = Rewound {
            cursor: response.cursor + 1,
            at: now(),
            to: response.to.cursor,
            files: request.scope != Scope::Conversation,
        };
        let outcome = ledger.rewind(rewound, &span, request.how).map_err(RewindError::from)?;
        let lost = outcome.unrecorded.as_ref();
        response
            .warnings
            .extend(lost.map(|error| format!("this rewind cannot be undone: {error}")));
        Ok(Response { outcome, ..response })
    }
}

impl Response {
    /// What the model and the user are told.
    fn news(&self, scope: Scope) -> Vec<Event> {
        let Outcome { files, left, .. } = &self.outcome;
        let taken = names(files.iter().map(|file| &file.name));
        let stay = left.iter().filter(|left| left.reason.is_conflict());
        let stay = names(stay.map(|left| &left.name));
        let mut note = Vec::new();
        if scope == Scope::Files && !taken.is_empty() {
            note.push(format!(
                "The user put files back as they were before {}. Read them again before you rely \
                 on them or change them: {taken}.",
                match self.to.rewound_to {
                    Some(_) => "an earlier undo".into(),
                    None => format!("the request {:?}", self.to.prompt),
                }
            ));
        }
        if !stay.is_empty() {
            note.push(format!("A rewind left these files as they are: {stay}."));
        }
        let what = match scope {
            Scope::Files => format!("files ({})", files.len()),
            Scope::Conversation => "the conversation".into(),
            Scope::Both => format!("files ({}) and the conversation", files.len()),
        };
        let stay = if stay.is_empty() { stay } else { format!(", leaving {stay}") };
        let notice = format!(
            "Took {what} back to checkpoint {}{stay}. Rewinding to {} undoes this.",
            self.to.number, self.number
        );
        let note = (!note.is_empty()).then(|| Event::Noted(note.join(" ")));
        note.into_iter().chain([Event::Notice(notice)]).collect()
    }
}

/// A checkpoint for each turn, with no number or files yet.
fn turns(log: &[Entry]) -> Vec<Checkpoint> {
    let (mut turns, mut first_input) = (Vec::<Checkpoint>::new(), None);
    for Entry { cursor, at, event } in log {
        match (event, turns.last_mut()) {
            (Event::TurnStarted { input_id, .. }, _) => {
                first_input = Some(input_id);
                turns.push(Checkpoint { cursor: *cursor, at: *at, ..Checkpoint::default() });
            }
            (Event::InputDelivered { input, .. }, Some(turn)) if Some(&input.id) == first_input => {
                let lead = match input.kind {
                    InputKind::Command => "!",
                    InputKind::Compact => "/compact ",
                    _ => "",
                };
                let text = if input.text.is_empty() { &input.data } else { &input.text };
                turn.prompt = format!("{lead}{}", one_line(text, PROMPT_CHARS));
            }
            _ => {}
        }
    }
    turns
}

/// Quoted, since a file's name can hold anything.
fn names<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let mut quoted: Vec<_> = names.map(|name| format!("{name:?}")).collect();
    if quoted.len() > NAMED_FILES {
        let more = quoted.drain(NAMED_FILES..).count();
        quoted.push(format!("and {more} more"));
    }
    quoted.join(", ")
}
