//! What the chat shows that its session's stream does not carry.

use futures_util::stream;
use qcr_client::Error;
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{Event, InputKind, ListCommandsRequest, SlashCommand};
use tonic::Code;

use crate::daemon::{Result, call};
use crate::errands::{Place, jobs};
use crate::tasks::Tasks;

/// They are asked for when something suggests a change, so that no timer runs.
#[derive(Default)]
pub struct Facts {
    pub running_jobs: usize,
    tasks: Tasks<Result<Fact>>,
}

pub enum Fact {
    RunningJobs(usize),
    /// The commands of plugins, skills and MCP servers.
    Commands(Vec<SlashCommand>),
}

impl Facts {
    /// Whether a job may have started or ended with this event.
    pub fn concerns_jobs(event: &Event) -> bool {
        match &event.kind {
            Some(Kind::CallFinished(call)) => matches!(&*call.tool, "Shell" | "Job" | "CallTool"),
            Some(Kind::InputQueued(input)) => input.kind() == InputKind::Report,
            _ => false,
        }
    }

    pub fn count_jobs(&mut self, Place { daemon, session, .. }: Place) {
        self.tasks.enqueue(async move {
            let jobs = or_none(jobs::of_session(&daemon, session.id).await)?;
            Ok(Fact::RunningJobs(jobs.into_iter().filter(jobs::is_running).count()))
        });
    }

    pub fn list_commands(&mut self, place: Place) {
        self.tasks.watch(stream::once(async move {
            let (daemon, (directory, environment)) = (&place.daemon, place.project());
            let request = ListCommandsRequest { directory, environment, ..Default::default() };
            let listed = call!(daemon.look, extensions.list_commands, request).await;
            or_none(listed.map(|listed| listed.commands)).map(Fact::Commands)
        }));
    }

    pub async fn next(&mut self) -> Result<Fact> {
        self.tasks.next().await
    }
}

/// The chat already says that the daemon is stopped or the settings are broken, and a daemon
/// that lacks a service has nothing of its kind.
fn or_none<T>(listed: Result<Vec<T>>) -> Result<Vec<T>> {
    match listed {
        Err(Error::Stopped) => Ok(Vec::new()),
        Err(error)
            if matches!(error.code(), Some(Code::FailedPrecondition | Code::Unimplemented)) =>
        {
            Ok(Vec::new())
        }
        listed => listed,
    }
}
