//! Following a task, as updates.

use std::sync::Arc;

use qcr_core::agent::CommandError;
use qcr_core::event::Event;
use qcr_store::Store;

use super::story::{Story, artifact};
use crate::a2a::wire::{ArtifactUpdate, State, StatusUpdate, Update};
use crate::serve::closing::Tap;
use crate::serve::door::Door;
use crate::sessions::{Delta, DeltaKind, SessionError};

/// Who watches, which decides what they get and for how long.
#[derive(Clone, Copy, PartialEq)]
pub enum Watcher {
    /// Wants only the task, once it has ended or needs input.
    Waiter,
    /// Wants each update until then.
    Sender,
    /// Wants each update until the task has ended, whoever answers its questions.
    Subscriber,
}

pub struct Watch {
    pub story: Story,
    pub is_over: bool,
    watcher: Watcher,
    reader: Tap,
    store: Arc<Store>,
    /// The artifact's text as the watcher has it.
    shown: String,
    /// The status is a question that the watcher has yet to be told.
    question_is_new: bool,
}

impl Watch {
    /// Goes on from where `story` stands.
    pub fn new(door: &Door, story: Story, watcher: Watcher) -> Result<Self, SessionError> {
        Ok(Self {
            reader: door.read(&story.row.session, story.cursor, watcher != Watcher::Waiter)?,
            store: door.sessions.store().clone(),
            shown: story.answer.clone(),
            question_is_new: story.question.is_some() && watcher != Watcher::Subscriber,
            is_over: false,
            story,
            watcher,
        })
    }

    /// Waits for the session to move, which need not concern this task.
    pub async fn next(&mut self) -> Result<Vec<Update>, SessionError> {
        let mut updates = Vec::new();
        if !self.story.status.state.is_final() {
            self.take_news(&mut updates).await?;
        }
        if self.story.status.state.is_final() {
            self.is_over = true;
            self.story.save(&self.store)?;
            updates.extend(self.show_answer(true));
            updates.push(self.status());
        }
        Ok(updates)
    }

    async fn take_news(&mut self, updates: &mut Vec<Update>) -> Result<(), SessionError> {
        let news = self.reader.next().await?;
        for entry in news.entries {
            let is_reply = self.story.has_turn && matches!(entry.event, Event::Replied { .. });
            let changed = self.story.apply(entry);
            if is_reply {
                updates.extend(self.show_answer(false));
            } else if changed {
                self.question_is_new = self.story.question.is_some();
                updates.extend((self.story.status.state == State::Working).then(|| self.status()));
            }
        }
        for Delta { kind, offset, text } in news.deltas {
            if self.story.has_turn && matches!(kind, DeltaKind::Text { .. }) {
                updates.push(self.chunk(&text, offset > 0, false));
            }
        }
        let Some(view) = news.view else { return Ok(()) };
        if view.damaged {
            return Err(CommandError::Unreadable(view.fault.unwrap_or_default()).into());
        }
        // Only now is it sure that the question was not answered further on in the log.
        if std::mem::take(&mut self.question_is_new) {
            self.is_over = self.watcher != Watcher::Subscriber;
            updates.push(self.status());
        }
        Ok(())
    }

    /// What makes the watcher's artifact the same as the log's.
    fn show_answer(&mut self, is_last: bool) -> Option<Update> {
        let answer = self.story.answer.clone();
        if answer == self.shown && (!is_last || answer.is_empty()) {
            return None;
        }
        let rest = answer.strip_prefix(&self.shown).filter(|_| !self.shown.is_empty());
        Some(self.chunk(rest.unwrap_or(&answer), rest.is_some(), is_last))
    }

    fn chunk(&mut self, text: &str, append: bool, last_chunk: bool) -> Update {
        if !append {
            self.shown.clear();
        }
        self.shown += text;
        let (task_id, context_id) = self.ids();
        let artifact = artifact(text);
        Update::Artifact(ArtifactUpdate { task_id, context_id, artifact, append, last_chunk })
    }

    fn status(&self) -> Update {
        let ((task_id, context_id), status) = (self.ids(), self.story.status.clone());
        Update::Status(StatusUpdate { task_id, context_id, status, is_last: self.is_over })
    }

    fn ids(&self) -> (String, String) {
        (self.story.row.id.to_string(), self.story.row.context.clone())
    }
}
