//! qcrd's command line.

use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches};

/// The daemon behind qcr. Clients start it when they need it; see `qcr daemon`.
#[derive(clap::Parser)]
#[command(name = "qcrd")]
pub struct Args {
    /// Leave the caller's terminal, and close standard error once ready
    #[arg(long)]
    pub detach: bool,
    /// Run under systemd or launchd: stay up when idle, and exit with 75 to be restarted
    #[arg(long, conflicts_with = "detach")]
    pub service: bool,
    /// Save what can be read of a damaged database, and exit; see `qcr daemon repair`
    #[arg(long, exclusive = true)]
    pub repair: bool,
    /// Keep sessions in DIR; remove it and exit when standard input closes
    #[arg(long, value_name = "DIR", hide = true)]
    pub ephemeral: Option<PathBuf>,
    /// Standard input is the lock of the daemon before
    #[arg(long, hide = true)]
    pub take_over: bool,
    #[arg(skip)]
    pub release: &'static str,
}

impl Args {
    pub fn read(release: &'static str) -> Self {
        let matches = Self::command().version(release).get_matches();
        Self { release, ..Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) }
    }

    /// The program that the service manager starts, if it started this one.
    pub fn service_program(&self) -> Option<PathBuf> {
        std::env::args_os().next().filter(|_| self.service).map(PathBuf::from)
    }
}
