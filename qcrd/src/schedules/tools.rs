//! CronCreate, CronList and CronDelete. They see only the schedules of their own session.

use std::sync::Arc;

use qcr_core::event::Terms;
use qcr_core::gate::Effect;
use qcr_core::id::random_hex;
use qcr_core::text::one_line;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use qcr_core::toolbox::Toolbox;
use qcr_store::schedules::{Schedule, Standing};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{ScheduleError, Schedules, is_disabled, plan};
use crate::sessions::Choices;

pub fn add(tools: Toolbox, schedules: Arc<Schedules>) -> Toolbox {
    tools
        .with(CronCreate(schedules.clone()))
        .with(CronList(schedules.clone()))
        .with(CronDelete(schedules))
}

struct CronCreate(Arc<Schedules>);
struct CronList(Arc<Schedules>);
struct CronDelete(Arc<Schedules>);

#[derive(Clone, Deserialize, JsonSchema)]
struct CreateArgs {
    /// Minute, hour, day, month and weekday in the user's time zone, as in "0 9 * * 1-5". Or an
    /// interval ("90m"), or one moment ("in 2h", "15:30")
    #[serde(alias = "cron")]
    cron_expression: String,
    /// What to do at each firing
    prompt: String,
    /// False to fire once. Default true
    recurring: Option<bool>,
}

#[derive(Clone, Deserialize, JsonSchema)]
struct ListArgs {}

#[derive(Clone, Deserialize, JsonSchema)]
struct DeleteArgs {
    /// 8 hex digits, from CronList
    #[serde(alias = "id")]
    task_id: String,
}

impl From<ScheduleError> for ToolError {
    fn from(error: ScheduleError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl CreateArgs {
    fn draft(&self, cx: &Context) -> Schedule {
        Schedule {
            id: random_hex(8),
            when: self.cron_expression.clone(),
            once: self.recurring == Some(false),
            prompt: self.prompt.clone(),
            by_model: true,
            terms: Terms { mode: Some(cx.mode), ..Terms::default() },
            session: Some(cx.session.clone()),
            ..Schedule::default()
        }
    }
}

impl Tool for CronCreate {
    type Args = CreateArgs;
    const NAME: &'static str = "CronCreate";
    const DESCRIPTION: &'static str = "Schedule a prompt to run later or repeatedly as a new turn of this session, even with no client attached. Recurring tasks expire after 3 days. At most 50.";
    const DEFERRED: bool = true;

    fn intent(&self, args: &CreateArgs, cx: &Context) -> Result<Intent, ToolError> {
        let draft = self.0.timed(args.draft(cx), &cx.env)?;
        let sessions = self.0.sessions()?;
        let summary =
            sessions.view(sessions.row(&cx.owner().0).map_err(ScheduleError::from)?).summary;
        // Else a job could outlive its expiry and multiply its budget.
        if summary.run_schedule().is_some() {
            return Err(ToolError::Failed("A scheduled run cannot schedule more work.".into()));
        } else if cx.owner().0 != cx.session || summary.parent().is_some() {
            return Err(ScheduleError::SubAgent.into());
        }
        let once = if draft.once { " (once)" } else { "" };
        let subject = format!("{}{once}: {}", draft.when, draft.prompt);
        Ok(Intent { subject, effects: vec![Effect::Schedule] })
    }

    async fn run(&self, args: CreateArgs, cx: Context) -> Result<Output, ToolError> {
        let schedule = self.0.create(args.draft(&cx), &cx.env, Choices::default()).await?;
        let count = own(&self.0, &cx)?.len();
        Ok(Output::text(format!("Scheduled task {}\nActive tasks: {count}", describe(&schedule))))
    }
}

impl Tool for CronList {
    type Args = ListArgs;
    const NAME: &'static str = "CronList";
    const DESCRIPTION: &'static str = "List this session's scheduled tasks.";
    const DEFERRED: bool = true;

    fn intent(&self, _: &ListArgs, _: &Context) -> Result<Intent, ToolError> {
        Ok(Intent::default())
    }

    async fn run(&self, _: ListArgs, cx: Context) -> Result<Output, ToolError> {
        Ok(Output::text(match own(&self.0, &cx) {
            Err(error @ ScheduleError::Disabled) => error.to_string(),
            Ok(none) if none.is_empty() => "No scheduled tasks.".into(),
            all => all?.iter().map(describe).collect::<Vec<_>>().join("\n\n"),
        }))
    }
}

impl CronDelete {
    fn target(&self, args: &DeleteArgs, cx: &Context) -> Result<Schedule, ToolError> {
        let id = args.task_id.trim().to_ascii_lowercase();
        own(&self.0, cx)?.into_iter().find(|schedule| schedule.id == id).ok_or_else(|| {
            ToolError::Failed(format!(
                "Task {:?} not found; CronList has the ids.",
                one_line(&id, 40)
            ))
        })
    }
}

impl Tool for CronDelete {
    type Args = DeleteArgs;
    const NAME: &'static str = "CronDelete";
    const DESCRIPTION: &'static str = "Delete one of this session's scheduled tasks.";
    const DEFERRED: bool = true;

    /// The model may always stop what it started. What the user scheduled is theirs.
    fn intent(&self, args: &DeleteArgs, cx: &Context) -> Result<Intent, ToolError> {
        let Schedule { id, prompt, by_model, .. } = self.target(args, cx)?;
        let effects = Vec::from_iter((!by_model).then_some(Effect::Schedule));
        Ok(Intent { subject: format!("{id}: {}", one_line(&prompt, 200)), effects })
    }

    async fn run(&self, args: DeleteArgs, cx: Context) -> Result<Output, ToolError> {
        let Schedule { id, when, prompt, .. } = self.0.delete(&self.target(&args, &cx)?.id).await?;
        let (prompt, count) = (one_line(&prompt, 200), own(&self.0, &cx)?.len());
        Ok(Output::text(format!("Deleted task {id} ({when}): {prompt}\nRemaining tasks: {count}")))
    }
}

fn own(schedules: &Schedules, cx: &Context) -> Result<Vec<Schedule>, ScheduleError> {
    if is_disabled(&cx.env) {
        return Err(ScheduleError::Disabled);
    }
    let mut all = schedules.list(Some(&cx.session))?;
    all.retain(|schedule| schedule.ended_at().is_none());
    Ok(all)
}

fn describe(schedule: &Schedule) -> String {
    let time = |time: Option<i64>| time.map_or("never".into(), |time| plan::show(schedule, time));
    let next = match schedule.standing {
        Standing::Active => time(schedule.due),
        _ => "paused".into(),
    };
    format!(
        "{} ({}, {})\nPrompt: {}\nNext: {next}; jitter: +{}s\nCreated: {}; last fired: {}; expires: {}",
        schedule.id,
        schedule.when,
        if schedule.once { "one-shot" } else { "recurring" },
        one_line(&schedule.prompt, 500),
        schedule.jitter / 1_000,
        time(Some(schedule.created_at)),
        time(schedule.last_run_at),
        time(schedule.expires_at),
    )
}
