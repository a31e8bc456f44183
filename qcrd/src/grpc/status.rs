//! How errors become gRPC statuses. An error that only one service meets gets its code there.

use qcr_core::agent::CommandError;
use qcr_providers::SetupError;
use tonic::{Code, Request, Response, Status};

use crate::process::socket::Peer;
use crate::sessions::SessionError;

pub type Reply<T> = Result<Response<T>, Status>;

impl From<SessionError> for Status {
    fn from(error: SessionError) -> Self {
        let code = match &error {
            SessionError::NotFound(_)
            | SessionError::Deleted
            | SessionError::Command(CommandError::NotOpen) => Code::NotFound,
            SessionError::Ambiguous { .. } => Code::InvalidArgument,
            SessionError::Busy(_)
            | SessionError::Part(_)
            | SessionError::Rewind(_)
            | SessionError::Setup(_)
            | SessionError::Command(
                CommandError::NotQueued
                | CommandError::MidTurn
                | CommandError::NeedsWords
                | CommandError::Work(_),
            ) => Code::FailedPrecondition,
            SessionError::Command(CommandError::QueueFull) => Code::ResourceExhausted,
            SessionError::Command(CommandError::Unreadable(_)) => Code::DataLoss,
            SessionError::Exiting => Code::Unavailable,
            SessionError::Crashed
            | SessionError::CheckpointsLeft(_)
            | SessionError::SpaceLeft(_)
            | SessionError::OutputsLeft { .. }
            | SessionError::Store(_)
            | SessionError::Command(CommandError::Save(_)) => Code::Internal,
        };
        with_code(code, &error)
    }
}

pub fn provider_status(error: SetupError) -> Status {
    let code = match error {
        SetupError::UnknownProvider { .. } | SetupError::NotSaved { .. } => Code::NotFound,
        SetupError::BadKey { .. } | SetupError::BadKeyName { .. } | SetupError::EmptyKey { .. } => {
            Code::InvalidArgument
        }
        _ => Code::FailedPrecondition,
    };
    with_code(code, &error)
}

/// A status travels in a header, which has room for one line of the user's text.
pub fn with_code(code: Code, error: &impl ToString) -> Status {
    Status::new(code, qcr_core::text::one_line(&error.to_string(), 1_000))
}

/// For `map_err`, on any error that a [`SessionError`] can hold.
pub fn status(error: impl Into<SessionError>) -> Status {
    error.into().into()
}

/// The request's message, unless it comes from a command that this daemon ran. Such a command could
/// otherwise approve its own calls, or start a session with looser rules.
pub fn from_person<T>(request: Request<T>) -> Result<T, Status> {
    match request.extensions().get::<Peer>() {
        Some(Peer { is_own_child: false }) => Ok(request.into_inner()),
        _ => Err(Status::permission_denied(
            "a command that qcr runs may not direct the same daemon; use your own terminal, or --ephemeral",
        )),
    }
}
