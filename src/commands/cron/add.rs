//! `qcr cron add`, and its warnings of what would stall the job. Doc comments here are the help text.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use qcr_client::show::{mode_name, printable, short_id};
use qcr_client::{Client, Shell, new_id};
use qcr_proto::v1::{
    ApprovalMode, CreateScheduleRequest, KeySource, ListProvidersRequest, SaveKeyRequest, Schedule,
    ScheduleSpec, SessionOptions,
};

use super::show;
use crate::exit::{Error, Result};
use crate::flags::budget::{DailyBudgetArgs, describe};
use crate::flags::{BudgetArgs, Choices, TurnArgs};
use crate::input::ask;
use crate::output::{self, brief, note};
use crate::sessions;

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Add {
    /// Five cron fields in quotes ("0 9 * * 1-5"), an interval (90m) or one moment (15:30, "in 2h").
    /// With --watch it may be left out
    schedule: Option<String>,
    /// What to do at each firing
    prompt: String,
    /// Run in this session, not in a fresh one each time: its id, the start of it, or its title
    #[arg(short, long, visible_alias = "session", value_name = "ID")]
    resume: Option<String>,
    /// Run in this project's latest session
    #[arg(short, long = "continue", conflicts_with = "resume")]
    continue_: bool,
    /// Where fresh sessions work [default: here]
    #[arg(short = 'C', long, aliases = ["dir", "cwd"], value_name = "DIR", conflicts_with_all = ["resume", "continue_"])]
    directory: Option<PathBuf>,
    /// The time zone, such as Europe/Paris [default: TZ, or the machine's]
    #[arg(long, aliases = ["zone", "timezone", "time-zone"], value_name = "ZONE")]
    tz: Option<String>,
    /// Fire only at the first of the schedule's times
    #[arg(long, conflicts_with = "watch")]
    once: bool,
    /// Call the model only when this shell command succeeds
    #[arg(long = "if", value_name = "COMMAND")]
    condition: Option<String>,
    /// Also fire when a file that matches changes, unless the job changed it. May be repeated
    #[arg(long, value_name = "GLOB")]
    watch: Vec<String>,
    /// Each run goes on, within its budget, until this shell command passes
    #[arg(long, value_name = "COMMAND")]
    until: Option<String>,
    #[command(flatten)]
    choices: Choices,
    #[command(flatten)]
    budget: BudgetArgs,
    #[command(flatten)]
    daily: DailyBudgetArgs,
    /// Print the job as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(client: &Client, add: Add) -> Result {
    if add.schedule.is_none() && add.watch.is_empty() {
        let usage =
            "give a schedule and a prompt, as in `qcr cron add \"0 9 * * 1-5\" \"run the tests\"`";
        return Err(Error::Usage(usage.into()));
    }
    let (mut shell, options) = (Shell::current()?, SessionOptions::from(add.choices));
    if let Some(directory) = add.directory {
        shell.directory = PathBuf::from(&shell.directory).join(directory).display().to_string();
    }
    let named = TurnArgs { resume: add.resume, continue_: add.continue_, ..TurnArgs::default() };
    let session = sessions::to_resume(client, &named, &shell).await?;
    if let Some(session) = &session {
        // The mode is the job's own.
        let options = SessionOptions { approval_mode: None, ..options.clone() };
        shell.directory =
            sessions::take_over(client, &session.id, options, &shell).await?.directory;
    }
    let request = CreateScheduleRequest {
        schedule_id: short_id(&new_id()).into(),
        spec: Some(ScheduleSpec {
            when: add.schedule.unwrap_or_default(),
            time_zone: add.tz.unwrap_or_default(),
            prompt: add.prompt,
            session_id: session.map(|session| session.id).unwrap_or_default(),
            directory: shell.directory.clone(),
            budget: add.budget.budget(),
            day_budget: add.daily.budget(),
            until: add.until,
            condition: add.condition,
            watch: add.watch,
            once: add.once,
        }),
        environment: Some(shell.environment.clone()),
        options: Some(options),
    };
    let create =
        client.call(request, |rpc, q| async move { rpc.schedules().create_schedule(q).await });
    let made = create.await?;
    let job = made.schedule.unwrap_or_default();
    if add.json {
        output::json(&show::job_json(&job))?
    } else {
        confirm(
            &job,
            [made.run_budget, made.day_budget].map(|it| describe(it.unwrap_or_default())),
        )?
    }

    let service = crate::service::warning(client.home()).await;
    let has_condition = job.spec.as_ref().is_some_and(|spec| spec.condition.is_some());
    let confined = (has_condition && job.approval_mode() == ApprovalMode::Workspace)
        .then(|| "in workspace mode the --if command runs in the sandbox, with no network".into());
    let warnings = [stalling_mode(job.approval_mode()).map(String::from), confined, service];
    warnings.iter().flatten().for_each(|warning| note(&format!("qcr: {}", printable(warning))));
    offer_to_save_key(client, &job, shell).await
}

