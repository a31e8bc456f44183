//! `qcr serve`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use clap::Subcommand;
use qcr_client::show::{mode_name, printable};
use qcr_client::{Client, Shell};
use qcr_proto::v1::{
    GetListenerRequest, Listener, RotateTokenRequest, StartListenerRequest, StopListenerRequest,
};
use serde_json::json;

use crate::exit::{Error, Result};
use crate::flags::{Choices, Listing};
use crate::output::{self, note};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// The port; 0 picks a free one [default: 4200]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The address to listen on; 0.0.0.0 lets other machines connect [default: 127.0.0.1]
    #[arg(long, value_name = "IP", alias = "host", value_parser = address)]
    bind: Option<IpAddr>,
    /// A name or address by which callers reach this machine
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// Also serve this built web page, and print a link that signs in
    #[arg(long, value_name = "DIR")]
    web: Option<PathBuf>,
    #[command(flatten)]
    choices: Choices,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Subcommand)]
enum Command {
    /// Say whether the listener is on, and what it serves
    Status(Listing),
    /// Turn the listener off. Turns that callers started go on
    Stop,
    /// Make a new token, and hang up on every caller
    Rotate(Listing),
}

pub async fn run(client: &Client, args: Args) -> Result {
    match args.command {
        None => start(client, args).await,
        Some(Command::Status(Listing { json })) => {
            let get = client.call(GetListenerRequest {}, |rpc, q| async move {
                rpc.serve().get_listener(q).await
            });
            match get.await?.listener {
                Some(listener) => show(&listener, None, json),
                None if json => Ok(output::json(&json!({ "on": false }))?),
                None => Ok(output::line("the listener is off; turn it on with `qcr serve`")?),
            }
        }
        Some(Command::Stop) => {
            let stop = client.call(StopListenerRequest {}, |rpc, q| async move {
                rpc.serve().stop_listener(q).await
            });
            let was_on = stop.await?.was_on;
            Ok(output::line(if was_on {
                "the listener is off"
            } else {
                "the listener was not on"
            })?)
        }
        Some(Command::Rotate(Listing { json })) => {
            let rotated = client
                .call(
                    RotateTokenRequest {},
                    |rpc, q| async move { rpc.serve().rotate_token(q).await },
                )
                .await?;
            show(&rotated.listener.unwrap_or_default(), Some(&rotated.token), json)
        }
    }
}

async fn start(client: &Client, args: Args) -> Result {
    let Shell { directory, environment } = Shell::current()?;
    let web = args.web.map(|web| {
        let missing = |error| {
            Error::Failed(format!("cannot serve {}: {error}; build the page first", web.display()))
        };
        web.canonicalize().map(|path| path.to_string_lossy().into()).map_err(missing)
    });
    let request = StartListenerRequest {
        directory,
        environment: Some(environment),
        options: Some(args.choices.into()),
        port: args.port.map(u32::from),
        bind: args.bind.map(|address| address.to_string()),
        allowed_hosts: args.allow_host,
        web_directory: web.transpose()?,
    };
    let started =
        client.call(request, |rpc, q| async move { rpc.serve().start_listener(q).await }).await?;
    show(&started.listener.unwrap_or_default(), Some(&started.token), args.listing.json)
}

fn show(listener: &Listener, token: Option<&str>, json: bool) -> Result {
    let Listener { url, address, project, web_directory, problem, .. } = listener;
    let mode = mode_name(listener.approval_mode());
    // A browser sends the fragment to no server.
    let link =
        token.filter(|_| !web_directory.is_empty()).map(|token| format!("{url}/#token={token}"));
    if address.parse().is_ok_and(|address: SocketAddr| !address.ip().is_loopback()) {
        note(&format!(
            "qcr: other machines can reach {address}, and HTTP is not encrypted; use a network that you trust"
        ));
    }
    if json {
        let mut object = json!({
            "on": true, "url": url, "address": address, "project": project, "approval_mode": mode,
        });
        for (key, value) in [("token", token), ("link", link.as_deref())] {
            if let Some(value) = value {
                object[key] = value.into();
            }
        }
        output::json(&object)?;
    } else {
        output::line(&printable(&format!("serving {project} in {mode} mode at {url}")))?;
        token.map_or(Ok(()), |token| output::line(&format!("token: {token}")))?;
        link.map_or(Ok(()), |link| output::line(&format!("page:  {link}")))?;
    }
    if problem.is_empty() { Ok(()) } else { Err(Error::Failed(problem.clone())) }
}

fn address(text: &str) -> std::result::Result<IpAddr, &'static str> {
    match text.trim_matches(['[', ']']) {
        "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        address => {
            address.parse().map_err(|_| "give an IP address without a port, such as 0.0.0.0")
        }
    }
}
