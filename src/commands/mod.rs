//! One file for each subcommand.

pub mod acp;
pub mod auth;
mod chat;
pub mod config;
pub mod cron;
pub mod daemon;
mod doctor;
pub mod inbox;
pub mod job;
mod manual;
pub mod mcp;
pub mod models;
pub mod plugin;
pub mod serve;
pub mod session;
pub mod team;
pub mod trust;
pub mod usage;

use clap::CommandFactory;
use qcr_client::Client;
use qcr_proto::Home;

use crate::cli::{Cli, Command};
use crate::exit::Result;

pub async fn run(cli: Cli) -> Result {
    // A package build runs two of them, and must not get a home for it.
    let client = || Home::from_env().map(Client::new);
    match cli.command {
        Some(Command::Completions { shell }) => manual::completions(Cli::command(), shell),
        Some(Command::Manual { directory }) => manual::write(Cli::command(), &directory),
        None => chat::start(client()?, cli.turn).await,
        Some(Command::Attach { id }) => chat::attach(client()?, id).await,
        Some(Command::Session(command)) => session::run(client()?, command).await,
        Some(Command::Job(command)) => job::run(&client()?, command).await,
        Some(Command::Mcp(command)) => mcp::run(&client()?, command).await,
        Some(Command::Inbox(args)) => inbox::run(&client()?, args).await,
        Some(Command::Approve(args)) => inbox::approve(&client()?, args).await,
        Some(Command::Deny(args)) => inbox::deny(&client()?, args).await,
        Some(Command::Auth(command)) => auth::run(&client()?, command).await,
        Some(Command::Models(args)) => models::list(&client()?, args).await,
        Some(Command::Config(command)) => config::run(&client()?, command).await,
        Some(Command::Answer(args)) => inbox::answer(&client()?, args).await,
        Some(Command::Plugin(command)) => plugin::run(&client()?, command).await,
        Some(Command::Doctor(listing)) => doctor::run(&client()?, listing.json).await,
        Some(Command::Usage(args)) => usage::run(&client()?, args).await,
        Some(Command::Trust(args)) => trust::run(&client()?, args).await,
        Some(Command::Cron(args)) => cron::run(&client()?, args).await,
        Some(Command::Team(args)) => team::run(&client()?, args).await,
        Some(Command::Serve(args)) => serve::run(&client()?, args).await,
        Some(Command::Acp(args)) => acp::run(&client()?, args).await,
        Some(Command::Daemon(command)) => daemon::run(client()?, command).await,
    }
}
