//! The Task tool. A sub-agent is a session with a parent, which relays its questions and its cost.

mod errand;

use qcr_core::agent::Command;
use qcr_core::event::ToolLimits;
use qcr_core::id::SessionId;
use qcr_core::text::one_line;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use qcr_extensions::agents::{self, AgentDefinition};
use qcr_extensions::names::to_qcr;
use schemars::JsonSchema;
use serde::Deserialize;

use self::errand::Errand;
use super::{Link, OutsideAgent, SessionError};

/// What Claude Code's plugins call a sub-agent with no definition.
const GENERAL: &str = "general-purpose";

#[derive(Clone)]
pub struct Task(pub Link);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    /// Complete in itself
    #[serde(alias = "prompt")]
    task: String,
    /// Allow only these
    tools: Option<Vec<String>>,
    /// A listed agent's name
    #[serde(alias = "subagent_type")]
    agent: Option<String>,
}

impl Args {
    fn definition(&self, cx: &Context) -> Result<Option<AgentDefinition>, ToolError> {
        let name = self.agent.as_deref().filter(|name| !["", GENERAL].contains(name));
        let found = name.map(|name| agents::find(&cx.places, &cx.settings, name));
        found.transpose().map_err(|error| ToolError::Failed(error.to_string()))
    }

    /// A list in the call can only narrow the agent's own.
    fn limits(&self, agent: Option<&AgentDefinition>) -> ToolLimits {
        let asked = self.tools.iter().filter(|tools| !tools.is_empty());
        let asked = asked.map(|tools| tools.iter().map(|tool| to_qcr(tool).into()).collect());
        let forbidden = agent.into_iter().flat_map(|agent| agent.disallowed_tools.clone());
        ToolLimits {
            only: asked.chain(agent.and_then(|agent| agent.tools.clone())).collect(),
            except: forbidden.chain([Task::NAME.into()]).collect(),
        }
    }

    fn name(&self) -> String {
        format!("{}: {}", self.agent.as_deref().unwrap_or("sub-agent"), one_line(&self.task, 60))
    }
}

impl Tool for Task {
    type Args = Args;
    const NAME: &'static str = "Task";
    const ALIASES: &'static [&'static str] = &["Agent"];
    const DESCRIPTION: &'static str = "Give a task to a sub-agent with a fresh context, and get its answer. Several in one reply run in parallel.";
    const RESUMABLE: bool = true;

    /// A sub-agent has no effects of its own: each call that it makes passes the gate.
    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        if args.task.trim().is_empty() {
            return Err(ToolError::Arguments("`task` is empty".into()));
        }
        let Some((name, agent)) = self.outside(args, cx) else {
            return Ok(Intent { subject: args.name(), effects: Vec::new() });
        };
        if args.tools.iter().flatten().next().is_some() {
            return Err(ToolError::Arguments(format!("`tools` cannot limit {name}; leave it out")));
        }
        // Whoever is asked must see all that would leave this machine.
        Ok(Intent { subject: format!("{name}: {}", args.task), effects: agent.effects()? })
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        if let Some((_, agent)) = self.outside(&args, &cx) {
            return agent.run(args.task, cx).await;
        }
        let failed =
            |error: SessionError| ToolError::Failed(format!("The sub-agent failed: {error}"));
        let agent = args.definition(&cx)?;
        let errand =
            async { Errand::start(self.0.sessions()?, &args, agent, cx).await?.attend().await };
        match errand.await {
            // The call stays open, and the next daemon picks it up.
            Err(SessionError::Exiting) => std::future::pending().await,
            result => result.map_err(failed)?,
        }
    }
}

impl Task {
    fn outside<'a>(
        &self,
        args: &'a Args,
        cx: &Context,
    ) -> Option<(&'a str, Box<dyn OutsideAgent>)> {
        let (name, sessions) = (args.agent.as_deref()?, self.0.sessions().ok()?);
        Some((name, sessions.services.parts.iter().find_map(|part| part.agent(name, cx))?))
    }

    /// Stops this sub-agent, if there is one.
    pub fn cancel(&self, child: SessionId) {
        let Ok(sessions) = self.0.sessions() else { return };
        tokio::spawn(async move {
            match sessions.send(&child, |respond| Command::Cancel { only: None, respond }).await {
                Ok(_) => sessions.workshop().jobs.remove(Some(&child)).await,
                Err(SessionError::NotFound(_)) => {}
                Err(error) => tracing::warn!(session = %child, "a sub-agent may go on: {error}"),
            }
        });
    }
}
