//! The team tools.

mod mail;
mod members;
mod plans;
mod tasks;

use std::sync::Arc;

use qcr_core::event::{Options, Origin};
use qcr_core::gate::Effect;
use qcr_core::settings::Settings;
use qcr_core::text::one_line;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use qcr_core::toolbox::Toolbox;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::error::TeamError;
use super::office::Office;
use crate::sessions::SessionError;
use crate::worktrees::Worktrees;

/// What the tools work with.
#[derive(Clone)]
struct Desk {
    office: Office,
    worktrees: Arc<Worktrees>,
}

/// A team tool. Each is safe to run again after a crash, since its change has a receipt.
trait TeamTool: 'static {
    type Args: DeserializeOwned + JsonSchema + Clone + Send + Sync + 'static;
    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    const LEAD_ONLY: bool = false;

    fn subject(args: &Self::Args) -> String;

    fn effects(_: &Desk, _: &Self::Args, _: &Context) -> Result<Vec<Effect>, TeamError> {
        Ok(Vec::new())
    }

    fn run(
        desk: &Desk,
        args: Self::Args,
        cx: &Context,
    ) -> impl Future<Output = Result<String, TeamError>> + Send;
}

#[derive(Clone, Deserialize, JsonSchema)]
struct NoArgs {}

pub fn add(tools: Toolbox, office: &Office, worktrees: &Arc<Worktrees>) -> Toolbox {
    let desk = || Desk { office: office.clone(), worktrees: worktrees.clone() };
    tools
        .with(AtDesk(members::SpawnTeammate, desk()))
        .with(AtDesk(members::ShutdownTeammate, desk()))
        .with(AtDesk(members::CleanupTeam, desk()))
        .with(AtDesk(members::ListTeammates, desk()))
        .with(AtDesk(tasks::CreateTasks, desk()))
        .with(AtDesk(tasks::ReadTaskList, desk()))
        .with(AtDesk(tasks::ClaimTask, desk()))
        .with(AtDesk(tasks::CompleteTask, desk()))
        .with(AtDesk(tasks::ReleaseTask, desk()))
        .with(AtDesk(mail::SendMessage, desk()))
        .with(AtDesk(mail::Broadcast, desk()))
        .with(AtDesk(plans::SubmitPlan, desk()))
        .with(AtDesk(plans::AnswerPlan, desk()))
}

struct AtDesk<T>(T, Desk);

impl<T: TeamTool + Send + Sync> Tool for AtDesk<T> {
    type Args = T::Args;
    const NAME: &'static str = T::NAME;
    const DESCRIPTION: &'static str = T::DESCRIPTION;
    const RESUMABLE: bool = true;

    fn withheld(settings: &Settings, options: &Options) -> Option<&'static str> {
        match options.origin {
            Some(Origin::Parent { .. }) => Some("A sub-agent is not part of any team."),
            Some(Origin::Teammate { .. }) => {
                T::LEAD_ONLY.then_some("Only the lead can do that; ask it with SendMessage.")
            }
            _ => (!settings.team.enabled).then_some(
                "Agent teams are not enabled. The user can set team.enabled or \
                 QCR_EXPERIMENTAL_AGENT_TEAMS=1.",
            ),
        }
    }

    fn intent(&self, args: &T::Args, cx: &Context) -> Result<Intent, ToolError> {
        let effects = T::effects(&self.1, args, cx)?;
        Ok(Intent { subject: one_line(&T::subject(args), 300), effects })
    }

    async fn run(&self, args: T::Args, cx: Context) -> Result<Output, ToolError> {
        match T::run(&self.1, args, &cx).await {
            // The call stays open, and the next daemon picks it up.
            Err(TeamError::Session(SessionError::Exiting)) => std::future::pending().await,
            answer => Ok(Output::text(answer?)),
        }
    }
}
