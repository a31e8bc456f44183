//! The terminal interface of qcr: a thin client, which holds no agent state.
//!
//! `app` runs one loop. It turns keys into `keys::Input` for the screen in front (`chat` or
//! `dashboard`), hands each screen the daemon's answers, and draws the `text::Frame` that the
//! screen makes. A screen never waits: its calls go into its own `tasks::Tasks`, and end with it.
//!
//! Below the screens lie `errands` (commands such as `/rewind`), `setup` (providers and models),
//! `transcript` (events as rows, and the pager), `widgets`, `text` (wrapping, Markdown, diffs)
//! and `terminal`.

mod app;
mod chat;
mod daemon;
mod dashboard;
mod errands;
mod external;
#[cfg(test)]
mod fuzz;
mod fuzzy;
mod keys;
mod locale;
mod screen;
mod setup;
mod tasks;
mod terminal;
mod text;
mod transcript;
mod widgets;

use std::io;

use qcr_client::Client;
use qcr_proto::v1::{Budget, Session, SessionOptions};

rust_i18n::i18n!("locales", fallback = "en");

/// What to show first.
pub enum Start {
    /// A session that is made at its first prompt. With `worktree`, it and each later one get their own.
    New { options: SessionOptions, prompt: Option<String>, worktree: bool },
    /// A session that this shell has taken over, environment included.
    Resume { session: Session, prompt: Option<String> },
    /// A session that keeps the environment it has.
    Attach { session: Session },
    /// Every session.
    Dashboard,
}

/// What the command line asks of the prompts that are sent from this window.
#[derive(Default)]
pub struct Limits {
    /// For each of them.
    pub budget: Option<Budget>,
    /// For the first: what the user asks afterwards is other work.
    pub until: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the terminal: {0}; without one, use `qcr -p`")]
    Terminal(#[from] io::Error),
    #[error(transparent)]
    Client(#[from] qcr_client::Error),
}

/// Runs until the user leaves, which stops no work. Standard input and output must be a terminal.
pub async fn run(client: Client, start: Start, limits: Limits) -> Result<(), Error> {
    locale::follow_environment();
    app::App::open(client, start, limits)?.run().await
}

/// The licences of the grammars that code is highlighted with, in Markdown.
pub fn grammar_licenses() -> String {
    two_face::acknowledgement::listing().to_md()
}
