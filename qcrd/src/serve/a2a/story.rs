//! A task, as a fold over its part of a session's log.

use qcr_core::event::{Answer, Decision, Entry, Event, Outcome, Question};
use qcr_core::text::one_line;
use qcr_store::Store;
use qcr_store::a2a::{AnswerRow, TaskRow};

use crate::a2a::question;
use crate::a2a::wire::{Artifact, Message, Part, Role, State, Status, Task, Version};
use crate::sessions::{SessionError, Sessions};

const MAX_SUBJECT_CHARS: usize = 200;

pub struct Story {
    pub row: TaskRow,
    /// The events up to here are folded in.
    pub cursor: u64,
    pub status: Status,
    pub question: Option<Question>,
    /// The latest text of the model's.
    pub answer: String,
    /// The events now are of this task's turn.
    pub has_turn: bool,
    pub answers: Vec<AnswerRow>,
    history: Vec<Message>,
    changed_at: i64,
}

impl Story {
    /// The task as it is now.
    pub fn read(sessions: &Sessions, row: TaskRow) -> Result<Self, SessionError> {
        Self::read_until(sessions, row, |_| false)
    }

    /// The task as it was just after the first event that passes `is_last`, if there is one.
    pub fn read_until(
        sessions: &Sessions,
        row: TaskRow,
        is_last: impl Fn(&Event) -> bool,
    ) -> Result<Self, SessionError> {
        let (store, session) = (sessions.store(), sessions.row(&row.session)?);
        let mut story = Self {
            cursor: row.after,
            changed_at: row.updated_at,
            answers: store.a2a_answers(&row.id)?,
            row,
            status: Status { state: State::Submitted, ..Status::default() },
            question: None,
            answer: String::new(),
            has_turn: false,
            history: Vec::new(),
        };
        loop {
            let page = store.events_after(&session, story.cursor, u64::MAX)?;
            if page.is_empty() {
                return Ok(story);
            }
            for entry in page {
                let stops = is_last(&entry.event);
                story.apply(entry);
                if stops || story.status.state.is_final() {
                    return Ok(story);
                }
            }
        }
    }

    /// Brings the task's row up to date.
    pub fn save(&self, store: &Store) -> Result<(), SessionError> {
        let state = self.status.state;
        let name = state.name(Version::V0_3);
        Ok(store.note_a2a_task(&self.row.id, &name, state.is_final(), self.changed_at)?)
    }

    /// Returns whether the status changed.
    pub fn apply(&mut self, Entry { cursor, at, event }: Entry) -> bool {
        self.cursor = cursor;
        let said = |story: &Self, text: String| {
            story.message(format!("{}-{cursor}", story.row.id), Role::Agent, vec![Part::Text(text)])
        };
        let (state, message) = match event {
            _ if self.status.state.is_final() => return false,
            Event::InputQueued(input) if input.id == self.row.id => {
                let parts = vec![Part::Text(input.whole())];
                self.history.push(self.message(self.row.message.clone(), Role::User, parts));
                (State::Submitted, None)
            }
            Event::InputWithdrawn(id) if id == self.row.id => (State::Canceled, None),
            Event::TurnStarted { input_id, .. } if input_id == self.row.id => {
                self.has_turn = true;
                (State::Working, None)
            }
            _ if !self.has_turn => return false,
            Event::Replied { reply, .. } if !reply.text().trim().is_empty() => {
                self.answer = reply.text();
                self.history.push(said(self, reply.text()));
                return false;
            }
            Event::CallStarted { tool, subject, .. } => {
                let doing = format!("{tool} {}", one_line(&subject, MAX_SUBJECT_CHARS));
                (State::Working, Some(said(self, doing)))
            }
            Event::Asked(asked) => {
                let id = format!("{}-{cursor}", self.row.id);
                let message = self.message(id, Role::Agent, question::parts(&asked));
                self.history.push(message.clone());
                self.question = Some(asked);
                (State::InputRequired, Some(message))
            }
            Event::Answered(answer) => {
                self.history.extend(self.answered(answer));
                self.question = None;
                (State::Working, None)
            }
            Event::TurnEnded(end) => {
                self.has_turn = false;
                let state = match end.outcome {
                    Outcome::Done | Outcome::Unattended => State::Completed,
                    Outcome::Cancelled => State::Canceled,
                    _ => State::Failed,
                };
                (state, (!end.reason.is_empty()).then(|| said(self, end.reason)))
            }
            _ => return false,
        };
        let time = jiff::Timestamp::from_millisecond(at).ok();
        let timestamp = time.map(|time| format!("{time:.3}"));
        (self.status, self.changed_at) = (Status { state, message, timestamp }, at);
        true
    }

    /// With at most `history` of its latest messages.
    pub fn task(&self, history: Option<usize>) -> Task {
        let skipped = self.history.len().saturating_sub(history.unwrap_or(usize::MAX));
        Task {
            id: self.row.id.to_string(),
            context_id: self.row.context.clone(),
            status: self.status.clone(),
            artifacts: Vec::from_iter((!self.answer.is_empty()).then(|| artifact(&self.answer))),
            history: self.history[skipped..].to_vec(),
        }
    }

    /// The answer as a message, whichever client gave it.
    fn answered(&self, Answer { question_id, decision, reason }: Answer) -> Option<Message> {
        let text = match decision {
            Decision::Superseded => return None,
            _ if !decision.allows() => format!("deny {question_id} {reason}").trim_end().into(),
            _ if reason.is_empty() => format!("approve {question_id}"),
            _ => reason,
        };
        let sent = self.answers.iter().rfind(|answer| answer.question == question_id);
        let id = sent.map_or_else(|| question_id.to_string(), |sent| sent.message.clone());
        Some(self.message(id, Role::User, vec![Part::Text(text)]))
    }

    fn message(&self, message_id: String, role: Role, parts: Vec<Part>) -> Message {
        let (context_id, task_id) = (self.row.context.clone(), self.row.id.to_string());
        Message { message_id, role, parts, context_id, task_id }
    }
}

/// A task has one artifact, which each reply of the model's replaces.
pub fn artifact(text: &str) -> Artifact {
    Artifact { artifact_id: "answer".into(), parts: vec![Part::Text(text.into())] }
}
