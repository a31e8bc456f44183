//! How each server is doing, for people.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use qcr_core::tool::Context;

use super::catalogue::Prompt;
use super::definition::{self, Definition};
use super::launch::Launch;
use super::server::{Server, State};
use super::{Error, Mcp, names};

/// How long a list waits for servers that are starting.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Condition {
    #[default]
    Stopped,
    Starting,
    Ready,
    Failed,
    NeedsLogin,
    Disabled,
}

#[derive(Debug, Default)]
pub struct Status {
    pub name: String,
    pub origin: String,
    pub target: String,
    pub condition: Condition,
    pub problem: Option<String>,
    pub revision: String,
    pub tools: Vec<String>,
    pub prompts: Vec<String>,
    pub log: Vec<String>,
}

impl Mcp {
    /// Of every server, or the one named. With `start`, they are started and waited for.
    pub async fn status(&self, only: Option<&str>, start: bool, cx: &Context) -> Vec<Status> {
        let (mut definitions, only) = (self.definitions(cx), only.map(names::server));
        definitions.retain(|definition| only.as_ref().is_none_or(|name| *name == definition.name));
        join_all(definitions.iter().map(|definition| self.status_of(definition, start, cx))).await
    }

    /// What is known to be wrong, one line each. It starts no server.
    pub async fn faults(&self, cx: &Context) -> Vec<String> {
        let mut faults = Vec::from_iter(cx.settings.mcp_file.problem.clone());
        for definition in self.definitions(cx) {
            let status = self.status_of(&definition, false, cx).await;
            let missing = || {
                Some(
                    Launch::new(&definition, cx)
                        .ok()?
                        .missing_program(&cx.env)?
                        .explain(&status.name),
                )
            };
            if !matches!(definition.settings(), Err(Error::Disabled)) {
                faults.extend(missing().or(status.problem));
            }
        }
        faults
    }

    async fn status_of(&self, definition: &Definition, start: bool, cx: &Context) -> Status {
        let Definition { name, origin, .. } = definition.clone();
        let mut status = Status { name, origin, target: definition.target(), ..Status::default() };
        if let Err(error) = self.observe(definition, start, cx, &mut status).await {
            status.problem = Some(error.explain(&status.name));
            status.condition = match error {
                Error::Disabled | Error::Untrusted => Condition::Disabled,
                Error::Unauthorized(_) => Condition::NeedsLogin,
                _ => Condition::Failed,
            };
        }
        status
    }

    async fn observe(
        &self,
        definition: &Definition,
        start: bool,
        cx: &Context,
        status: &mut Status,
    ) -> Result<(), Error> {
        let server = match self.running(&Launch::new(definition, cx)?) {
            // Whoever asks may have just mended it, and should not sit out its pause.
            Some(server)
                if start
                    && matches!(
                        server.state(),
                        State::Failed(Error::Start(_) | Error::Entry { .. })
                    ) =>
            {
                self.forget(&server);
                self.server(definition, cx)?
            }
            Some(server) => server,
            None if start => self.server(definition, cx)?,
            None => return Ok(()),
        };
        if start {
            // Its state tells how the wait ended.
            tokio::time::timeout_at(server.created + PATIENCE, server.ready()).await.ok();
        }
        status.log = server.dialer.log.lines();
        status.condition = match server.state() {
            State::Starting => Condition::Starting,
            State::Stopped => Condition::Stopped,
            State::Failed(error) => return Err(error),
            State::Ready(ready) => {
                let (offered, info) = (&ready.catalogue, ready.connection.info());
                status.tools.extend(offered.tools.iter().map(|tool| tool.spec.name.clone()));
                status.prompts.extend(offered.prompts.iter().map(|one| one.command.clone()));
                status.revision.extend(info.map(|info| info.protocol_version.to_string()));
                Condition::Ready
            }
        };
        Ok(())
    }

    /// Those of the servers that are ready. It starts and stops none.
    pub fn prompts(&self, cx: &Context) -> Vec<Prompt> {
        let launches = definition::all(cx).into_iter().filter_map(|one| Launch::new(&one, cx).ok());
        let prompts = |server: Arc<Server>| match server.state() {
            State::Ready(ready) => ready.catalogue.prompts.clone(),
            _ => Vec::new(),
        };
        launches.filter_map(|launch| self.running(&launch)).flat_map(prompts).collect()
    }
}
