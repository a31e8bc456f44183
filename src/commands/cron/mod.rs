//! `qcr cron`. Doc comments here are the help text.

mod add;
mod show;

use clap::Subcommand;
use qcr_client::{Client, Shell};
use qcr_proto::v1::{
    DeleteScheduleRequest, ListScheduleRunsRequest, ListSchedulesRequest, PauseScheduleRequest,
    ResumeScheduleRequest, Schedule,
};

use crate::exit::Result;
use crate::flags::Listing;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a prompt at set times, or when files change
    Add(Box<add::Add>),
    /// List the jobs, with their next firing
    #[command(alias = "ls")]
    List {
        /// Also those that have fired for the last time
        #[arg(short, long)]
        all: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// List a job's runs, with outcome and cost, the latest first
    Runs {
        /// The job's id, or the start of it
        id: String,
        #[command(flatten)]
        listing: Listing,
    },
    /// Stop a job from firing
    Pause {
        /// The job's id, or the start of it
        id: String,
    },
    /// Let a job fire again. Fresh sessions get this shell's environment
    Resume {
        /// The job's id, or the start of it
        id: String,
    },
    /// Delete a job and its history. Its sessions stay
    #[command(aliases = ["rm", "remove"])]
    Delete {
        /// The job's id, or the start of it
        id: String,
    },
}

pub async fn run(client: &Client, args: Args) -> Result {
    match args.command {
        Command::Add(add) => add::run(client, *add).await,
        Command::List { all, listing } => {
            let request = ListSchedulesRequest { session_id: String::new(), include_ended: all };
            let list = client
                .call(request, |rpc, q| async move { rpc.schedules().list_schedules(q).await });
            Ok(show::jobs(&list.await?.schedules, listing.json)?)
        }
        Command::Runs { id, listing } => {
            let request = ListScheduleRunsRequest { schedule_id: id };
            let list = client
                .call(request, |rpc, q| async move { rpc.schedules().list_schedule_runs(q).await });
            Ok(show::runs(&list.await?.runs, listing.json)?)
        }
        Command::Pause { id } => {
            let request = PauseScheduleRequest { schedule_id: id };
            let pause = client
                .call(request, |rpc, q| async move { rpc.schedules().pause_schedule(q).await });
            stopped("Paused", &pause.await?.schedule.unwrap_or_default())
        }
        Command::Resume { id } => {
            let environment = Some(Shell::environment());
            let request = ResumeScheduleRequest { schedule_id: id, environment };
            let resume = client
                .call(request, |rpc, q| async move { rpc.schedules().resume_schedule(q).await });
            let job = resume.await?.schedule.unwrap_or_default();
            Ok(output::line(&format!("Resumed job {}. Next: {}", job.id, show::next(&job)))?)
        }
        Command::Delete { id } => {
            let request = DeleteScheduleRequest { schedule_id: id };
            let delete = client
                .call(request, |rpc, q| async move { rpc.schedules().delete_schedule(q).await });
            stopped("Deleted", &delete.await?.schedule.unwrap_or_default())
        }
    }
}

fn stopped(how: &str, job: &Schedule) -> Result {
    output::line(&format!("{how} job {}.", job.id))?;
    if let Some(run) = job.run.as_ref().filter(|run| !run.session_id.is_empty()) {
        let session = qcr_client::show::short_id(&run.session_id);
        output::note(&format!(
            "qcr: its last run goes on; stop it with `qcr session cancel {session}`"
        ));
    }
    Ok(())
}
