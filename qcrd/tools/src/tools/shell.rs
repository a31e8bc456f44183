use std::path::PathBuf;
use std::sync::Arc;

use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use qcr_exec::Ending;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::jobs::{Jobs, Origin};
use crate::sandbox::explain_block;
use crate::support::command::{Command, DEFAULT_TIMEOUT, describe, parse_timeout};

pub struct Shell(pub Arc<Jobs>);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    command: String,
    /// Default 120000
    timeout_ms: Option<u64>,
    working_dir: Option<String>,
    /// For servers and long work
    #[serde(default, alias = "background", alias = "is_background")]
    run_in_background: bool,
    /// Only after the sandbox blocked it
    #[serde(default)]
    unsandboxed: bool,
}

impl Args {
    fn directory(&self, cx: &Context) -> Result<PathBuf, ToolError> {
        let directory = cx.resolve(self.working_dir.as_deref().unwrap_or("."))?;
        if directory.is_dir() {
            return Ok(directory);
        }
        let problem = if directory.exists() { "is not a directory" } else { "does not exist" };
        Err(ToolError::Failed(format!(
            "The command was not run: {} {problem}. Give another working_dir.",
            directory.display()
        )))
    }

    fn command<'a>(&self, cx: &'a Context) -> Result<Command<'a>, ToolError> {
        let command = Command::shell(&self.command, self.directory(cx)?, cx);
        Ok(if self.unsandboxed { command.unconfined() } else { command })
    }
}

impl Tool for Shell {
    type Args = Args;
    const NAME: &'static str = "Shell";
    const DESCRIPTION: &'static str = "Run a bash command; returns stdout and stderr. Each call \
        gets a new shell, with no stdin or terminal. Prefer the file tools to cat, sed, grep and find.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        if args.command.trim().is_empty() {
            return Err(ToolError::Arguments("`command` is empty".into()));
        }
        parse_timeout(args.timeout_ms)?;
        Ok(Intent { subject: args.command.clone(), effects: vec![args.command(cx)?.effect()] })
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        let (command, timeout) = (args.command(&cx)?, parse_timeout(args.timeout_ms)?);
        if args.run_in_background {
            self.0.check_room(&cx)?;
            let origin = Origin::Started { timeout };
            let id = self.0.adopt(command.start().await?, origin, &command, &cx)?;
            return Ok(Output::text(format!("[Started {}]", introduce(&id))));
        }
        let timeout = timeout.unwrap_or(DEFAULT_TIMEOUT);
        let command = command.timeout(timeout);
        let finished = command.run().await?;

        let mut text = describe(finished.output);
        let left = finished.left_running.map(|running| {
            match self.0.adopt(running, Origin::LeftBehind, &command, &cx) {
                Ok(id) => format!("Something is still running, as {}", introduce(&id)),
                Err(error) => format!("What the command left running was killed: {error}"),
            }
        });
        let failure = match finished.ending {
            Ending::Exited(0) => None,
            Ending::Exited(code) => Some(format!("Exit code {code}")),
            Ending::Signalled(signal) => Some(format!("Killed by signal {signal}")),
            Ending::TimedOut => Some(format!(
                "The command timed out after {timeout:?} and was killed. Raise timeout_ms if it \
                 needs longer"
            )),
        };
        let block = command.is_sandboxed().then(|| explain_block(&text, failure.is_some()));
        for note in [&left, &failure, &block.flatten()].into_iter().flatten() {
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            text += &format!("{gap}[{note}]");
        }
        match failure {
            Some(_) => Err(ToolError::Failed(text)),
            None if text.is_empty() => Ok(Output::text("[No output]")),
            None => Ok(Output::text(text)),
        }
    }
}

/// Job is deferred, and this spares the model a search for it.
fn introduce(id: &str) -> String {
    format!(
        "background job {id}. You will be told if it ends. To use it: CallTool {{\"name\":\"Job\",\
         \"arguments\":{{\"action\":\"read\",\"id\":\"{id}\"}}}}; the other actions are wait (with \
         optional `until` text and `timeout_ms`), stop and list"
    )
}
