//! Opening a session for the editor, with what is looked up beside its turns.

use std::time::Duration;

use agent_client_protocol_schema::v1::{self as acp, RequestId};
use qcr_proto::v1::{Decision, SessionState, SetSessionMcpServersRequest};
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Task;
use crate::acp::daemon::{self, call};
use crate::acp::orders::{How, Opening};
use crate::acp::wire::{self, failure};
use crate::acp::{commands, pickers};

/// Opening waits this long for providers to list their models. A later list comes as an update.
const MODELS_PATIENCE: Duration = Duration::from_millis(300);

/// What is looked up beside the turn, since it may be slow.
pub(super) enum Found {
    Models(Vec<String>),
    Commands(Vec<acp::AvailableCommand>),
    ServerProblems(Vec<String>),
}

impl Task {
    pub(super) async fn open(
        &mut self,
        Opening { request, how, mcp_servers }: Opening,
    ) -> acp::Result<()> {
        self.daemon.wake().await?;
        let (is_new, replays) = (matches!(how, How::New(..)), matches!(how, How::Load));
        let session = match how {
            How::New(directory, options) => {
                self.daemon.create(&self.id, directory, options).await?
            }
            How::Load | How::Resume => self.daemon.attach(&self.id).await?,
        };
        if session.state() == SessionState::Damaged {
            return Err(failure(session.fault));
        }
        let (servers, refused): (Vec<_>, Vec<_>) =
            mcp_servers.into_iter().map(daemon::mcp_server).partition(Result::is_ok);
        self.servers = servers.into_iter().flatten().collect();
        if !is_new || !self.servers.is_empty() {
            self.give_servers().await?;
        }

        self.is_own |= is_new;
        self.withdraw_question(Decision::Superseded);
        self.follower =
            self.daemon.0.follow(&self.id, if replays { 0 } else { session.cursor }, true);
        let (daemon, directory) = (self.daemon.clone(), session.directory.clone());
        self.teller.begin(session);

        self.lookups = JoinSet::new();
        self.lookups
            .spawn(async move { pickers::models(&daemon, directory).await.map(Found::Models) });
        match timeout(MODELS_PATIENCE, self.lookups.join_next()).await {
            Ok(Some(Ok(Ok(Found::Models(models))))) => self.teller.models = models,
            Ok(Some(Ok(Err(error)))) => wire::log(error),
            _ => {}
        }
        self.commands.clear();
        self.look_up_commands();
        let (daemon, id) = (self.daemon.clone(), self.id.clone());
        self.lookups.spawn(async move {
            let refused = refused.into_iter().filter_map(Result::err).map(|error| error.message);
            Ok(Found::ServerProblems(refused.chain(daemon.start_servers(id).await?).collect()))
        });

        if replays {
            self.loading.push(request);
        } else {
            self.respond_opened(request, is_new);
        }
        Ok(())
    }

    pub(super) fn respond_opened(&mut self, request: RequestId, is_new: bool) {
        let modes = pickers::modes(&self.teller.session);
        let mut response = json!({"modes": modes, "configOptions": self.options()});
        if is_new {
            response["sessionId"] = self.id.clone().into();
        }
        self.teller.out.respond(request, Ok(response));
    }

    pub(super) async fn give_servers(&self) -> acp::Result<()> {
        let (session_id, servers) = (self.id.clone(), self.servers.clone());
        let request = SetSessionMcpServersRequest { session_id, servers };
        call!(self.daemon, mcp.set_session_mcp_servers, request).await.map(drop)
    }

    pub(super) fn learn(&mut self, found: Found) {
        match found {
            Found::Models(models) => self.teller.offer_models(models),
            Found::Commands(commands) if commands == self.commands => {}
            Found::Commands(commands) => {
                self.commands.clone_from(&commands);
                let update = acp::AvailableCommandsUpdate::new(commands);
                self.teller.update(acp::SessionUpdate::AvailableCommandsUpdate(update));
            }
            Found::ServerProblems(problems) => {
                problems.iter().for_each(|problem| self.teller.notice(problem));
                self.look_up_commands();
            }
        }
    }

    pub(super) fn look_up_commands(&mut self) {
        let (daemon, id) = (self.daemon.clone(), self.id.clone());
        self.lookups.spawn(async move { commands::list(&daemon, id).await.map(Found::Commands) });
    }

    pub(super) fn options(&self) -> Vec<acp::SessionConfigOption> {
        pickers::options(&self.teller.session, &self.teller.models)
    }
}
