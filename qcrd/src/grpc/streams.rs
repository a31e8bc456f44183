//! The two streams: one session's events, and every session's state.
//!
//! Each message is made only when the transport has room for it, from whatever is new by then. So a
//! stalled reader holds one message, and catching up is the same code as keeping up.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use qcr_core::feed::Live;
use qcr_core::id::CallId;
use qcr_core::state::Status as State;
use qcr_proto::v1::{self, DeltaKind};
use qcr_store::Store;
use tokio::sync::watch;
use tonic::Status;

use super::encode;
use super::status::status;
use crate::sessions::{Following, SessionError, Sessions, View};

/// While a turn runs, news is gathered for this long, so followers cost the turn next to nothing.
const FOLLOW_GATHER: Duration = Duration::from_millis(10);
const WATCH_GATHER: Duration = Duration::from_millis(50);
const MAX_DELTA_BYTES: usize = 1 << 20;

type Stream<T> = BoxStream<'static, Result<T, Status>>;

pub fn follow(
    sessions: &Arc<Sessions>,
    request: v1::FollowRequest,
) -> Result<Stream<v1::FollowResponse>, Status> {
    let following = sessions.follow(&request.session_id.into())?;
    let last = sessions.store().last_cursor(&following.row).map_err(status)?;
    if request.after > last {
        return Err(Status::out_of_range(format!(
            "the log ends at cursor {last}; follow from there or earlier"
        )));
    }
    let follower = Follower {
        store: sessions.store().clone(),
        changes: following.feed.changes(),
        settlings: following.feed.settlings(),
        following,
        cursor: request.after,
        revision: None,
        sent: request.deltas.then(Sent::default),
        caught_up: false,
    };
    let messages = stream::try_unfold(follower, |mut follower| async {
        Ok(Some((follower.next().await?, follower)))
    });
    Ok(messages.boxed())
}

struct Follower {
    following: Following,
    store: Arc<Store>,
    changes: watch::Receiver<Live>,
    settlings: watch::Receiver<()>,
    cursor: u64,
    /// Of the last state that was sent.
    revision: Option<u64>,
    /// `None` for a reader that wants no deltas.
    sent: Option<Sent>,
    caught_up: bool,
}

/// How many bytes of each live text have been sent.
#[derive(Clone, Default)]
struct Sent {
    attempt: u64,
    text: usize,
    reasoning: usize,
    outputs: HashMap<CallId, u64>,
}

impl Follower {
    async fn next(&mut self) -> Result<v1::FollowResponse, Status> {
        loop {
            if self.caught_up {
                tokio::select! {
                    _ = self.settlings.changed() => {}
                    () = tokio::time::sleep(FOLLOW_GATHER) => {}
                }
                self.changes.changed().await.map_err(|_| SessionError::Exiting)?;
            }
            let message = self.take_news()?;
            if message != v1::FollowResponse::default() {
                return Ok(message);
            }
        }
    }

    fn take_news(&mut self) -> Result<v1::FollowResponse, Status> {
        let (row, mut sent) = (&self.following.row, self.sent.clone());
        self.settlings.mark_unchanged();
        let (view, revision, deltas) = {
            let live = self.changes.borrow_and_update();
            if live.deleted {
                return Err(Status::not_found("the session was deleted"));
            }
            let deltas = sent.as_mut().map(|sent| sent.deltas(&live)).unwrap_or_default();
            (View::of(&row.id, &live), live.revision, deltas)
        };

        let mut message = v1::FollowResponse::default();
        // A damaged session's summary cannot say where its log ends.
        let last = if view.damaged { u64::MAX } else { view.summary.cursor };
        if self.cursor < last {
            let entries = self.store.events_after(row, self.cursor, last).map_err(status)?;
            message.events = entries.into_iter().map(encode::event).collect();
            if let Some(event) = message.events.last() {
                self.cursor = event.cursor;
                if self.cursor < last {
                    self.caught_up = false;
                    return Ok(message);
                }
            }
        }
        self.caught_up = deltas.iter().all(|delta| delta.text.len() < MAX_DELTA_BYTES / 2);
        // Just after a restart the state is older than the log, until the session has been loaded.
        if self.cursor <= last && self.revision.replace(revision) != Some(revision) {
            message.session = Some(encode::session(view));
        }
        (message.deltas, self.sent) = (deltas, sent);
        Ok(message)
    }
}

impl Sent {
    fn deltas(&mut self, live: &Live) -> Vec<v1::Delta> {
        let attempt = live.draft.attempt;
        if self.attempt != attempt {
            (self.attempt, self.text, self.reasoning) = (attempt, 0, 0);
        }
        let mut deltas = Vec::new();
        for (kind, whole, sent) in [
            (DeltaKind::Reasoning, &live.draft.reasoning, &mut self.reasoning),
            (DeltaKind::Text, &live.draft.text, &mut self.text),
        ] {
            let rest = whole.get(*sent..).unwrap_or_default();
            let text = rest[..rest.floor_char_boundary(MAX_DELTA_BYTES)].to_owned();
            let offset = *sent as u64;
            *sent += text.len();
            deltas.push(v1::Delta {
                kind: kind.into(),
                attempt,
                offset,
                text,
                ..Default::default()
            });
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
            let call_id = output.call_id.to_string();
            deltas.push(v1::Delta {
                kind: DeltaKind::Output.into(),
                attempt: 0,
                call_id,
                offset,
                text,
            });
        }
        deltas.retain(|delta| !delta.text.is_empty());
        deltas
    }
}

pub fn watch(sessions: Arc<Sessions>) -> Result<Stream<v1::WatchSessionsResponse>, Status> {
    // Watching starts before listing, so that no change falls between the two.
    let watcher = sessions.watch();
    let mut first = v1::WatchSessionsResponse::default();
    for state in [State::Waiting, State::Running] {
        let rows = sessions.all(state).map_err(status)?;
        first.changed.extend(rows.into_iter().map(|row| encode::session(sessions.view(row))));
    }
    let later = stream::try_unfold((sessions, watcher), |(sessions, watcher)| async {
        tokio::time::sleep(WATCH_GATHER).await;
        let mut message = v1::WatchSessionsResponse::default();
        for id in watcher.next().await {
            match sessions.store().session(&id).map_err(status)? {
                Some(row) => message.changed.push(encode::session(sessions.view(row))),
                None => message.deleted_ids.push(id.to_string()),
            }
        }
        Ok(Some((message, (sessions, watcher))))
    });
    Ok(stream::iter([Ok(first)]).chain(later).boxed())
}
