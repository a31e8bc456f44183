//! `McpService`.

use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use qcr_core::agent::{Command, EnvChange};
use qcr_core::env::Env;
use qcr_core::id::SessionId;
use qcr_core::paths::Places;
use qcr_core::settings::{self, Settings};
use qcr_core::text::one_line;
use qcr_core::tool::Context;
use qcr_extensions::mcp::{self, Condition};
use qcr_proto::v1::mcp_service_server::McpService;
use qcr_proto::v1::session_mcp_server::Transport;
use qcr_proto::v1::{self, McpServerState};
use serde_json::{Map, json};
use tonic::{Code, Request, Response, Status};

use super::settings::caller;
use super::status::{Reply, from_person, status, with_code};
use crate::sessions::{Sessions, child_env};

const MAX_SESSION_SERVERS_BYTES: usize = 1 << 20;

pub struct Service(pub Arc<Sessions>);

/// What a call in this session would be given.
pub(super) fn session_context(sessions: &Sessions, id: SessionId) -> Result<Context, Status> {
    let summary = sessions.row(&id)?.summary;
    let env = sessions.environments().get(&id).map_err(status)?.variables;
    let places = sessions.workshop().places(&id, &summary.directory, &summary.project, &env);
    let loaded = settings::load(&places, &env).map_err(super::settings::refusal)?;
    Ok(Context { session: id, ..context(places, &env, loaded.settings) })
}

/// What a call in a new session at `places` would be given.
pub(super) fn context(places: Places, env: &Env, settings: Settings) -> Context {
    let env = Arc::new(child_env(&places, env, &settings));
    let cx = Context::new(Arc::new(places), env, settings.approval_mode);
    Context { settings: Arc::new(settings), ..cx }
}

impl Service {
    fn context(&self, directory: &str, env: Option<v1::Environment>) -> Result<Context, Status> {
        let (places, env) = caller(&self.0, directory, env)?;
        let loaded = settings::load(&places, &env).map_err(super::settings::refusal)?;
        Ok(context(places, &env, loaded.settings))
    }
}

// Each may start a program with the caller's variables, or show what a server wrote.
#[tonic::async_trait]
impl McpService for Service {
    async fn list_mcp_servers(
        &self,
        request: Request<v1::ListMcpServersRequest>,
    ) -> Reply<v1::ListMcpServersResponse> {
        let v1::ListMcpServersRequest { directory, environment, name, start, session_id } =
            from_person(request)?;
        let cx = match session_id.is_empty() {
            true => self.context(&directory, environment)?,
            false => session_context(&self.0, session_id.into())?,
        };
        let only = Some(name.as_str()).filter(|name| !name.is_empty());
        let servers = self.0.workshop().mcp.status(only, start, &cx).await;
        if only.is_some() && servers.is_empty() {
            return Err(refusal(&name, &mcp::Error::Unknown));
        }
        Ok(Response::new(v1::ListMcpServersResponse {
            servers: servers.into_iter().map(encode).collect(),
            warnings: Vec::from_iter(cx.settings.mcp_file.problem.clone()),
        }))
    }

    type LoginMcpServerStream = BoxStream<'static, Result<v1::LoginMcpServerResponse, Status>>;

    async fn login_mcp_server(
        &self,
        request: Request<v1::LoginMcpServerRequest>,
    ) -> Reply<Self::LoginMcpServerStream> {
        let v1::LoginMcpServerRequest { directory, environment, name } = from_person(request)?;
        let cx = self.context(&directory, environment)?;
        let begun = self.0.workshop().mcp.sign_in(&name, &cx).await;
        let sign_in = begun.map_err(|error| refusal(&name, &error))?;
        let page = v1::LoginMcpServerResponse { authorization_url: sign_in.url().into() };
        let failure = async move { sign_in.finish().await.err().map(|e| Err(refusal(&name, &e))) };
        let rest = stream::once(failure).filter_map(std::future::ready);
        Ok(Response::new(stream::iter([Ok(page)]).chain(rest).boxed()))
    }

    async fn logout_mcp_server(
        &self,
        request: Request<v1::LogoutMcpServerRequest>,
    ) -> Reply<v1::LogoutMcpServerResponse> {
        let v1::LogoutMcpServerRequest { directory, environment, name } = from_person(request)?;
        let cx = self.context(&directory, environment)?;
        let removed = self.0.workshop().mcp.sign_out(&name, &cx);
        let was_signed_in = removed.map_err(|error| refusal(&name, &error))?;
        Ok(Response::new(v1::LogoutMcpServerResponse { was_signed_in }))
    }

    async fn set_session_mcp_servers(
        &self,
        request: Request<v1::SetSessionMcpServersRequest>,
    ) -> Reply<v1::SetSessionMcpServersResponse> {
        let v1::SetSessionMcpServersRequest { session_id, servers } = from_person(request)?;
        let (id, env) = (session_id.into(), Some(EnvChange::McpServers(entries(servers)?)));
        let options = Default::default();
        self.0.send(&id, |respond| Command::Configure { options, env, respond }).await?;
        // Servers that were taken away stop now. With broken settings they stop once idle.
        if let Ok(cx) = session_context(&self.0, id) {
            self.0.workshop().mcp.status(None, false, &cx).await;
        }
        Ok(Response::new(v1::SetSessionMcpServersResponse {}))
    }
}

/// The servers as the settings would hold them, or nothing.
fn entries(servers: Vec<v1::SessionMcpServer>) -> Result<String, Status> {
    let mut entries = Map::new();
    for v1::SessionMcpServer { name, transport } in servers {
        let entry = match transport.filter(|_| !name.trim().is_empty()) {
            Some(Transport::Program(v1::McpProgram { command, args, env })) => {
                json!({"command": command, "args": args, "env": env, "perSession": true})
            }
            Some(Transport::Endpoint(v1::McpEndpoint { url, headers })) => {
                json!({"url": url, "headers": headers})
            }
            None => {
                return Err(Status::invalid_argument(
                    "give each MCP server a name and a transport",
                ));
            }
        };
        entries.insert(name, entry);
    }
    // Maps arrive in any order, and the same servers must make the same text.
    entries.values_mut().for_each(serde_json::Value::sort_all_objects);
    match if entries.is_empty() { String::new() } else { json!(entries).to_string() } {
        text if text.len() <= MAX_SESSION_SERVERS_BYTES => Ok(text),
        _ => Err(Status::invalid_argument("the MCP servers are over 1 MiB; give fewer")),
    }
}

fn refusal(name: &str, error: &mcp::Error) -> Status {
    let is_unknown = matches!(error, mcp::Error::Unknown);
    let code = if is_unknown { Code::NotFound } else { Code::FailedPrecondition };
    with_code(code, &error.explain(&one_line(name, 64)))
}

fn encode(status: mcp::Status) -> v1::McpServer {
    let state = match status.condition {
        Condition::Stopped => McpServerState::Stopped,
        Condition::Starting => McpServerState::Starting,
        Condition::Ready => McpServerState::Ready,
        Condition::Failed => McpServerState::Failed,
        Condition::NeedsLogin => McpServerState::NeedsLogin,
        Condition::Disabled => McpServerState::Disabled,
    };
    v1::McpServer {
        name: status.name,
        state: state.into(),
        source: status.origin,
        target: status.target,
        problem: status.problem.unwrap_or_default(),
        protocol_version: status.revision,
        tools: status.tools,
        prompts: status.prompts,
        log: status.log,
    }
}
