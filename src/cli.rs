//! The command line, and which command each part of it runs. Doc comments here are the help text.

use std::ffi::OsString;

use clap::{CommandFactory, Parser, Subcommand};
use qcr_client::Client;
use qcr_proto::Home;

use crate::commands::{
    acp, auth, chat, config, cron, daemon, doctor, inbox, job, manual, mcp, models, plugin, serve,
    session, team, trust, usage,
};
use crate::exit::Result;
use crate::flags::{Listing, TurnArgs};
use crate::slips;

const AFTER_HELP: &str = "\
Examples:
  qcr                                   Chat in the terminal
  qcr -p \"fix the failing test\"         Run one turn
  qcr -p \"update the docs\" --detach     Leave it to work, and see `qcr inbox` later
  qcr cron add @daily \"run the tests\"   Do it every day

Exit status: 0 done; 1 failed; 2 wrong usage; 3 stopped by a limit, or a call was denied with
nobody to ask; 130 cancelled.";

/// A coding agent that you can walk away from.
#[derive(Parser)]
#[command(name = "qcr", version, args_conflicts_with_subcommands = true, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub turn: TurnArgs,
}

// In the order of the help: daily work, then the set-up, then what other programs use.
#[derive(Subcommand)]
pub enum Command {
    /// Open a session in the terminal interface, or the dashboard of all sessions
    Attach {
        /// A session's id, the start of it, or its title
        id: Option<String>,
    },
    /// List what waits for you: approvals, questions, plans, failures and finished work
    Inbox(inbox::Args),
    /// Say yes to something in the inbox
    Approve(inbox::Approve),
    /// Say no to something in the inbox
    Deny(inbox::Deny),
    /// Answer a question in the inbox
    Answer(inbox::Answer),
    /// List, show, search, diff, merge, undo, copy or delete sessions
    #[command(subcommand)]
    Session(session::Command),
    /// Run a prompt at set times or when files change, and see how it went
    Cron(cron::Args),
    /// Show a team's members, tasks and mail, or stop its teammates
    Team(team::Args),
    /// List, read or stop commands that run in the background
    #[command(subcommand)]
    Job(job::Command),
    /// Sum up tokens, cache hits and cost
    Usage(usage::Usage),
    /// Save, forget or list the keys for model providers
    #[command(subcommand)]
    Auth(auth::Command),
    /// List models with their context windows and prices
    Models(models::Models),
    /// Read or change settings
    #[command(subcommand)]
    Config(config::Command),
    /// Let this project's own settings take effect, or see the rules saved for it
    Trust(trust::Trust),
    /// Add, list and sign in to MCP servers
    #[command(subcommand)]
    Mcp(mcp::Command),
    /// Install, list, update or remove plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Check the set-up, and say what to mend
    Doctor(Listing),
    /// Turn the daemon's HTTP listener on, for A2A, AG-UI and the web page
    Serve(serve::Args),
    /// Speak the Agent Client Protocol on standard input and output, for an editor
    Acp(acp::Args),
    /// Start, stop or inspect the daemon
    #[command(subcommand)]
    Daemon(daemon::Command),
    /// Print the completion script for a shell
    #[command(
        after_help = "Example:\n  qcr completions bash > ~/.local/share/bash-completion/completions/qcr"
    )]
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
    /// Write the man pages under a directory such as ~/.local/share
    Manual {
        /// It gets man/man1 and doc/qcr
        directory: std::path::PathBuf,
    },
}

pub fn parse() -> Result<Cli> {
    let mut args: Vec<OsString> = Vec::new();
    for arg in std::env::args_os() {
        // `-p "$(cat TODO.md)"` may well start with a dash, and no option has a space in its name.
        let is_prose = arg
            .to_str()
            .and_then(|text| text.split('=').next())
            .is_some_and(|name| name.starts_with('-') && name.contains(char::is_whitespace));
        match args.last_mut() {
            Some(flag) if is_prose && (flag == "-p" || flag == "--print") => {
                flag.push("=");
                flag.push(arg);
            }
            _ => args.push(arg),
        }
    }
    let parsed = Cli::try_parse_from(&args);
    if !parsed.as_ref().is_ok_and(|cli| cli.turn.prompt.is_none()) {
        slips::check_command(&Cli::command(), args.get(1).and_then(|first| first.to_str()))?;
    }
    parsed.map_err(|error| slips::stray_word(&error).unwrap_or_else(|| error.exit()))
}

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
