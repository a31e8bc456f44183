//! `qcr daemon`.

use std::io;
use std::time::Duration;

use clap::Subcommand;
use qcr_client::restart::{self, Departure};
use qcr_client::service::Service;
use qcr_client::show::{printable, short_id};
use qcr_client::{Client, daemon_program};
use qcr_proto::v1::{GetStatusRequest, RestartRequest};
use qcr_proto::{Home, VERSION};
use serde_json::json;

use crate::exit::{Error, Result};
use crate::flags::Listing;
use crate::output::{self, age, line, note, timestamp};
use crate::service;

/// A server in the background never ends, and a script must not hang on it.
const RESTART_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Subcommand)]
pub enum Command {
    /// Start the daemon, unless it is running
    Start(Listing),
    /// Stop the daemon and its commands. Turns go on if it starts within ten minutes, or else wait in the inbox
    Stop,
    /// Restart the daemon once no command is running. Turns and clients carry on
    Restart {
        /// Interrupt running commands instead of waiting for them
        #[arg(long)]
        now: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// Run the daemon as a systemd or launchd service, so that it comes back after a reboot
    Install,
    /// Remove that service
    Uninstall,
    /// Stop the daemon, and copy all that can be read of a damaged database into a new one
    Repair,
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
    let upgrading = client.clone();
    let client = client.accepting_older();
    let running = Client::new(client.home().clone()).accepting_older().never_starting();
    match command {
        Command::Start(listing) => status(&upgrading, listing.json).await,
        Command::Status(listing) => status(&running, listing.json).await,
        Command::Stop => stop(client.home()).await,
        Command::Repair => repair(client.home()).await,
        Command::Install => service::install(&client).await,
        Command::Uninstall => service::uninstall(&client).await,
        Command::Restart { now, listing } => {
            replace(client.home(), now).await?;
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
    let service = Service::installed(home).map(|service| service.name);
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
            "restart_pending": status.restart_pending,
            "service": service,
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
    if let Some(name) = service {
        line(&format!("service: {name}"))?;
    }
    if status.restart_pending {
        line("it restarts when the commands that it runs have ended")?;
    }
    if hello.version != VERSION {
        line(&format!("this qcr is {VERSION}"))?;
    }
    Ok(())
}

async fn stop(home: &Home) -> Result {
    let daemon = Client::running(home).await?;
    if let Some(daemon) = &daemon {
        restart::stop(daemon.clone()).await?;
    }
    if let Some(service) = Service::installed(home) {
        service.stop().await.map_err(qcr_client::Error::from)?;
    }
    Ok(line(if daemon.is_some() { "qcrd stopped" } else { "qcrd is not running" })?)
}

/// It is no RPC, since no daemon may have the database open, and perhaps none can.
async fn repair(home: &Home) -> Result {
    stop(home).await?;
    let program = daemon_program();
    let mut repair = std::process::Command::new(&program);
    let done = repair.arg("--repair").env("QCR_HOME", home.path()).stdout(io::stdout()).output();
    let done =
        done.map_err(|error| Error::Failed(format!("cannot run {}: {error}", program.display())))?;
    if done.status.success() {
        return Ok(());
    }
    let complaint = String::from_utf8_lossy(&done.stderr);
    Err(Error::Failed(format!(
        "the repair failed: {}",
        complaint.trim().trim_start_matches("qcrd: ")
    )))
}

async fn replace(home: &Home, now: bool) -> Result {
    let Some(daemon) = Client::running(home).await? else { return Ok(()) };
    let program = daemon_program().to_string_lossy().into();
    let request = RestartRequest { program, only_if_newer: false, now };
    let Departure::Busy(ids) = restart::restart(daemon.clone(), request).await? else {
        return Ok(());
    };
    let ids: Vec<_> = ids.iter().map(|id| short_id(id)).collect();
    note(&format!("waiting for commands to end in: {}; --now interrupts them", ids.join(", ")));
    match restart::until_gone(daemon, RESTART_PATIENCE).await {
        Err(qcr_client::Error::NotExited) => Err(Error::Failed(
            "qcrd restarts by itself when they have ended; `qcr job list` shows those in the background"
                .into(),
        )),
        result => Ok(result?),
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
