//! AG-UI 1.0, for web pages. A thread is a session, and a run is a stretch of its log.
//!
//! `input` reads a request, `run` acts on it and follows the session, `transcript` folds the log
//! into messages, and `translate` turns what is new into events.

mod input;
mod interrupt;
mod run;
mod threads;
mod transcript;
mod translate;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::{Stream, StreamExt};
use serde_json::{Value, json};

use self::input::RunInput;
use super::closing;
use super::door::Door;
use super::refusal::Refusal;
use super::routes::Routes;
use crate::intake::BadPrompt;
use crate::sessions::SessionError;

pub fn routes() -> Routes {
    let private = Router::new()
        .route("/ag-ui/run", post(start))
        .route("/ag-ui/run/", post(start))
        .route("/ag-ui/threads", get(threads::list))
        .route("/ag-ui/threads/{thread}/cancel", post(threads::cancel))
        .route("/ag-ui/watch", get(threads::watch));
    Routes { private, ..Routes::default() }
}

/// Why a run fails, which the client hears as `RUN_ERROR`.
struct Failure {
    code: &'static str,
    message: String,
}

impl Failure {
    fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    fn event(&self) -> Value {
        json!({ "type": "RUN_ERROR", "code": self.code, "message": self.message })
    }
}

impl From<SessionError> for Failure {
    fn from(error: SessionError) -> Self {
        if closing::is_cause_of(&error) {
            return Self::new("closing", error.to_string());
        }
        let Refusal { status, message } = error.into();
        Self::new(if status == StatusCode::NOT_FOUND { "not_found" } else { "session" }, message)
    }
}

impl From<BadPrompt> for Failure {
    fn from(error: BadPrompt) -> Self {
        Self::new("bad_message", error.to_string())
    }
}

async fn start(State(door): State<Arc<Door>>, request: Request) -> Response {
    match door.body(request).await.and_then(|body| RunInput::parse(&body)) {
        Ok(input) => sse(run::events(door, input)),
        Err(Refusal { status, message }) => {
            (status, Json(Failure::new("bad_request", message).event())).into_response()
        }
    }
}

fn sse(events: impl Stream<Item = Value> + Send + 'static) -> Response {
    let events = events.map(|event| Event::default().json_data(event));
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}
