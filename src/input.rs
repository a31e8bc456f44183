//! Asking the person at the terminal for a line.

use std::io::{self, IsTerminal, Write};

use qcr_client::show::printable;

use crate::exit::{Error, Result};

/// A line from the terminal. Without one, `usage` says how to give the answer.
pub fn ask(question: &str, usage: &str) -> Result<String> {
    if !io::stdin().is_terminal() {
        return Err(Error::Usage(usage.into()));
    }
    io::stderr().write_all(printable(question).as_bytes())?;
    let answer = io::stdin().lines().next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()));
    Ok(answer.map_err(unreadable)?.trim().into())
}

/// Asks for the yes that `--yes` would give. `purpose` tells a script what that flag is for.
pub fn agrees(question: &str, purpose: &str) -> Result<bool> {
    // What the question is about went to standard output.
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Error::Failed(format!(
            "there is no terminal to ask on; to {purpose}, add --yes"
        )));
    }
    let answer = ask(&format!("{question} [y/N] "), "")?;
    Ok(["y", "yes"].contains(&answer.to_lowercase().as_str()))
}

pub fn unreadable(error: io::Error) -> Error {
    Error::Failed(format!("cannot read the answer: {error}; nothing was changed, so run it again"))
}
