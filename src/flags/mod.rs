//! Flags that several commands share. Doc comments here are the help text.

pub mod budget;

use clap::{Args, ValueEnum};
use qcr_client::show::parse_mode;
use qcr_proto::v1::{ApprovalMode, SessionOptions};

pub use self::budget::{BudgetArgs, SessionBudgetArgs};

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

fn mode(name: &str) -> Result<ApprovalMode, &'static str> {
    parse_mode(name).ok_or("use read-only, suggest, workspace or auto")
}
