//! The `qcr` program: a thin client of qcrd.

mod acp;
mod balances;
mod cli;
mod commands;
mod exit;
mod flags;
mod input;
mod messages;
mod output;
mod print;
mod questions;
mod service;
mod sessions;
mod slips;
mod teams;

use std::process::ExitCode;

use crate::exit::Error;

fn main() -> ExitCode {
    let cli = match cli::parse() {
        Ok(cli) => cli,
        Err(error) => return exit::report(Err(error)),
    };
    let result = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let result = runtime.block_on(cli::run(cli));
            // A thread may still be waiting for a line from the terminal.
            runtime.shutdown_background();
            result
        }
        Err(error) => Err(Error::Failed(format!("cannot start: {error}; check `ulimit -a`"))),
    };
    exit::report(result)
}
