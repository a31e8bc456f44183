//! Finding, listing, cancelling and forgetting tasks.

use qcr_core::event::now;
use qcr_store::a2a::TaskFilter;
use serde::Deserialize;
use serde_json::{Value, json};

use super::story::Story;
use crate::a2a::rpc::{Code, RpcError};
use crate::a2a::wire::{State, Version, or_default};
use crate::serve::door::Door;

const DAY_MS: i64 = 24 * 60 * 60 * 1_000;
const DEFAULT_PAGE: u32 = 50;
const MAX_PAGE: u32 = 100;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Query {
    #[serde(alias = "context_id", deserialize_with = "or_default")]
    context_id: String,
    #[serde(deserialize_with = "or_default")]
    status: State,
    #[serde(alias = "page_size")]
    page_size: Option<u32>,
    #[serde(alias = "page_token", deserialize_with = "or_default")]
    page_token: String,
    #[serde(alias = "history_length")]
    history_length: Option<usize>,
    #[serde(alias = "status_timestamp_after")]
    status_timestamp_after: Option<String>,
    #[serde(alias = "include_artifacts", deserialize_with = "or_default")]
    include_artifacts: bool,
}

pub fn find(door: &Door, id: &str) -> Result<Story, RpcError> {
    let row = door.sessions.store().a2a_task(&door.project, id)?.ok_or_else(|| {
        Code::TaskNotFound.because(format!("there is no task {id:.64}; it may have been evicted"))
    })?;
    Ok(Story::read(&door.sessions, row)?)
}

/// Returns once the work has stopped. Asking again is harmless.
pub async fn cancel(door: &Door, id: &str) -> Result<Story, RpcError> {
    let mut story = find(door, id)?;
    if !story.status.state.is_final() {
        door.cancel(&story.row.session, Some(story.row.id.clone())).await?;
        door.sessions.store().sync().await?;
        story = Story::read(&door.sessions, story.row)?;
    }
    if story.status.state != State::Canceled {
        let state = story.status.state.name(Version::V0_3);
        return Err(Code::NotCancelable.because(format!("that task is {state} already")));
    }
    Ok(story)
}

pub fn list(door: &Door, query: Query, version: Version) -> Result<Value, RpcError> {
    let invalid = |problem: &str| Code::InvalidParams.because(problem);
    let size = query.page_size.unwrap_or(DEFAULT_PAGE);
    if !(1..=MAX_PAGE).contains(&size) {
        return Err(invalid(&format!("pageSize must be from 1 to {MAX_PAGE}")));
    }
    let since =
        query.status_timestamp_after.map(|time| time.parse::<jiff::Timestamp>()).transpose();
    let since =
        since.map_err(|_| invalid("statusTimestampAfter must be like 2030-01-31T10:00:00Z"))?;
    let before = Some(&query.page_token).filter(|token| !token.is_empty()).map(|token| {
        let place = token.split_once(':').and_then(|(at, id)| Some((at.parse().ok()?, id)));
        place.ok_or_else(|| invalid("pageToken must be the nextPageToken of an earlier list"))
    });
    let state = (query.status != State::Unknown).then(|| query.status.name(Version::V0_3));
    let filter = TaskFilter {
        session: (!query.context_id.is_empty()).then(|| door.session_id(&query.context_id)),
        state: state.as_deref(),
        since: since.map_or(0, |time| time.as_millisecond()),
        before: before.transpose()?,
    };
    refresh(door, false)?;
    evict(door)?;
    let (mut rows, total) = door.sessions.store().a2a_tasks(&door.project, &filter, size + 1)?;
    let has_more = !rows.split_off(rows.len().min(size as usize)).is_empty();
    let last = rows.last().filter(|_| has_more);
    let next = last.map(|row| format!("{}:{}", row.updated_at, row.id)).unwrap_or_default();
    let mut tasks = Vec::new();
    for row in rows {
        let mut task = Story::read(&door.sessions, row)?.task(query.history_length.or(Some(0)));
        task.artifacts.retain(|_| query.include_artifacts);
        tasks.push(version.task(&task));
    }
    Ok(json!({"tasks": tasks, "nextPageToken": next, "pageSize": size, "totalSize": total}))
}

/// Forgets the finished tasks that are too many or too old. Their sessions stay.
pub fn evict(door: &Door) -> Result<(), RpcError> {
    let limits = door.settings()?.a2a;
    refresh(door, true)?;
    let oldest = now() - i64::from(limits.keep_days.get()) * DAY_MS;
    Ok(door.sessions.store().evict_a2a_tasks(&door.project, limits.keep_tasks.get(), oldest)?)
}

/// A task moves on with nobody watching, so its row can be behind the log.
fn refresh(door: &Door, only_idle: bool) -> Result<(), RpcError> {
    let store = door.sessions.store();
    for row in store.open_a2a_tasks(&door.project, only_idle)? {
        Story::read(&door.sessions, row)?.save(store)?;
    }
    Ok(())
}
