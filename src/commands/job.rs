//! `qcr job`.

use std::io::{self, Write};

use clap::Subcommand;
use qcr_client::Client;
use qcr_client::show::{printable, short_id};
use qcr_proto::v1::{Job, JobState, ListJobsRequest, ReadJobRequest, StopJobRequest};
use serde_json::{Value, json};

use crate::exit::Result;
use crate::flags::Listing;
use crate::output::{self, age, brief, note, timestamp};
use crate::sessions;

const FOLLOW_WAIT_MS: u32 = 60_000;

#[derive(Subcommand)]
pub enum Command {
    /// List the running jobs and the latest ended ones
    #[command(alias = "ls")]
    List {
        /// Only this session's: its id, the start of it, or its title
        session: Option<String>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Print a job's latest output
    Read {
        /// As `qcr job list` shows it
        id: String,
        /// Go on printing until the job ends
        #[arg(short, long)]
        follow: bool,
    },
    /// End a job and all that it started
    Stop {
        /// As `qcr job list` shows it
        id: String,
    },
}

pub async fn run(client: &Client, command: Command) -> Result {
    match command {
        Command::List { session, listing } => list(client, session, listing.json).await,
        Command::Read { id, follow } => read(client, id, follow).await,
        Command::Stop { id } => {
            let request = StopJobRequest { job_id: id };
            let stop = client.call(request, |rpc, q| async move { rpc.jobs().stop_job(q).await });
            let job = stop.await?.job.unwrap_or_default();
            Ok(output::line(&format!("job {} {}", job.id, job.status))?)
        }
    }
}

async fn list(client: &Client, session: Option<String>, json: bool) -> Result {
    let session_id = match session {
        Some(query) => sessions::find(client, &query).await?.id,
        None => String::new(),
    };
    let request = ListJobsRequest { session_id };
    let listed = client.call(request, |rpc, q| async move { rpc.jobs().list_jobs(q).await });
    let jobs = listed.await?.jobs;
    if json {
        return Ok(output::json(&jobs.iter().map(to_json).collect())?);
    }
    let row = |job: &Job| {
        let (session, command) = (short_id(&job.session_id).into(), brief(&job.command, 80));
        [job.id.clone(), session, age(job.started_at), job.status.clone(), command]
    };
    let rows: Vec<_> = jobs.iter().map(row).collect();
    Ok(output::table_or(
        "No command runs in the background. Scheduled jobs are in `qcr cron list`.",
        ["JOB", "SESSION", "AGE", "STATUS", "COMMAND"],
        &rows,
    )?)
}

async fn read(client: &Client, job_id: String, follow: bool) -> Result {
    let wait_ms = if follow { FOLLOW_WAIT_MS } else { 0 };
    let mut request = ReadJobRequest { job_id, offset: 0, wait_ms };
    loop {
        let read = client
            .call(request.clone(), |rpc, q| async move { rpc.jobs().read_job(q).await })
            .await?;
        let job = read.job.unwrap_or_default();
        if read.skipped_bytes > 0 {
            let file = printable(&job.output_file);
            note(&format!("qcr: {} bytes left out; see {file}", read.skipped_bytes));
        }
        io::stdout().write_all(printable(&read.text).as_bytes())?;
        io::stdout().flush()?;
        if !follow || job.state() != JobState::Running {
            return Ok(());
        }
        request.offset = read.next_offset;
    }
}

fn to_json(job: &Job) -> Value {
    json!({
        "id": job.id,
        "session_id": job.session_id,
        "command": job.command,
        "directory": job.directory,
        "sandboxed": job.sandboxed,
        "running": job.state() == JobState::Running,
        "exit_code": job.exit_code,
        "status": job.status,
        "started_at": timestamp(job.started_at),
        "ended_at": (job.ended_at > 0).then(|| timestamp(job.ended_at)),
        "output_bytes": job.output_bytes,
        "output_file": job.output_file,
    })
}
