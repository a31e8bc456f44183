//! Slips on the command line that would pass for a prompt, or that clap explains badly.

use clap::Command;
use clap::error::{ContextKind, ErrorKind};

use crate::exit::{Error, Result};

/// Refuses a first word such as `status` or `sessions`, so that no paid turn starts by mistake.
pub fn check_command(qcr: &Command, first: Option<&str>) -> Result {
    let Some(word) = first.filter(|word| qcr.find_subcommand(word).is_none()) else {
        return Ok(());
    };
    let mut meant = Vec::new();
    for command in qcr.get_subcommands() {
        let name = command.get_name();
        if word.trim_end_matches('s') == name.trim_end_matches('s') {
            meant.push(format!("`qcr {name}`"));
        } else if let Some(inner) = command.find_subcommand(word) {
            meant.push(format!("`qcr {name} {}`", inner.get_name()));
        }
    }
    if meant.is_empty() {
        return Ok(());
    }
    Err(Error::Usage(format!(
        "{word:?} is not a command; try {}, or send it to the model with `qcr -- {word}`",
        meant.join(" or ")
    )))
}

/// clap takes the second word of a prompt without quotes for a subcommand.
pub fn stray_word(error: &clap::Error) -> Option<Error> {
    let is_conflict = error.kind() == ErrorKind::ArgumentConflict;
    let word = error.get(ContextKind::InvalidSubcommand).filter(|_| is_conflict)?;
    Some(Error::Usage(format!(
        "did not expect \"{word}\"; put a prompt in quotes, as in `qcr \"fix the bug\"`, or a \
         command first, as in `qcr session list`"
    )))
}
