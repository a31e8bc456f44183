//! The agents that the settings name: listing them, giving them a Task call, and calling it off.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use qcr_core::env::Env;
use qcr_core::event::{CallStatus, Entry, Event};
use qcr_core::gate::{Effect, Verdict};
use qcr_core::id::{CallId, SessionId};
use qcr_core::listener::{Listener, Point, Ruling};
use qcr_core::settings::RemoteAgent;
use qcr_core::state::{State, Summary};
use qcr_core::text::one_line;
use qcr_core::tool::{Context, Output, ToolError};
use qcr_http::{Clients, host_of, is_private_host};

use super::client::{Client, ClientError, address};
use super::errand::{Backoff, Errand};
use super::wire::Part as Words;
use crate::inbox::Inbox;
use crate::sessions::{OutsideAgent, Part, SessionError};
use crate::site::Site;

const TOOL: &str = "Task";
/// A daemon that is exiting waits for a cancel to go out.
const CANCEL_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct RemoteAgents {
    site: Site,
    inbox: Arc<Inbox>,
    clients: Clients,
}

#[derive(Clone)]
struct Remote {
    agents: RemoteAgents,
    name: String,
    settings: RemoteAgent,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("could not be given the work: {0}")]
    Session(#[from] SessionError),
}

impl RemoteAgents {
    pub fn new(site: Site, inbox: Arc<Inbox>) -> Self {
        Self { site, inbox, clients: Clients::default() }
    }

    fn remote(&self, name: &str, settings: RemoteAgent) -> Remote {
        Remote { agents: self.clone(), name: name.into(), settings }
    }

    /// Forgets the call's errand, and cancels a remote task that may be unfinished.
    fn end(
        &self,
        id: &SessionId,
        call: &CallId,
        succeeded: bool,
        summary: &Summary,
    ) -> Result<(), SessionError> {
        let errand = self.site.store.end_errand(id, call)?.filter(|_| !succeeded);
        let Some((task, name)) = errand.and_then(|errand| errand.task.zip(Some(errand.agent)))
        else {
            return Ok(());
        };
        let sessions = self.site.link.sessions()?;
        let env = sessions.environments().get(id)?.variables;
        let mut settings = sessions.workshop().settings(Some(&summary.directory), &env)?;
        let remote = self.remote(&name, settings.a2a.agents.remove(&name).unwrap_or_default());
        let (id, counted) = (id.clone(), sessions.working().add());
        tokio::spawn(async move {
            remote.cancel(&id, &task, &env).await;
            drop(counted);
        });
        Ok(())
    }
}

impl Part for RemoteAgents {
    fn listener(self: Arc<Self>) -> Option<Box<dyn Listener>> {
        Some(Box::new(Listing))
    }

    fn agent(&self, name: &str, cx: &Context) -> Option<Box<dyn OutsideAgent>> {
        Some(Box::new(self.remote(name, cx.settings.a2a.agents.get(name)?.clone())))
    }

    /// Going by the log, and not by a dropped future, tells a cancel from a restart.
    fn committed(&self, id: &SessionId, entries: &[Entry], summary: &Summary) {
        for entry in entries {
            if let Event::CallFinished(result) = &entry.event
                && result.tool == TOOL
                && let Err(error) =
                    self.end(id, &result.call_id, result.status == CallStatus::Ok, summary)
            {
                tracing::warn!(session = %id, "a remote agent may go on: {error}");
            }
        }
    }
}

impl OutsideAgent for Remote {
    fn effects(&self) -> Result<Vec<Effect>, ToolError> {
        let host = host_of(&address(&self.settings).map_err(|error| self.failed(error.into()))?);
        Ok(vec![Effect::Network { private: is_private_host(&host), host }])
    }

    fn run(&self, task: String, cx: Context) -> BoxFuture<'_, Result<Output, ToolError>> {
        let work = async move { Ok(self.begin(task, cx).await?.attend().await?) };
        work.map(|result: Result<_, Failure>| result.map_err(|error| self.failed(error))?).boxed()
    }
}