fn confirm(job: &Schedule, [run, day]: [String; 2]) -> io::Result<()> {
    let spec = job.spec.clone().unwrap_or_default();
    let place = match spec.session_id.as_str() {
        "" => format!("a fresh session each time, in {}", printable(&spec.directory)),
        id => format!("session {}", short_id(id)),
    };
    output::line(&format!(
        "Added job {} ({}).\nNext:  {}\nMode:  {}\nModel: {}\nLimit: {run} a run; {day} a day\nRuns in {place}.",
        job.id,
        show::trigger(&spec),
        show::next(job),
        mode_name(job.approval_mode()),
        brief(&format!("{}:{}", job.provider, job.model), 100),
    ))
}

fn stalling_mode(mode: ApprovalMode) -> Option<&'static str> {
    match mode {
        ApprovalMode::Auto => None,
        ApprovalMode::Suggest | ApprovalMode::Unspecified => Some(
            "suggest mode asks before every change and command, and the job then waits in `qcr inbox`; \
             --approval-mode workspace or auto asks less",
        ),
        ApprovalMode::Workspace => Some(
            "workspace mode asks before anything beyond the project and the sandbox, and the job \
             then waits in `qcr inbox`",
        ),
        ApprovalMode::ReadOnly => Some(
            "read-only mode asks before reading outside the project or reaching a host, and the job \
             then waits in `qcr inbox`",
        ),
    }
}

async fn offer_to_save_key(client: &Client, job: &Schedule, shell: Shell) -> Result {
    let (directory, environment) = (shell.directory, Some(shell.environment.clone()));
    let request =
        ListProvidersRequest { directory: directory.clone(), environment: environment.clone() };
    let list =
        client.call(request, |rpc, q| async move { rpc.providers().list_providers(q).await });
    let Some(provider) = list.await?.providers.into_iter().find(|provider| {
        provider.id == job.provider
            && provider.key_source() == KeySource::Environment
            && !provider.saved_keys.iter().any(|name| name == "default")
    }) else {
        return Ok(());
    };
    let (variable, variables) = (&provider.key_variable, &shell.environment.variables);
    let problem = format!(
        "qcr: the key lives only in the environment ({variable}), so after a reboot the job waits in `qcr inbox`"
    );
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        note(&printable(&format!("{problem}; save it with `qcr auth login {}`", provider.id)));
        return Ok(());
    }
    let answer = ask(&format!("{problem}.\nSave it in a file that only you can read? [y/N] "), "")?;
    if !matches!(answer.to_lowercase().as_str(), "y" | "yes") {
        return Ok(());
    }
    // A key that was given for the user's own server must not go to the provider's.
    let has_own_server =
        ["QCR_API_BASE", "OPENAI_API_BASE"].iter().any(|name| variables.contains_key(*name));
    let request = SaveKeyRequest {
        directory,
        environment,
        key: variables.get(variable).cloned().unwrap_or_default(),
        api_base: if has_own_server { provider.api_base } else { String::new() },
        provider: provider.id,
        name: String::new(),
    };
    client.call(request, |rpc, q| async move { rpc.providers().save_key(q).await }).await?;
    note("Saved.");
    Ok(())
}
