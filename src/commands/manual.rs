//! `qcr completions` and `qcr manual`: what is generated from the command line's own description.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use clap_complete::Shell;

use crate::exit::{Error, Result};

pub fn completions(mut cli: clap::Command, shell: Shell) -> Result {
    // The generator panics if it cannot write, as into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "qcr", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// Writes the man pages, and the licences of the grammars that the highlighter holds.
pub fn write(cli: clap::Command, share: &Path) -> Result {
    let (man, licenses) = (share.join("man/man1"), share.join("doc/qcr/licenses"));
    let written = [&man, &licenses]
        .into_iter()
        .try_for_each(fs::create_dir_all)
        .and_then(|()| clap_mangen::generate_to(cli, &man))
        .and_then(|()| fs::write(licenses.join("grammars.md"), qcr_tui::grammar_licenses()));
    written.map_err(|error| {
        Error::Failed(format!(
            "cannot write in {}: {error}; name another directory",
            share.display()
        ))
    })
}
