//! The command line. Doc comments here are the help text.

use std::ffi::OsString;

use clap::{Args, Parser, Subcommand, ValueEnum};
use qcr_client::show::parse_mode;
use qcr_proto::v1::{ApprovalMode, SessionOptions};

use crate::budget::{BudgetArgs, SessionBudgetArgs};
use crate::commands::{auth, daemon, inbox, models, session};

const EXIT_STATUS: &str = "Exit status: 0 done; 1 failed; 2 wrong usage; 3 stopped by a limit, or a call \
    was denied with nobody to ask; 130 cancelled.";

/// A coding agent that you can walk away from.
#[derive(Parser)]
#[command(name = "qcr", version, args_conflicts_with_subcommands = true, after_help = EXIT_STATUS)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub turn: TurnArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// Open a session in the terminal interface, or the dashboard of all sessions
    Attach {
        /// A session's id, the start of it, or its title
        id: Option<String>,
    },
    /// List, search, show, copy, wait for, cancel or delete sessions
    #[command(subcommand)]
    Session(session::Command),
    /// List, read or stop commands that run in the background
    #[command(subcommand)]
    Job(crate::commands::job::Command),
    /// Add, list and sign in to MCP servers
    #[command(subcommand)]
    Mcp(crate::commands::mcp::Command),
    /// List what waits for you: approvals, questions, plans, failures and finished work
    Inbox(inbox::Args),
    /// Say yes to something in the inbox
    Approve(inbox::Approve),
    /// Say no to something in the inbox
    Deny(inbox::Deny),
    /// Save, forget or list the keys for model providers
    #[command(subcommand)]
    Auth(auth::Command),
    /// List models with their context windows and prices
    Models(models::Models),
    /// Read or change settings
    #[command(subcommand)]
    Config(crate::commands::config::Command),
    /// Answer a question in the inbox
    Answer(inbox::Answer),
    /// Install, list, update or remove plugins
    #[command(subcommand)]
    Plugin(crate::commands::plugin::Command),
    /// Check the set-up, and say what to mend
    Doctor(Listing),
    /// Sum up tokens, cache hits and cost
    Usage(crate::commands::usage::Usage),
    /// Let this project's own settings take effect, or see the rules saved for it
    Trust(crate::commands::trust::Trust),
    /// Schedule work, and see how it went
    Cron(crate::commands::cron::Args),
    /// Show a team's members, tasks and mail
    Team(crate::commands::team::Args),
    /// Turn the daemon's HTTP listener on, for A2A, AG-UI and the web page
    Serve(crate::commands::serve::Args),
    /// Speak the Agent Client Protocol on standard input and output, for an editor
    Acp(crate::commands::acp::Args),
    /// Start, stop or inspect the daemon
    #[command(subcommand)]
    Daemon(daemon::Command),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages under a directory such as ~/.local/share
    Manual { directory: std::path::PathBuf },
}

#[derive(Args, Default)]
pub struct TurnArgs {
    /// What to do. Without -p, this opens the terminal interface
    pub prompt: Option<String>,
    /// Run one turn, print its answer and exit. Piped input is added to the prompt
    #[arg(short, long, value_name = "PROMPT")]
    pub print: Option<Option<String>>,
    /// Go on with this project's latest session
    #[arg(short, long = "continue", conflicts_with = "resume")]
    pub continue_: bool,
    /// Go on with a session, by its id, the start of it, or its title
    #[arg(short, long, value_name = "ID")]
    pub resume: Option<String>,
    /// Work in a fresh git worktree; `qcr session merge` brings the work home
    #[arg(short, long, conflicts_with_all = ["continue_", "resume", "ephemeral"])]
    pub worktree: bool,
    #[command(flatten)]
    pub choices: Choices,
    #[command(flatten)]
    pub session_budget: SessionBudgetArgs,
    #[command(flatten)]
    pub budget: BudgetArgs,
    /// Go on, within the budget, until this shell command passes
    #[arg(long, value_name = "COMMAND")]
    pub until: Option<String>,
    #[command(flatten)]
    pub one_shot: OneShot,
}

/// Choices that a session keeps.
#[derive(Args, Clone, Default)]
pub struct Choices {
    /// The model, as MODEL or PROVIDER:MODEL
    #[arg(short, long)]
    model: Option<String>,
    /// The provider, such as openai, anthropic or ollama
    #[arg(long)]
    provider: Option<String>,
    /// What may happen without asking: read-only, suggest, workspace or auto
    #[arg(long, value_name = "MODE", value_parser = mode)]
    approval_mode: Option<ApprovalMode>,
    /// Instructions to add to the system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system_prompt: Option<String>,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "With -p")]
pub struct OneShot {
    /// What to print [default: text]
    #[arg(long, value_name = "FORMAT")]
    pub output_format: Option<Format>,
    /// Print the session's id and return, while the turn goes on
    #[arg(long)]
    pub detach: bool,
    /// Stop after this many replies from the model
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_turns: Option<u32>,
    /// Use a private daemon that keeps nothing and ends with this command
    #[arg(long, conflicts_with_all = ["detach", "continue_", "resume"])]
    pub ephemeral: bool,
    /// Trust the project for this run alone, as `qcr trust` would
    #[arg(long)]
    pub trust_project: bool,
    /// With stream-json: also print text as it streams
    #[arg(long)]
    pub include_partial_messages: bool,
    /// Also show the start of each tool's result on standard error
    #[arg(long)]
    pub verbose: bool,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    /// The answer
    #[default]
    Text,
    /// One object when the turn ends
    Json,
    /// One object on a line for each message, then the result
    StreamJson,
}

#[derive(Args)]
pub struct Listing {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl From<Choices> for SessionOptions {
    fn from(Choices { model, provider, approval_mode, system_prompt }: Choices) -> Self {
        Self {
            model,
            provider,
            approval_mode: approval_mode.map(i32::from),
            system_prompt,
            title: None,
            budget: None,
        }
    }
}

impl TurnArgs {
    pub fn options(&self) -> SessionOptions {
        SessionOptions { budget: self.session_budget.budget(), ..self.choices.clone().into() }
    }
}

pub fn parse() -> Cli {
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
    Cli::parse_from(args)
}

fn mode(name: &str) -> Result<ApprovalMode, &'static str> {
    parse_mode(name).ok_or("use read-only, suggest, workspace or auto")
}