impl Remote {
    /// After a restart this finds the task that the call already has.
    async fn begin(&self, text: String, cx: Context) -> Result<Errand, Failure> {
        let sessions = self.agents.site.link.sessions()?;
        let (row, store) = (sessions.row(&cx.session)?, sessions.store().clone());
        let known = store.begin_errand(&row, &cx.call, &self.name).map_err(SessionError::from)?;
        // The tools' environment lacks the token.
        let env = sessions.environments().get(&cx.session).map_err(SessionError::from)?.variables;
        // The gate judged a public name as public. Only a rule or a yes opens a private address.
        let host = host_of(&address(&self.settings)?);
        let only_public = !is_private_host(&host)
            && cx.gate().judge(&[Effect::Network { host, private: true }]) != Verdict::Run;
        let mut backoff = Backoff::default();
        let client = loop {
            match Client::connect(&self.settings, &env, &self.agents.clients, only_public).await {
                Err(error) if known.is_some() => backoff.bear(error)?,
                result => break result?,
            }
            backoff.wait().await;
        };
        let (call, is_new) = (cx.call.clone(), known.is_none());
        let mut errand = Errand::new(self.name.clone(), client, cx, known.unwrap_or_default());
        if !is_new {
            return Ok(errand);
        }
        // On a task of its own, so that a cancel cannot come between the sending and learning the id.
        let this = self.clone();
        let sending = tokio::spawn(async move {
            errand.say("task", Words::Text(text)).await?;
            if errand.task.is_empty() {
                return Ok(errand);
            }
            let is_wanted = store.name_errand(&row, &call, &errand.task);
            if !matches!(is_wanted, Ok(true)) {
                this.cancel(&row.id, &errand.task, &env).await;
            }
            is_wanted.map_err(SessionError::from)?;
            Ok(errand)
        });
        sending.await.map_err(|_| SessionError::Crashed)?
    }

    async fn cancel(&self, session: &SessionId, task: &str, env: &Env) {
        let cancel = async {
            // The task is there, so its address has been allowed.
            let client = Client::connect(&self.settings, env, &self.agents.clients, false).await?;
            client.cancel(task).await
        };
        let silent = ClientError::silent(CANCEL_LIMIT);
        let Err(error) = tokio::time::timeout(CANCEL_LIMIT, cancel).await.unwrap_or(Err(silent))
        else {
            return;
        };
        let (name, task) = (&self.name, one_line(task, 100));
        let text = format!(
            "The remote agent {name} may still be at work on its task {task}; stop it there. It {error}"
        );
        let key = format!("a2a/{name}/{task}");
        if let Err(error) = self.agents.inbox.post(&key, Some(session), &text) {
            tracing::warn!("{text}; {error}");
        }
    }

    fn failed(&self, error: Failure) -> ToolError {
        ToolError::Failed(format!("The remote agent {} {error}", self.name))
    }
}

/// Lists the agents in the system prompt.
struct Listing;

impl Listener for Listing {
    fn at(
        &self,
        point: Point<'_>,
        state: &State,
        cx: &Context,
    ) -> Option<BoxFuture<'static, Ruling>> {
        let (Point::Briefing, agents) = (point, &cx.settings.a2a.agents) else { return None };
        if agents.is_empty() || state.options.tools.as_ref().is_some_and(|t| !t.allows(TOOL)) {
            return None;
        }
        let lines = agents
            .iter()
            .map(|(name, agent)| format!("{name}: {}\n", one_line(&agent.description, 1_000)));
        let list = format!(
            "<agents for=\"{TOOL}\" note=\"on other machines; they cannot see your files\">\n{}</agents>",
            String::from_iter(lines)
        );
        Some(std::future::ready(Ruling { context: vec![list], ..Ruling::default() }).boxed())
    }
}
