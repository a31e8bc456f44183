//! `McpService`.

use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use qcr_core::env::Env;
use qcr_core::paths::Places;
use qcr_core::settings::{self, Settings};
use qcr_core::text::one_line;
use qcr_core::tool::Context;
use qcr_extensions::mcp::{self, Condition};
use qcr_proto::v1::mcp_service_server::McpService;
use qcr_proto::v1::{self, McpServerState};
use tonic::{Code, Request, Response, Status};

use super::settings::caller;
use super::status::{Reply, from_person};
use crate::sessions::{Sessions, child_env};

pub struct Service(pub Arc<Sessions>);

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
        let v1::ListMcpServersRequest { directory, environment, name, start } =
            from_person(request)?;
        let cx = self.context(&directory, environment)?;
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
}

fn refusal(name: &str, error: &mcp::Error) -> Status {
    let is_unknown = matches!(error, mcp::Error::Unknown);
    let code = if is_unknown { Code::NotFound } else { Code::FailedPrecondition };
    Status::new(code, one_line(&error.explain(&one_line(name, 64)), 1_000))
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
