//! `qcr [PROMPT]` and `qcr attach`: the ways into the terminal interface.

use std::io::{self, IsTerminal};

use qcr_client::{Client, Shell};
use qcr_tui::{Limits, Start};

use crate::exit::{Error, Result};
use crate::flags::{OneShot, TurnArgs};
use crate::{print, sessions};

/// Opens the terminal interface, or runs one turn if that was asked for or there is no terminal.
pub async fn start(client: Client, args: TurnArgs) -> Result {
    if args.print.is_some() || !has_terminal() {
        return print::run(client, args).await;
    }
    if args.one_shot != OneShot::default() {
        return Err(Error::Usage("that option is for a single turn; add -p".into()));
    }
    let shell = Shell::current()?;
    let resumed = sessions::to_resume(&client, &args, &shell).await?;
    let limits = Limits { budget: args.budget.budget(), until: args.until.clone() };
    let (options, prompt) = (args.options(), args.prompt);
    let start = match resumed {
        None => Start::New { options, prompt, worktree: args.worktree },
        Some(session) => Start::Resume {
            session: sessions::take_over(&client, &session.id, options, &shell).await?,
            prompt,
        },
    };
    Ok(qcr_tui::run(client, start, limits).await?)
}

pub async fn attach(client: Client, query: Option<String>) -> Result {
    let start = match query {
        Some(query) => Start::Attach { session: sessions::find(&client, &query).await? },
        None => Start::Dashboard,
    };
    if !has_terminal() {
        return Err(Error::Usage(
            "attaching needs a terminal; use `qcr session show` or `qcr session wait`".into(),
        ));
    }
    Ok(qcr_tui::run(client, start, Limits::default()).await?)
}

fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}
