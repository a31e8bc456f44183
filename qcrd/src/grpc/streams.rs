//! The two streams: one session's events, and every session's state.
//!
//! Each message is made only when the transport has room for it, so a stalled reader holds one.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use qcr_core::state::Status as State;
use qcr_proto::v1;
use tonic::Status;

use super::encode;
use super::status::status;
use crate::sessions::{Delta, DeltaKind, News, Sessions};

const WATCH_GATHER: Duration = Duration::from_millis(50);

type Stream<T> = BoxStream<'static, Result<T, Status>>;

pub fn follow(
    sessions: &Arc<Sessions>,
    request: v1::FollowRequest,
) -> Result<Stream<v1::FollowResponse>, Status> {
    let id = request.session_id.into();
    let last = sessions.store().last_cursor(&sessions.row(&id)?).map_err(status)?;
    if request.after > last {
        return Err(Status::out_of_range(format!(
            "the log ends at cursor {last}; follow from there or earlier"
        )));
    }
    let reader = sessions.read(&id, request.after, request.deltas)?;
    let messages = stream::try_unfold(reader, |mut reader| async {
        let News { entries, view, deltas } = reader.next().await?;
        let message = v1::FollowResponse {
            events: entries.into_iter().map(encode::event).collect(),
            session: view.map(encode::session),
            deltas: deltas.into_iter().map(delta).collect(),
        };
        Ok(Some((message, reader)))
    });
    Ok(messages.boxed())
}

fn delta(Delta { kind, offset, text }: Delta) -> v1::Delta {
    let (kind, attempt, call_id) = match kind {
        DeltaKind::Text { attempt } => (v1::DeltaKind::Text, attempt, String::new()),
        DeltaKind::Reasoning { attempt } => (v1::DeltaKind::Reasoning, attempt, String::new()),
        DeltaKind::Output(call_id) => (v1::DeltaKind::Output, 0, call_id.to_string()),
    };
    v1::Delta { kind: kind.into(), attempt, call_id, offset, text }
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
