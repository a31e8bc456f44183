//! The small view of a session that lists, the inbox and status lines need.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::BYTES_PER_TOKEN;
use crate::budget::{Allowance, Budget, Run};
use crate::event::{
    Decision, Entry, Event, Input, InputKind, Origin, Outcome, Question, Situation,
};
use crate::id::{InputId, SessionId};
use crate::message::{ModelName, Usage};
use crate::text::one_line;
use crate::tool::Todo;

const TITLE_CHARS: usize = 80;
const PREVIEW_CHARS: usize = 240;

/// Stored beside the log, so that listing sessions reads no events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub title: String,
    pub directory: PathBuf,
    pub project: PathBuf,
    /// See `Places::source`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<PathBuf>,
    pub origin: Origin,
    pub model: ModelName,
    pub situation: Situation,
    pub created_at: i64,
    pub updated_at: i64,
    pub cursor: u64,
    pub question: Option<Arc<Question>>,
    pub queued: Vec<Queued>,
    /// The input that began the turn in progress, and when.
    pub turn: Option<(InputId, i64)>,
    /// Where the latest turn began.
    pub turn_cursor: u64,
    /// The schedule that started the latest turn, or the run that it follows from.
    pub schedule: Option<String>,
    /// How the last turn ended, and why.
    pub last: Option<(Outcome, String)>,
    /// How many turns in a row a report has started. A team's mail has a cap of its own.
    pub wakes: u32,
    pub preview: String,
    pub usage: Usage,
    pub budget: Budget,
    pub run: Option<Arc<Run>>,
    /// What a person refused more of in the latest run, and when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub declined: Option<(Allowance, i64)>,
    pub context_tokens: u64,
    pub todos: Arc<Vec<Todo>>,
}

/// An input that has not been delivered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    pub id: InputId,
    pub kind: InputKind,
    pub preview: String,
    /// Text that outlived its turn, as after a cancel. It starts no turn, and goes with the next prompt.
    pub held: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Idle,
    Running,
    Waiting,
}

impl Summary {
    /// The project that it is listed and counted under.
    pub fn main_project(&self) -> &Path {
        self.source.as_ref().unwrap_or(&self.project)
    }

    pub fn status(&self) -> Status {
        if self.question.is_some() {
            Status::Waiting
        } else if self.turn.is_some() || self.queued.iter().any(|input| !input.held) {
            Status::Running
        } else {
            Status::Idle
        }
    }

    /// Whether the session's task would be at work now, unless something cut it off.
    pub fn needs_task(&self) -> bool {
        self.question
            .as_ref()
            .map_or(self.status() == Status::Running, |asked| asked.from.is_some())
    }

    fn begin_run(&mut self, input: &Input) {
        let turn = self.turn.as_ref().filter(|(id, _)| *id == input.id && input.begins_run());
        let Some((id, started_at)) = turn.cloned() else { return };
        let limits = match &input.terms {
            Some(terms) => Run {
                budget: terms.budget,
                schedule: terms.schedule.clone(),
                has_until: terms.until.is_some(),
                ..Run::default()
            },
            // Steering text that missed its turn must not shed that turn's budget.
            None if input.kind == InputKind::Steer => {
                self.run.as_deref().cloned().unwrap_or_default()
            }
            None => Run::default(),
        };
        (self.run, self.declined) = (Some(Arc::new(Run { id, started_at, ..limits })), None);
    }

    /// The schedule that began the latest run.
    pub fn run_schedule(&self) -> Option<&String> {
        self.run.as_ref()?.schedule.as_ref()
    }

    /// The session that this sub-agent or teammate works for.
    pub fn parent(&self) -> Option<&SessionId> {
        match &self.origin {
            Origin::Parent { session, .. } | Origin::Teammate { lead: session, .. } => {
                Some(session)
            }
            Origin::Person | Origin::Schedule(_) | Origin::Agent => None,
        }
    }

