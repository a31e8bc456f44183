//! The Agent Client Protocol, version 1, as a client of qcrd.
//!
//! This file routes the editor's messages. Each session that the editor has open is a task
//! (`session`), which takes its orders in turn and retells the session's log (`teller`).

mod calls;
mod commands;
mod daemon;
mod diffs;
mod markdown;
mod orders;
mod pickers;
mod prompt;
mod questions;
mod session;
mod teller;
mod turns;
mod wire;

use std::collections::HashMap;
use std::time::Duration;

use agent_client_protocol_schema::{ProtocolVersion, v1 as acp};
use qcr_client::{Client, new_id};
use qcr_proto::VERSION;
use qcr_proto::v1::SessionOptions;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use self::daemon::Daemon;
use self::orders::{How, Opening, Order, not_open};
use self::wire::{Editor, Incoming, Lines, invalid, params};
use crate::exit::Result;

const LOGIN: &str = "qcr-auth-login";
/// How long requests in hand may take once the editor has closed its end.
const PARTING: Duration = Duration::from_secs(5);
/// Requests that wait in one session, or tasks under way. More are refused.
const MAX_WAITING: usize = 1_000;

struct Bridge {
    daemon: Daemon,
    editor: Editor,
    /// For the sessions that the editor makes.
    options: SessionOptions,
    notices: bool,
    sessions: HashMap<String, mpsc::Sender<Order>>,
    tasks: JoinSet<()>,
}

/// Serves until the editor closes its end. Whatever runs then goes on in the daemon.
pub async fn serve(client: &Client, options: SessionOptions) -> Result {
    let (mut incoming, editor, mut written) = wire::open();
    let mut bridge = Bridge {
        daemon: Daemon(client.clone()),
        editor,
        options,
        notices: false,
        sessions: HashMap::new(),
        tasks: JoinSet::new(),
    };
    loop {
        tokio::select! {
            message = incoming.recv() => match message {
                Some(message) => bridge.take(message).await,
                None => break,
            },
            failed = &mut written => return Ok(failed.unwrap_or(Ok(()))?),
        }
    }
    let tasks = std::mem::take(&mut bridge.tasks);
    drop(bridge);
    let parting = async {
        tasks.join_all().await;
        written.await.unwrap_or(Ok(()))
    };
    // An editor that has stopped reading as well wants nothing more.
    Ok(tokio::time::timeout(PARTING, parting).await.unwrap_or(Ok(()))?)
}

impl Bridge {
    async fn take(&mut self, message: Incoming) {
        while self.tasks.try_join_next().is_some() {}
        self.sessions.retain(|_, orders| !orders.is_closed());
        let (id, error) = match message {
            Incoming::Request { id, .. } if self.tasks.len() >= MAX_WAITING => (id, busy()),
            Incoming::Request { id, method, params } => match self.request(&id, &method, params) {
                Ok(()) => return,
                Err(error) => (id, error),
            },
            Incoming::Malformed { id, error } => (id, error),
            // These two have no reply that could carry an error.
            Incoming::Notification { method, params } => {
                return self.notification(&method, params).unwrap_or_else(wire::log);
            }
            Incoming::Response { id, result } => {
                let session = questions::session_of(&id).to_owned();
                return self.order(&session, Order::Answer(id, result)).unwrap_or_else(wire::log);
            }
        };
        // In a task, so that a cancel is still read while the editor is not reading.
        if self.tasks.len() < MAX_WAITING {
            self.respond(&id, async { Err::<(), _>(error) });
        } else {
            self.editor.send(Lines::response(id, Err::<(), _>(error))).await;
        }
    }

