//! JSON-RPC on standard input and output, one message a line.

use std::fmt;
use std::io::{self, BufRead, Read, Write};
use std::thread;

use agent_client_protocol_schema::v1::{self as acp, ErrorCode, RequestId};
use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::output::{brief, note};

/// Room for the largest prompt with several images.
const MAX_LINE_MIB: usize = 32;
/// Batches that wait for the editor to read. Past that, news stays in the daemon's log.
const BACKLOG: usize = 16;

pub enum Incoming {
    Request {
        id: RequestId,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// `result` is null if the editor answered with an error.
    Response {
        id: RequestId,
        result: Value,
    },
    Malformed {
        id: RequestId,
        error: acp::Error,
    },
}

/// The way out. Cheap to clone.
#[derive(Clone)]
pub struct Editor(mpsc::Sender<Lines>);

impl Editor {
    pub async fn send(&self, mut lines: Lines) {
        self.drain(&mut lines).await;
    }

    /// Waits for room, then takes `lines`. It may be dropped in a `select!`.
    pub async fn drain(&self, lines: &mut Lines) {
        let room = self.0.reserve().await;
        let lines = std::mem::take(lines);
        // Otherwise the output has failed, which ends the program.
        if let Ok(room) = room {
            room.send(lines);
        }
    }
}

/// Messages that go out together, in order.
#[derive(Default)]
pub struct Lines(Vec<u8>);

impl Lines {
    pub fn response(id: RequestId, result: acp::Result<impl Serialize>) -> Self {
        let mut lines = Self::default();
        lines.respond(id, result);
        lines
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn respond(&mut self, id: RequestId, result: acp::Result<impl Serialize>) {
        self.add(acp::Response::new(id, result));
    }

    pub fn request(&mut self, id: RequestId, method: &str, params: impl Serialize) {
        self.add(acp::Request { id, method: method.into(), params: Some(params) });
    }

    pub fn notify(&mut self, method: &str, params: impl Serialize) {
        self.add(acp::Notification { method: method.into(), params: Some(params) });
    }

    fn add(&mut self, message: impl Serialize) {
        let start = self.0.len();
        match serde_json::to_writer(&mut self.0, &acp::JsonRpcMessage::wrap(message)) {
            Ok(()) => self.0.push(b'\n'),
            Err(error) => {
                self.0.truncate(start);
                log(failure(error));
            }
        }
    }
}

/// The last value tells how the output ended, once it fails or every [`Editor`] is gone.
pub fn open() -> (mpsc::Receiver<Incoming>, Editor, oneshot::Receiver<io::Result<()>>) {
    let (messages, incoming) = mpsc::channel(1);
    thread::spawn(move || {
        let deliver = |message| messages.blocking_send(message).is_ok();
        read(io::stdin().lock(), deliver).unwrap_or_else(|error| log(failure(error)));
    });
    let (editor, mut batches) = mpsc::channel::<Lines>(BACKLOG);
    let (ended, written) = oneshot::channel();
    thread::spawn(move || {
        let mut batches = std::iter::from_fn(|| batches.blocking_recv());
        ended.send(batches.try_for_each(|lines| io::stdout().write_all(&lines.0))).ok();
    });
    (incoming, Editor(editor), written)
}

fn read(mut input: impl BufRead, deliver: impl Fn(Incoming) -> bool) -> io::Result<()> {
    let limit = MAX_LINE_MIB << 20;
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(limit as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        let is_cut = line.len() > limit && !line.ends_with(b"\n");
        let message = if is_cut {
            let problem =
                format!("the message is over {MAX_LINE_MIB} MiB; name large files instead");
            malformed(leading_id(&line), ErrorCode::InvalidRequest, problem)
        } else if line.trim_ascii().is_empty() {
            continue;
        } else {
            parse(&line)
        };
        if !deliver(message) {
            return Ok(());
        }
        if is_cut {
            input.skip_until(b'\n')?;
        }
    }
}

fn parse(line: &[u8]) -> Incoming {
    let wrong = |id, problem| malformed(id, ErrorCode::InvalidRequest, problem);
    let mut message = match serde_json::from_slice(line) {
        Ok(Value::Object(message)) => message,
        Ok(_) => return wrong(RequestId::Null, "send one JSON object on each line"),
        Err(error) => {
            return malformed(RequestId::Null, ErrorCode::ParseError, format!("not JSON: {error}"));
        }
    };
    let Ok(id) = message.remove("id").map(serde_json::from_value).transpose() else {
        return wrong(RequestId::Null, "an id is a string or a whole number");
    };
    let params = message.remove("params").filter(|params| !params.is_null()).unwrap_or(json!({}));
    let is_current = message.get("jsonrpc").is_some_and(|version| version == "2.0");
    let is_response = message.contains_key("result") || message.contains_key("error");
    match (id, message.remove("method")) {
        (Some(id), None) if is_response => {
            Incoming::Response { id, result: message.remove("result").unwrap_or_default() }
        }
        (Some(id), Some(Value::String(method))) if is_current => {
            Incoming::Request { id, method, params }
        }
        (None, Some(Value::String(method))) if is_current => {
            Incoming::Notification { method, params }
        }
        (id, _) => {
            wrong(id.unwrap_or(RequestId::Null), "give \"jsonrpc\": \"2.0\" and a \"method\"")
        }
    }
}

/// The id of a message whose end is missing, so that the editor does not wait for ever.
fn leading_id(start: &[u8]) -> RequestId {
    struct Finder<'a>(&'a mut RequestId);

    impl<'de> Visitor<'de> for Finder<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
            while map.next_key::<String>()?.is_some_and(|key| key != "id") {
                map.next_value::<IgnoredAny>()?;
            }
            map.next_value().map(|id| *self.0 = id)
        }
    }

    let mut id = RequestId::Null;
    // It always fails, since the object is not read to its end.
    serde_json::Deserializer::from_slice(start).deserialize_map(Finder(&mut id)).ok();
    id
}

fn malformed(id: RequestId, code: ErrorCode, problem: impl ToString) -> Incoming {
    Incoming::Malformed { id, error: error(code, problem) }
}

pub fn params<T: DeserializeOwned>(given: Value) -> acp::Result<T> {
    serde_json::from_value(given).map_err(|error| invalid(brief(&error.to_string(), 300)))
}

/// Editors show the message and seldom the data, so the cause goes in the message.
pub fn error(code: ErrorCode, problem: impl ToString) -> acp::Error {
    acp::Error::new(code.into(), problem.to_string())
}

pub fn invalid(problem: impl ToString) -> acp::Error {
    error(ErrorCode::InvalidParams, problem)
}

pub fn failure(problem: impl ToString) -> acp::Error {
    error(ErrorCode::InternalError, problem)
}

/// For an error that no response can carry. Editors keep standard error as the agent's log.
pub fn log(error: acp::Error) {
    note(&format!("qcr: {}", brief(&error.message, 1_000)));
}
