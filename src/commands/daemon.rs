//! `qcr daemon`.

use std::io;
use std::time::{Duration, Instant};

use clap::Subcommand;
use qcr_client::Client;
use qcr_client::show::printable;
use qcr_proto::VERSION;
use qcr_proto::v1::{GetStatusRequest, HelloRequest, StopRequest};
use serde_json::json;

use crate::cli::Listing;
use crate::exit::{Error, Result};
use crate::output::{self, age, line, timestamp};

const EXIT_LIMIT: Duration = Duration::from_secs(10);

#[derive(Subcommand)]
pub enum Command {
    /// Start the daemon, unless it is running
    Start(Listing),
    /// Stop the daemon and its commands. Turns go on if it starts within ten minutes, or else wait in the inbox
    Stop,
    /// Stop the daemon and start it again. Running commands are interrupted; turns and clients carry on
    Restart(Listing),
    /// Show whether the daemon is running; exits with 1 if it is not
    Status(Listing),
    /// Print the end of the daemon's log. QCR_DEBUG=1 at its start makes the log detailed
    Logs {
        /// How many lines
        #[arg(short = 'n', long, value_name = "N", default_value_t = 200)]
        lines: usize,
    },
}

pub async fn run(client: Client, command: Command) -> Result {
    let client = client.accepting_older();
    let running = Client::new(client.home().clone()).accepting_older().never_starting();
    match command {
        Command::Start(listing) => status(&client, listing.json).await,
        Command::Status(listing) => status(&running, listing.json).await,
        Command::Stop => {
            let was_running = stop(&running, false).await?;
            Ok(line(if was_running { "qcrd stopped" } else { "qcrd is not running" })?)
        }
        Command::Restart(listing) => {
            stop(&running, true).await?;
            status(&client, listing.json).await
        }
        Command::Logs { lines } => logs(&client, lines),
    }
}

async fn status(client: &Client, as_json: bool) -> Result {
    let (home, socket) = (client.home(), client.home().socket());
    let asked =
        client.call(GetStatusRequest {}, |rpc, q| async move { rpc.daemon().get_status(q).await });
    let status = match asked.await {
        Err(stopped @ qcr_client::Error::Stopped) if as_json => {
            output::json(
                &json!({"running": false, "pid": null, "version": null, "socket": socket.to_string_lossy()}),
            )?;
            return Err(stopped.into());
        }
        status => status?,
    };
    let rpc = client.rpc().await?;
    let hello = rpc.hello();
    if as_json {
        return Ok(output::json(&json!({
            "running": true,
            "pid": hello.pid,
            "version": hello.version,
            "api_revision": hello.api_revision,
            "socket": socket.to_string_lossy(),
            "home": home.path().to_string_lossy(),
            "log": home.log_file().to_string_lossy(),
            "started_at": timestamp(status.started_at),
            "running_sessions": status.running_sessions,
            "waiting_sessions": status.waiting_sessions,
            "connections": status.connections,
        }))?);
    }
    line(&format!(
        "qcrd {} is running: pid {}, up {}",
        hello.version,
        hello.pid,
        age(status.started_at)
    ))?;
    line(&format!(
        "sessions: {} running, {} waiting for you",
        status.running_sessions, status.waiting_sessions
    ))?;
    line(&printable(&format!("socket: {}\nlog: {}", socket.display(), home.log_file().display())))?;
    if hello.version != VERSION {
        line(&format!(
            "this qcr is {VERSION}; `qcr daemon restart` starts the qcrd installed beside it"
        ))?;
    }
    Ok(())
}

/// Returns once the daemon's process is gone, with whether there was one.
async fn stop(client: &Client, restart: bool) -> Result<bool> {
    // This one connection only: a daemon that an attached client starts next must be left alone.
    let mut daemon = match client.rpc().await {
        Err(qcr_client::Error::Stopped) => return Ok(false),
        rpc => rpc?.daemon(),
    };
    let mut answer = daemon.stop(StopRequest { restart }).await.map(drop);
    let deadline = Instant::now() + EXIT_LIMIT;
    loop {
        match answer.map_err(qcr_client::Error::from) {
            Err(qcr_client::Error::Unreachable(_)) => return Ok(true),
            Err(error) => return Err(error.into()),
            Ok(()) if Instant::now() > deadline => {
                return Err(Error::Failed("qcrd has not exited yet; see `qcr daemon logs`".into()));
            }
            Ok(()) => tokio::time::sleep(Duration::from_millis(2)).await,
        }
        answer = daemon.hello(HelloRequest::default()).await.map(drop);
    }
}

fn logs(client: &Client, count: usize) -> Result {
    let current = client.home().log_file();
    let mut text = String::new();
    for path in [current.with_extension("log.1"), current] {
        match std::fs::read(&path) {
            Ok(bytes) => text += &String::from_utf8_lossy(&bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                return Err(Error::Failed(format!("cannot read {}: {error}", path.display())));
            }
        }
    }
    let lines: Vec<_> = text.lines().collect();
    Ok(lines[lines.len().saturating_sub(count)..]
        .iter()
        .try_for_each(|text| line(&printable(text)))?)
}