    fn request(&mut self, id: &acp::RequestId, method: &str, given: Value) -> acp::Result<()> {
        let (daemon, request) = (self.daemon.clone(), id.clone());
        match method {
            "initialize" => {
                let asked: acp::InitializeRequest = params(given)?;
                let session = asked.client_capabilities.session;
                self.notices = session.is_some_and(|session| session.notices.is_some());
                self.respond(id, async { Ok(introduction()) });
            }
            "authenticate" => {
                if &*params::<acp::AuthenticateRequest>(given)?.method_id.0 != LOGIN {
                    return Err(invalid(format!("the only method is {LOGIN}")));
                }
                // Keys depend on the directory, so the next session/new is the real check.
                self.respond(id, async { Ok(json!({})) });
            }
            "session/new" => {
                let acp::NewSessionRequest { cwd, mcp_servers, .. } = params(given)?;
                let how = How::New(daemon::directory(cwd)?, self.options.clone());
                self.open(new_id(), Opening { request, how, mcp_servers })?;
            }
            "session/load" => {
                let acp::LoadSessionRequest { session_id, mcp_servers, .. } = params(given)?;
                self.open(
                    session_id.to_string(),
                    Opening { request, how: How::Load, mcp_servers },
                )?;
            }
            "session/resume" => {
                let acp::ResumeSessionRequest { session_id, mcp_servers, .. } = params(given)?;
                let opening = Opening { request, how: How::Resume, mcp_servers };
                self.open(session_id.to_string(), opening)?;
            }
            "session/list" => {
                let asked = params(given)?;
                self.respond(id, async move { daemon.list(asked).await });
            }
            "session/delete" => {
                let acp::DeleteSessionRequest { session_id, .. } = params(given)?;
                self.respond(id, async move { daemon.delete(&session_id.0).await });
            }
            "session/close" => {
                let acp::CloseSessionRequest { session_id, .. } = params(given)?;
                self.order(&session_id.0, Order::Close(request))?;
                self.sessions.remove(&*session_id.0);
            }
            "session/prompt" => {
                let acp::PromptRequest { session_id, prompt, .. } = params(given)?;
                self.order(&session_id.0, Order::Prompt(request, prompt))?;
            }
            "session/set_mode" => {
                let acp::SetSessionModeRequest { session_id, mode_id, .. } = params(given)?;
                self.order(&session_id.0, Order::SetMode(request, pickers::mode(&mode_id.0)?))?;
            }
            "session/set_config_option" => {
                let asked: acp::SetSessionConfigOptionRequest = params(given)?;
                self.order(&asked.session_id.0, Order::SetOption(request, pickers::pick(&asked)?))?;
            }
            _ => return Err(acp::Error::method_not_found()),
        }
        Ok(())
    }

    fn notification(&mut self, method: &str, given: Value) -> acp::Result<()> {
        match method {
            "session/cancel" => {
                let acp::CancelNotification { session_id, .. } = params(given)?;
                self.order(&session_id.0, Order::Cancel(None))
            }
            "$/cancel_request" => {
                let acp::CancelRequestNotification { request_id, .. } = params(given)?;
                let cancel = |id: &String| self.order(id, Order::Cancel(Some(request_id.clone())));
                self.sessions.keys().try_for_each(cancel)
            }
            // The protocol has unknown notifications ignored.
            _ => Ok(()),
        }
    }

    fn open(&mut self, id: String, opening: Opening) -> acp::Result<()> {
        if self.sessions.contains_key(&id) {
            return self.order(&id, Order::Open(opening));
        }
        let (orders, queue) = mpsc::channel(MAX_WAITING);
        self.sessions.insert(id.clone(), orders);
        let task = session::Task::new(self.daemon.clone(), id, self.notices);
        self.tasks.spawn(task.run(opening, queue, self.editor.clone()));
        Ok(())
    }

    fn order(&self, session: &str, order: Order) -> acp::Result<()> {
        let orders = self.sessions.get(session).ok_or_else(not_open)?;
        orders.try_send(order).map_err(|_| busy())
    }

    fn respond<T: Serialize>(
        &mut self,
        id: &acp::RequestId,
        work: impl Future<Output = acp::Result<T>> + Send + 'static,
    ) {
        let (id, editor) = (id.clone(), self.editor.clone());
        self.tasks.spawn(async move {
            let lines = Lines::response(id, work.await);
            editor.send(lines).await;
        });
    }
}

fn busy() -> acp::Error {
    wire::failure(format!("{MAX_WAITING} requests are waiting; read their responses first"))
}

fn introduction() -> acp::InitializeResponse {
    let sessions = acp::SessionCapabilities::new()
        .list(acp::SessionListCapabilities::new())
        .resume(acp::SessionResumeCapabilities::new())
        .close(acp::SessionCloseCapabilities::new())
        .delete(acp::SessionDeleteCapabilities::new());
    let capabilities = acp::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(acp::McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    let login = acp::AuthMethodAgent::new(LOGIN, "I have run `qcr auth login`")
        .description("Set up a provider with `qcr auth login` in a terminal, then go on.");
    acp::InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .agent_info(acp::Implementation::new("qcr", VERSION))
        .auth_methods(vec![acp::AuthMethod::Agent(login)])
}