    pub fn apply(&mut self, entry: &Entry) {
        self.cursor = entry.cursor;
        self.updated_at = entry.at;
        match &entry.event {
            Event::Created { directory, project, source } => {
                self.source.clone_from(source);
                self.directory.clone_from(directory);
                self.project.clone_from(project);
                self.created_at = entry.at;
            }
            Event::Configured(options) => {
                if let Some(model) = options.model.as_ref().filter(|model| **model != self.model) {
                    self.model = model.clone();
                    self.situation.window = None;
                }
                if let Some(origin) = &options.origin {
                    self.origin = origin.clone();
                }
                if let Some(title) = &options.title {
                    self.title = one_line(title, TITLE_CHARS);
                }
                self.budget = options.budget.unwrap_or(self.budget);
                self.situation.mode = options.mode.unwrap_or(self.situation.mode);
            }
            Event::Observed(situation) => self.situation = situation.clone(),
            Event::InputQueued(input) => {
                let words = if input.text.is_empty() { &input.data } else { &input.text };
                if self.title.is_empty() && input.kind.is_message() {
                    self.title = one_line(words, TITLE_CHARS);
                }
                let preview = one_line(words, PREVIEW_CHARS);
                self.queued.push(Queued {
                    id: input.id.clone(),
                    kind: input.kind,
                    preview,
                    held: input.held,
                    schedule: input.terms.as_ref().and_then(|terms| terms.schedule.clone()),
                });
            }
            Event::InputWithdrawn(id) => self.queued.retain(|queued| queued.id != *id),
            Event::InputDelivered { input, .. } => {
                self.queued.retain(|queued| queued.id != input.id);
                self.begin_run(input);
            }
            Event::TurnStarted { input_id, kind, .. } => {
                self.turn = Some((input_id.clone(), entry.at));
                self.turn_cursor = entry.cursor;
                let input = self.queued.iter().find(|queued| queued.id == *input_id);
                let followed = self.run_schedule().filter(|_| *kind == InputKind::Report);
                self.schedule =
                    input.and_then(|input| input.schedule.as_ref()).or(followed).cloned();
                let is_woken = *kind == InputKind::Report && !input_id.is_mail();
                self.wakes = if is_woken { self.wakes + 1 } else { 0 };
            }
            Event::Replied { reply, .. } => {
                self.usage += reply.usage;
                if reply.usage.input > 0 {
                    self.context_tokens = reply.usage.input.saturating_add(reply.usage.output);
                }
                let preview = one_line(&reply.text(), PREVIEW_CHARS);
                if !preview.is_empty() {
                    self.preview = preview;
                }
            }
            Event::Compacted(compaction) => {
                self.context_tokens = compaction.message.len() as u64 / BYTES_PER_TOKEN;
            }
            Event::CallFinished(result) => {
                if let Some(todos) = &result.output.todos {
                    self.todos = Arc::new(todos.clone());
                }
                if let Some((_, usage)) = result.output.spent {
                    self.usage += usage;
                }
            }
            Event::Charged(usage) | Event::Summarised { usage, .. } => self.usage += *usage,
            Event::Rewound(rewind) => {
                (self.todos, self.context_tokens) = (Arc::new(rewind.todos.clone()), 0);
            }
            Event::Asked(question) => self.question = Some(Arc::new(question.clone())),
            Event::Answered(answer) => {
                let is_no = !answer.decision.allows() && answer.decision != Decision::Superseded;
                let allowance = self.question.take().and_then(|asked| asked.allowance.clone());
                if let Some(allowance) = allowance.filter(|_| is_no) {
                    self.declined = Some((allowance, entry.at));
                }
            }
            Event::TurnEnded(end) => {
                self.turn = None;
                self.last = Some((end.outcome, end.reason.clone()));
                for queued in &mut self.queued {
                    queued.held |= queued.kind.joins_turn() && end.outcome == Outcome::Cancelled;
                }
            }
            Event::Briefed(_)
            | Event::Noted(_)
            | Event::ResultReplaced { .. }
            | Event::Notice(_)
            | Event::Retracted { .. }
            | Event::FellBack(_)
            | Event::WarnedOfLoop
            | Event::Continued(_)
            | Event::CallChecked { .. }
            | Event::CallStarted { .. }
            | Event::Recovered => {}
        }
    }
}
