//! What the bridge asks of qcrd, with the protocol's errors.

use std::path::PathBuf;

use agent_client_protocol_schema::v1::{self as acp, ErrorCode};
use qcr_client::{Client, Shell};
use qcr_proto::v1::session_mcp_server::Transport;
use qcr_proto::v1::{
    CreateSessionRequest, DeleteSessionRequest, GetSessionRequest, ListMcpServersRequest,
    ListSessionsRequest, McpEndpoint, McpProgram, PreviewSessionRequest, Session, SessionMcpServer,
    SessionOptions, UpdateSessionRequest,
};
use tonic::Code;

use super::wire::{error, invalid};
use crate::output::timestamp;

/// `call!(daemon, sessions.cancel, request).await`
macro_rules! call {
    ($daemon:expr, $service:ident.$method:ident, $request:expr) => {
        async {
            let sent =
                $daemon.0.call($request, |rpc, q| async move { rpc.$service().$method(q).await });
            sent.await.map_err($crate::acp::daemon::refusal)
        }
    };
}
pub(super) use call;

#[derive(Clone)]
pub struct Daemon(pub Client);

impl Daemon {
    /// Someone who asks for work wants a stopped daemon back.
    pub async fn wake(&self) -> acp::Result<()> {
        self.0.wake().await.map_err(refusal)
    }

    pub async fn create(
        &self,
        id: &str,
        directory: String,
        options: SessionOptions,
    ) -> acp::Result<Session> {
        let (environment, options) = (Some(Shell::environment()), Some(options));
        let request = CreateSessionRequest {
            session_id: id.into(),
            directory,
            environment,
            options,
            ..Default::default()
        };
        let failure = match call!(self, sessions.create_session, request.clone()).await {
            Ok(made) => return Ok(made.session.unwrap_or_default()),
            Err(failure) => failure,
        };
        let CreateSessionRequest { directory, environment, options, .. } = request;
        let request = PreviewSessionRequest { directory, environment, options };
        match call!(self, sessions.preview_session, request).await {
            Ok(preview) if preview.needs_provider => {
                Err(error(ErrorCode::AuthRequired, preview.problem))
            }
            _ => Err(failure),
        }
    }

    /// Opens a session that someone else made. Of its environment, only `SSH_AUTH_SOCK` changes.
    pub async fn attach(&self, id: &str) -> acp::Result<Session> {
        let found = call!(self, sessions.get_session, GetSessionRequest { query: id.into() }).await;
        // The daemon also finds titles and the starts of ids.
        let session = found?.session.filter(|session| session.id == id).ok_or_else(|| {
            error(ErrorCode::ResourceNotFound, "no session has that id; see `qcr session list`")
        })?;
        if let Ok(socket) = std::env::var("SSH_AUTH_SOCK") {
            let request = UpdateSessionRequest {
                session_id: id.into(),
                ssh_auth_sock: Some(socket),
                ..Default::default()
            };
            call!(self, sessions.update_session, request).await?;
        }
        Ok(session)
    }

    pub async fn configure(&self, id: &str, options: SessionOptions) -> acp::Result<Session> {
        let options = Some(options);
        let request = UpdateSessionRequest { session_id: id.into(), options, ..Default::default() };
        Ok(call!(self, sessions.update_session, request).await?.session.unwrap_or_default())
    }

    /// Starts a session's MCP servers, and tells what is wrong with those that fail.
    pub async fn start_servers(&self, id: String) -> acp::Result<Vec<String>> {
        use qcr_proto::v1::McpServerState::{Failed, NeedsLogin};

        let request = ListMcpServersRequest { session_id: id, start: true, ..Default::default() };
        let servers = call!(self, mcp.list_mcp_servers, request).await?.servers.into_iter();
        let failed = servers.filter(|server| matches!(server.state(), Failed | NeedsLogin));
        Ok(failed.map(|server| server.problem).collect())
    }

    pub async fn list(
        &self,
        asked: acp::ListSessionsRequest,
    ) -> acp::Result<acp::ListSessionsResponse> {
        let request = ListSessionsRequest {
            directory: asked.cwd.map(directory).transpose()?.unwrap_or_default(),
            page_token: asked.cursor.unwrap_or_default(),
            only_started_by_person: true,
            ..Default::default()
        };
        self.wake().await?;
        let page = call!(self, sessions.list_sessions, request).await?;
        let sessions = page.sessions.into_iter().map(|session| {
            acp::SessionInfo::new(session.id, session.directory)
                .title(Some(session.title).filter(|title| !title.is_empty()))
                .updated_at(timestamp(session.updated_at))
        });
        let next = Some(page.next_page_token).filter(|token| !token.is_empty());
        Ok(acp::ListSessionsResponse::new(sessions.collect()).next_cursor(next))
    }

    pub async fn delete(&self, id: &str) -> acp::Result<acp::DeleteSessionResponse> {
        self.wake().await?;
        let request = DeleteSessionRequest { session_id: id.into() };
        match call!(self, sessions.delete_session, request).await {
            Err(error) if error.code != ErrorCode::ResourceNotFound => Err(error),
            _ => Ok(acp::DeleteSessionResponse::new()),
        }
    }
}

pub fn refusal(failure: qcr_client::Error) -> acp::Error {
    let code = match failure.code() {
        Some(Code::NotFound) => ErrorCode::ResourceNotFound,
        Some(Code::InvalidArgument) => ErrorCode::InvalidParams,
        _ => ErrorCode::InternalError,
    };
    error(code, failure)
}

pub fn directory(cwd: PathBuf) -> acp::Result<String> {
    let absolute = cwd.to_str().filter(|_| cwd.is_absolute());
    absolute.map(String::from).ok_or_else(|| invalid("cwd must be an absolute path"))
}

pub fn mcp_server(server: acp::McpServer) -> acp::Result<SessionMcpServer> {
    let (name, transport) = match server {
        acp::McpServer::Stdio(acp::McpServerStdio { name, command, args, env, .. }) => {
            let env = env.into_iter().map(|variable| (variable.name, variable.value)).collect();
            let command = command.to_string_lossy().into();
            (name, Transport::Program(McpProgram { command, args, env }))
        }
        acp::McpServer::Http(acp::McpServerHttp { name, url, headers, .. }) => {
            let headers = headers.into_iter().map(|header| (header.name, header.value)).collect();
            (name, Transport::Endpoint(McpEndpoint { url, headers }))
        }
        _ => return Err(invalid("an MCP server is left out: qcr takes stdio and http, not SSE")),
    };
    Ok(SessionMcpServer { name, transport: Some(transport) })
}
