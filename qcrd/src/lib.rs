//! The qcr daemon: sessions behind a gRPC socket.
//!
//! `process` makes this the one daemon of its home, `sessions` gives each active session its task,
//! `grpc` is the door to them, and `daemon` runs it all until it is time to exit.

mod activity;
mod daemon;
mod error;
mod grpc;
mod memorix;
mod process;
mod sessions;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// The daemon behind qcr. Clients start it when they need it; see `qcr daemon`.
#[derive(Parser)]
#[command(name = "qcrd", version)]
struct Args {
    /// Leave the caller's terminal, and close standard error once ready
    #[arg(long)]
    detach: bool,
    /// Keep sessions in DIR; remove it and exit when standard input closes
    #[arg(long, value_name = "DIR", hide = true)]
    ephemeral: Option<PathBuf>,
}

/// The whole of the `qcrd` program.
pub fn main() -> ExitCode {
    match daemon::run(&Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            if let Err(error) = writeln!(io::stderr(), "qcrd: {error}") {
                tracing::debug!("nobody reads standard error: {error}");
            }
            ExitCode::FAILURE
        }
    }
}
