//! What a page needs and AG-UI leaves open: listing threads, watching them, and cancelling a turn.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use qcr_core::event::Origin;
use qcr_core::state::Status;
use qcr_store::Filter;
use serde_json::{Value, json};

use super::{Failure, sse};
use crate::serve::door::Door;
use crate::serve::refusal::Refusal;
use crate::sessions::{SessionError, View};

const MAX_LISTED: u32 = 200;
const WATCH_GATHER: Duration = Duration::from_millis(200);

pub async fn list(State(door): State<Arc<Door>>) -> Result<Json<Value>, Refusal> {
    Ok(Json(listing(&door)?))
}

/// The list, and the list again whenever it changes.
pub async fn watch(State(door): State<Arc<Door>>) -> Response {
    let (watcher, closing) = (door.sessions.watch(), door.closing.clone());
    let lists = stream::unfold(Some((door, watcher, Value::Null)), |watching| async {
        let (door, watcher, last) = watching?;
        loop {
            if !last.is_null() {
                tokio::time::sleep(WATCH_GATHER).await;
                watcher.next().await;
            }
            match listing(&door) {
                Ok(list) if list == last => {}
                Ok(list) => return Some((list.clone(), Some((door, watcher, list)))),
                Err(error) => return Some((Failure::from(error).event(), None)),
            }
        }
    });
    sse(lists.take_until(closing.begun()))
}

pub async fn cancel(
    State(door): State<Arc<Door>>,
    Path(thread): Path<String>,
) -> Result<Json<Value>, Refusal> {
    Ok(Json(json!({ "cancelled": door.cancel(&door.session_id(&thread), None).await? })))
}

pub fn describe(View { id, summary, .. }: &View) -> Value {
    let status = match summary.status() {
        Status::Idle => "idle",
        Status::Running => "running",
        Status::Waiting => "waiting",
    };
    json!({
        "id": id, "title": summary.title, "status": status, "model": summary.model.model,
        "mode": summary.situation.mode, "updatedAt": summary.updated_at, "cursor": summary.cursor,
    })
}

fn listing(door: &Door) -> Result<Value, SessionError> {
    let filter = Filter { project: Some(&door.project), ..Filter::default() };
    let rows = door.sessions.store().list(&filter, MAX_LISTED)?.rows.into_iter();
    let own = rows.filter(|row| !matches!(row.summary.origin, Origin::Parent { .. }));
    let threads: Vec<_> = own.map(|row| describe(&door.sessions.view(row))).collect();
    Ok(json!({ "project": door.project.to_string_lossy(), "threads": threads }))
}
