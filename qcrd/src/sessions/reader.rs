//! Reading a session's log and live text, for every door.
//!
//! News is made only when it is asked for, from whatever is new by then. So a stalled reader holds
//! one piece of it, and catching up is the same code as keeping up.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use qcr_core::event::Entry;
use qcr_core::feed::Live;
use qcr_core::id::{CallId, SessionId};
use qcr_store::Store;
use tokio::sync::watch;

use super::{Following, SessionError, Sessions, View};

/// While a turn runs, news is gathered for this long, so readers cost the turn next to nothing.
const GATHER: Duration = Duration::from_millis(10);
/// Each reader wakes a process, so a crowd is served less often: a hundred, five times a second.
const GATHER_PER_CLIENT: Duration = Duration::from_millis(2);
const MAX_GATHER: Duration = Duration::from_millis(250);
const MAX_DELTA_BYTES: usize = 1 << 20;

pub struct Reader {
    following: Following,
    store: Arc<Store>,
    changes: watch::Receiver<Live>,
    settlings: watch::Receiver<()>,
    cursor: u64,
    /// Of the last view that was given.
    revision: Option<u64>,
    /// `None` for a reader that wants no deltas.
    sent: Option<Sent>,
    caught_up: bool,
}

#[derive(Default)]
pub struct News {
    pub entries: Vec<Entry>,
    /// The session after those entries, if it has changed and the reader has caught up.
    pub view: Option<View>,
    /// These come after the entries.
    pub deltas: Vec<Delta>,
}

/// Text that is not in the log yet.
pub struct Delta {
    pub kind: DeltaKind,
    /// The bytes that came before `text`.
    pub offset: u64,
    pub text: String,
}

pub enum DeltaKind {
    Text { attempt: u64 },
    Reasoning { attempt: u64 },
    Output(CallId),
}

/// How many bytes of each live text have been given.
#[derive(Clone, Default)]
struct Sent {
    attempt: u64,
    text: usize,
    reasoning: usize,
    outputs: HashMap<CallId, u64>,
}

impl Sessions {
    /// Reads on from the cursor `after`, as one of the session's clients.
    pub fn read(
        self: &Arc<Self>,
        id: &SessionId,
        after: u64,
        deltas: bool,
    ) -> Result<Reader, SessionError> {
        let following = self.follow(id)?;
        Ok(Reader {
            store: self.store().clone(),
            changes: following.feed.changes(),
            settlings: following.feed.settlings(),
            following,
            cursor: after,
            revision: None,
            sent: deltas.then(Sent::default),
            caught_up: false,
        })
    }
}

impl Reader {
    /// Waits until there is news.
    pub async fn next(&mut self) -> Result<News, SessionError> {
        loop {
            if self.caught_up {
                let gather = GATHER_PER_CLIENT * self.changes.borrow().clients;
                tokio::select! {
                    _ = self.settlings.changed() => {}
                    () = tokio::time::sleep(gather.clamp(GATHER, MAX_GATHER)) => {}
                }
                self.changes.changed().await.map_err(|_| SessionError::Exiting)?;
            }
            let news = self.take_news()?;
            if !news.entries.is_empty() || news.view.is_some() || !news.deltas.is_empty() {
                return Ok(news);
            }
        }
    }

    fn take_news(&mut self) -> Result<News, SessionError> {
        let (row, mut sent) = (&self.following.row, self.sent.clone());
        self.settlings.mark_unchanged();
        let (view, revision, deltas) = {
            let live = self.changes.borrow_and_update();
            if live.deleted {
                return Err(SessionError::Deleted);
            }
            let deltas = sent.as_mut().map(|sent| sent.deltas(&live)).unwrap_or_default();
            (View::of(&row.id, &live), live.revision, deltas)
        };

        let mut news = News::default();
        // A damaged session's summary cannot say where its log ends.
        let last = if view.damaged { u64::MAX } else { view.summary.cursor };
        if self.cursor < last {
            news.entries = self.store.events_after(row, self.cursor, last)?;
            if let Some(entry) = news.entries.last() {
                self.cursor = entry.cursor;
                if self.cursor < last {
                    self.caught_up = false;
                    return Ok(news);
                }
            }
        }
        self.caught_up = deltas.iter().all(|delta| delta.text.len() < MAX_DELTA_BYTES / 2);
        // Just after a restart the state is older than the log, until the session has been loaded.
        if self.cursor <= last && self.revision.replace(revision) != Some(revision) {
            news.view = Some(view);
        }
        (news.deltas, self.sent) = (deltas, sent);
        Ok(news)
    }
}

impl Sent {
    fn deltas(&mut self, live: &Live) -> Vec<Delta> {
        let attempt = live.draft.attempt;
        if self.attempt != attempt {
            (self.attempt, self.text, self.reasoning) = (attempt, 0, 0);
        }
        let mut deltas = Vec::new();
        for (kind, whole, sent) in [
            (DeltaKind::Reasoning { attempt }, &live.draft.reasoning, &mut self.reasoning),
            (DeltaKind::Text { attempt }, &live.draft.text, &mut self.text),
        ] {
            let rest = whole.get(*sent..).unwrap_or_default();
            let text = rest[..rest.floor_char_boundary(MAX_DELTA_BYTES)].to_owned();
            let offset = *sent as u64;
            *sent += text.len();
            deltas.push(Delta { kind, offset, text });
        }
        let before = std::mem::take(&mut self.outputs);
        for output in &live.outputs {
            let offset = before.get(&output.call_id).copied().unwrap_or(0).max(output.skipped);
            let text = output
                .tail
                .get((offset - output.skipped) as usize..)
                .unwrap_or_default()
                .to_owned();
            self.outputs.insert(output.call_id.clone(), offset + text.len() as u64);
            deltas.push(Delta { kind: DeltaKind::Output(output.call_id.clone()), offset, text });
        }
        deltas.retain(|delta| !delta.text.is_empty());
        deltas
    }
}
