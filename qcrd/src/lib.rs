//! The qcr daemon: sessions behind a gRPC socket.
//!
//! `process` makes this the one daemon of its home, `sessions` gives each active session its task,
//! `grpc` is the door to them, and `daemon` runs it all until it is time to exit.

mod a2a;
mod activity;
mod args;
mod budgets;
mod clock;
mod daemon;
mod error;
mod grpc;
mod inbox;
mod intake;
mod memorix;
mod parts;
mod process;
mod repair;
mod restart;
mod schedules;
mod serve;
mod sessions;
mod site;
mod teams;
mod worktrees;

use std::io::{self, Write};
use std::process::ExitCode;

use crate::args::Args;
pub use crate::daemon::MoreTools;

/// The whole of the `qcrd` program. A daemon of your own passes a function that adds its tools.
pub fn main(more_tools: MoreTools) -> ExitCode {
    main_as(qcr_proto::VERSION, more_tools)
}

/// The same under a release number of your own. Clients replace a daemon only with a higher one.
pub fn main_as(release: &'static str, more_tools: MoreTools) -> ExitCode {
    let result = match Args::read(release) {
        Args { repair: true, .. } => repair::run().map(|()| ExitCode::SUCCESS),
        args => daemon::run(&args, more_tools),
    };
    match result {
        Ok(code) => code,
        Err(error) => {
            tracing::error!("{error}");
            if let Err(error) = writeln!(io::stderr(), "qcrd: {error}") {
                tracing::debug!("nobody reads standard error: {error}");
            }
            ExitCode::FAILURE
        }
    }
}
