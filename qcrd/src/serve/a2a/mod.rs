//! The A2A door. A context is a session and a task is a turn, so the log is all the state there is.

mod card;
mod send;
mod story;
mod tasks;
mod watch;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Uri};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use qcr_core::agent::CommandError;
use qcr_core::id::random_hex;
use qcr_core::text::one_line;
use qcr_store::StoreError;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::story::Story;
use self::watch::{Watch, Watcher};
use super::closing;
use super::door::Door;
use super::routes::Routes;
use crate::a2a::rpc::{Code, Method, RpcError, response};
use crate::a2a::wire::{
    CARD_PATH, Message, OLD_CARD_PATH, Update, VERSION_HEADER, Version, or_default,
};
use crate::intake::BadPrompt;
use crate::sessions::SessionError;

const ENDPOINT: &str = "/a2a";

pub fn routes() -> Routes {
    let by_header = get(|headers: HeaderMap, uri: Uri| async move {
        card::respond(&headers, named_version(&headers, &uri).as_deref().and_then(Version::parse))
    });
    // For a 1.0 client that is given only a base URL, and names no version when it asks for a card.
    let only_1_0 =
        get(|headers: HeaderMap| async move { card::respond(&headers, Some(Version::V1)) });
    Routes {
        public: Router::new()
            .route(CARD_PATH, by_header.clone())
            .route(OLD_CARD_PATH, by_header)
            .route(&format!("{ENDPOINT}{CARD_PATH}"), only_1_0),
        private: Router::new()
            .route(ENDPOINT, post(call))
            .route(&format!("{ENDPOINT}/"), post(call)),
    }
}

