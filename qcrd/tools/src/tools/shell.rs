use std::path::PathBuf;
use std::time::Duration;

use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use qcr_exec::Ending;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::command::{Command, describe};

const DEFAULT_TIMEOUT_MS: u64 = 120_000;
const MAX_TIMEOUT_MS: u64 = 24 * 3_600_000;

pub struct Shell;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    command: String,
    /// Default 120000
    timeout_ms: Option<u64>,
    working_dir: Option<String>,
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

    fn timeout(&self) -> Result<Duration, ToolError> {
        match self.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS) {
            millis @ 1..=MAX_TIMEOUT_MS => Ok(Duration::from_millis(millis)),
            _ => Err(ToolError::Arguments(format!("`timeout_ms` must be 1 to {MAX_TIMEOUT_MS}"))),
        }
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
        args.timeout()?;
        let effect = Command::shell(&args.command, args.directory(cx)?, cx).effect();
        Ok(Intent { subject: args.command.clone(), effects: vec![effect] })
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        let (cwd, timeout) = (args.directory(&cx)?, args.timeout()?);
        let finished = Command::shell(&args.command, cwd, &cx).timeout(timeout).run().await?;

        let mut text = describe(finished.output);
        let failure = match finished.ending {
            Ending::Exited(0) => None,
            Ending::Exited(code) => Some(format!("Exit code {code}")),
            Ending::Signalled(signal) => Some(format!("Killed by signal {signal}")),
            Ending::TimedOut => Some(format!(
                "The command timed out after {timeout:?} and was killed. Raise timeout_ms if it \
                 needs longer"
            )),
        };
        let background = "Something is still running in the background; its output is dropped";
        for note in
            finished.left_running.then_some(background).into_iter().chain(failure.as_deref())
        {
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
