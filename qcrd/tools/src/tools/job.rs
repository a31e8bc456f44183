use std::sync::Arc;

use qcr_core::text::one_line;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::jobs::{Job, Jobs};
use crate::support::command::{DEFAULT_TIMEOUT, parse_timeout};

pub struct JobTool(pub Arc<Jobs>);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    /// May be left out if there is only one job
    #[serde(alias = "job_id")]
    id: Option<String>,
    /// For wait: return as soon as the new output holds this text
    until: Option<String>,
    /// For wait. Default 120000
    timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    #[serde(alias = "output")]
    Read,
    Wait,
    #[serde(alias = "kill")]
    Stop,
}

impl Tool for JobTool {
    type Args = Args;
    const NAME: &'static str = "Job";
    const DESCRIPTION: &'static str = "Manage Shell's background commands: list them, read one's \
        new output, wait for its end or for some text in its output, or stop it.";
    const DEFERRED: bool = true;

    /// It touches only what this session was allowed to start.
    fn intent(&self, args: &Args, _: &Context) -> Result<Intent, ToolError> {
        if args.until.is_some() && args.action != Action::Wait {
            return Err(ToolError::Arguments("`until` goes only with the action wait".into()));
        }
        let subject = format!("{:?} {}", args.action, args.id.as_deref().unwrap_or_default());
        Ok(Intent { subject: one_line(&subject.to_lowercase(), 100), effects: Vec::new() })
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        let jobs = self.0.list(Some(&cx.session));
        let job = || choose(&jobs, args.id.as_deref());
        Ok(Output::text(match args.action {
            Action::List => list(&jobs),
            Action::Read => self.0.look(job()?, async |_| {}).await,
            Action::Wait => {
                let (job, limit) = (job()?, parse_timeout(args.timeout_ms)?);
                let wait = async |offset| {
                    let seen = job.until(|printed| {
                        args.until
                            .as_ref()
                            .is_some_and(|text| printed.since(offset).text.contains(text))
                    });
                    // The result says whether it is still running.
                    tokio::time::timeout(limit.unwrap_or(DEFAULT_TIMEOUT), seen).await.ok();
                };
                self.0.look(job, wait).await
            }
            Action::Stop => {
                let job = job()?;
                self.0.look(job, async |_| job.stop().await).await
            }
        }))
    }
}

fn choose<'a>(jobs: &'a [Arc<Job>], id: Option<&str>) -> Result<&'a Job, ToolError> {
    let (found, problem) = match (id, jobs) {
        (None, [only]) => return Ok(only),
        (None, _) => (None, "Give an `id`."),
        (Some(id), _) => (jobs.iter().find(|job| job.id == id.trim()), "There is no such job."),
    };
    found.map(Arc::as_ref).ok_or_else(|| ToolError::Failed(format!("{problem}\n{}", list(jobs))))
}

fn list(jobs: &[Arc<Job>]) -> String {
    if jobs.is_empty() {
        return "This session has no background jobs.".into();
    }
    let line = |job: &Arc<Job>| {
        format!("{} {}: {}\n", job.id, job.progress().state, one_line(&job.command, 200))
    };
    jobs.iter().map(line).collect()
}