#[derive(Deserialize)]
struct SendParams {
    message: Message,
    #[serde(default, deserialize_with = "or_default")]
    configuration: Configuration,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Configuration {
    #[serde(alias = "return_immediately")]
    return_immediately: Option<bool>,
    blocking: Option<bool>,
    #[serde(alias = "history_length")]
    history_length: Option<usize>,
    #[serde(alias = "pushNotificationConfig")]
    task_push_notification_config: Option<Value>,
}

#[derive(Deserialize)]
struct TaskParams {
    id: String,
    #[serde(rename = "historyLength", alias = "history_length")]
    history_length: Option<usize>,
}

enum Outcome {
    One(Value),
    /// The task, with this much history, and then its updates.
    Stream(Box<Watch>, Option<usize>, Version),
}

async fn call(State(door): State<Arc<Door>>, request: Request) -> Response {
    let refuse = |error| Json(response(&Value::Null, Err(error)));
    let version = named_version(request.headers(), request.uri());
    let kind = request.headers().get(CONTENT_TYPE);
    let is_json = kind.is_none_or(|kind| kind.to_str().is_ok_and(|kind| kind.contains("json")));
    let body = match door.body(request).await {
        Ok(body) => body,
        Err(refusal) => {
            let error = Code::InvalidRequest.because(refusal.message);
            return (refusal.status, refuse(error)).into_response();
        }
    };
    let request = match serde_json::from_slice::<Value>(&body) {
        _ if !is_json => Err(Code::ContentType.because("send Content-Type: application/json")),
        parsed => {
            parsed.map_err(|error| Code::Parse.because(format!("the body is not JSON: {error}")))
        }
    };
    let request = match request {
        Ok(request) => request,
        Err(error) => return refuse(error).into_response(),
    };
    let id = Some(&request["id"]).filter(|id| id.is_string() || id.is_number());
    let id = id.cloned().unwrap_or_default();
    match dispatch(door, request, &id, version).await {
        Ok(Outcome::Stream(watch, history, version)) => events(*watch, history, version, id),
        Ok(Outcome::One(result)) => Json(response(&id, Ok(result))).into_response(),
        Err(error) => Json(response(&id, Err(error))).into_response(),
    }
}

async fn dispatch(
    door: Arc<Door>,
    mut request: Value,
    id: &Value,
    named_version: Option<String>,
) -> Result<Outcome, RpcError> {
    let name = request["method"].as_str().filter(|_| request["jsonrpc"] == "2.0" && !id.is_null());
    let name = name.ok_or_else(|| {
        Code::InvalidRequest.because(r#"send one object with "jsonrpc": "2.0", an id and a method"#)
    })?;
    if let Some(named) = named_version.filter(|named| Version::parse(named).is_none()) {
        return Err(Code::Version.because(format!("A2A {named:.20} is not served; use 1.0 or 0.3")));
    }
    let (method, version) = Method::parse(name).ok_or_else(|| {
        Code::MethodNotFound.because(format!("there is no method {name:.64}; try SendMessage"))
    })?;
    let params = Some(request["params"].take()).filter(|params| !params.is_null());
    let params = params.unwrap_or(json!({}));
    let no_push = || Code::NoPush.because("there are no push notifications; subscribe instead");
    match method {
        Method::Send | Method::Stream => {
            let SendParams { mut message, configuration } = parse(params)?;
            if configuration.task_push_notification_config.is_some() {
                return Err(no_push());
            }
            if version == Version::V0_3 && message.message_id.is_empty() {
                message.message_id = random_hex(16);
            }
            // A caller that hangs up must not leave its message half taken.
            let taken = tokio::spawn({
                let door = door.clone();
                async move { send::send(&door, message).await }
            });
            let story = taken.await.map_err(|error| Code::Internal.because(error))??;
            sent(&door, story, method, configuration, version).await
        }
        Method::Get => {
            let TaskParams { id, history_length } = parse(params)?;
            let story = aside(move || tasks::find(&door, &id)).await?;
            Ok(Outcome::One(version.task(&story.task(history_length))))
        }
        Method::List => {
            let query = parse(params)?;
            aside(move || tasks::list(&door, query, version)).await.map(Outcome::One)
        }
        Method::Cancel => {
            let story = tasks::cancel(&door, &parse::<TaskParams>(params)?.id).await?;
            Ok(Outcome::One(version.task(&story.task(None))))
        }
        Method::Subscribe => {
            let story = tasks::find(&door, &parse::<TaskParams>(params)?.id)?;
            if story.status.state.is_final() {
                return Err(Code::Unsupported.because("that task has ended; get it instead"));
            }
            let watch = Watch::new(&door, story, Watcher::Subscriber)?;
            Ok(Outcome::Stream(Box::new(watch), None, version))
        }
        Method::Push => Err(no_push()),
        Method::ExtendedCard => Err(Code::Unsupported.because("the public card is the only one")),
    }
}

/// The response to a message that has been taken.
async fn sent(
    door: &Door,
    story: Story,
    method: Method,
    Configuration { return_immediately, blocking, history_length, .. }: Configuration,
    version: Version,
) -> Result<Outcome, RpcError> {
    if method == Method::Stream {
        let watch = Watch::new(door, story, Watcher::Sender)?;
        return Ok(Outcome::Stream(Box::new(watch), history_length, version));
    }
    let story = if return_immediately == Some(true) || blocking == Some(false) {
        Story::read(&door.sessions, story.row)?
    } else {
        let mut watch = Watch::new(door, story, Watcher::Waiter)?;
        while !watch.is_over {
            watch.next().await?;
        }
        watch.story
    };
    Ok(Outcome::One(version.update(&Update::Task(story.task(history_length)))))
}

fn events(watch: Watch, history: Option<usize>, version: Version, id: Value) -> Response {
    let first = Ok(Update::Task(watch.story.task(history)));
    let later = stream::unfold(Some(watch), |watch| async {
        let mut watch = watch.filter(|watch| !watch.is_over)?;
        Some(match watch.next().await {
            Ok(updates) => (updates.into_iter().map(Ok).collect(), Some(watch)),
            Err(error) => (vec![Err(RpcError::from(error))], None),
        })
    });
    let events = stream::iter([first]).chain(later.flat_map(stream::iter)).map(move |update| {
        let response = response(&id, update.map(|update| version.update(&update)));
        Ok::<_, Infallible>(Event::default().data(response.to_string()))
    });
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}

fn named_version(headers: &HeaderMap, uri: &Uri) -> Option<String> {
    let header = headers.get(VERSION_HEADER);
    let header = header.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let query = || Query::<HashMap<String, String>>::try_from_uri(uri).ok()?.remove(VERSION_HEADER);
    header.or_else(query).filter(|version| !version.trim().is_empty())
}

fn parse<T: DeserializeOwned>(params: Value) -> Result<T, RpcError> {
    let invalid = |error| Code::InvalidParams.because(one_line(&format!("params: {error}"), 300));
    serde_json::from_value(params).map_err(invalid)
}

/// Long logs are read off the async threads.
async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, RpcError> + Send + 'static,
) -> Result<T, RpcError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Code::Internal.because(error))?
}

impl From<SessionError> for RpcError {
    fn from(error: SessionError) -> Self {
        let code = match &error {
            // Callers try again after this one.
            _ if closing::is_cause_of(&error) => Code::Internal,
            SessionError::NotFound(_) => Code::InvalidParams,
            SessionError::Deleted => Code::TaskNotFound,
            SessionError::Part(_) | SessionError::Command(CommandError::NotOpen) => {
                Code::Unsupported
            }
            _ => Code::Internal,
        };
        code.because(error)
    }
}

impl From<BadPrompt> for RpcError {
    fn from(error: BadPrompt) -> Self {
        Code::InvalidParams.because(error)
    }
}

impl From<StoreError> for RpcError {
    fn from(error: StoreError) -> Self {
        Code::Internal.because(error)
    }
}
