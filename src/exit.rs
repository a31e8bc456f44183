//! How a command ends: its one line of complaint, and its exit status.

use std::io;
use std::process::ExitCode;

use qcr_client::show::printable;
use qcr_proto::v1::Outcome;

use crate::output::note;

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Client(#[from] qcr_client::Error),
    #[error(transparent)]
    Home(#[from] qcr_proto::HomeError),
    #[error(transparent)]
    Tui(#[from] qcr_tui::Error),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
    /// A turn ended in some way other than done.
    #[error("{reason}")]
    Turn { outcome: Outcome, reason: String },
}

pub type Result<T = ()> = std::result::Result<T, Error>;

/// The result of a command that ends as a turn did.
pub fn as_turn(outcome: Outcome, reason: &str) -> Result {
    match outcome {
        Outcome::Done | Outcome::Unspecified => Ok(()),
        _ => Err(Error::Turn { outcome, reason: reason.into() }),
    }
}

pub fn report(result: Result) -> ExitCode {
    let error = match result {
        Ok(()) => return ExitCode::SUCCESS,
        // Whoever reads the output has seen enough, as with `| head`.
        Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            return ExitCode::SUCCESS;
        }
        Err(error) => error,
    };
    note(&format!("qcr: {}", printable(&error.to_string()).replace('\n', " ")));
    ExitCode::from(match error {
        Error::Usage(_) => 2,
        Error::Turn {
            outcome: Outcome::MaxTurns | Outcome::Limit | Outcome::Unattended, ..
        } => 3,
        Error::Turn { outcome: Outcome::Cancelled, .. } => 130,
        _ => 1,
    })
}
