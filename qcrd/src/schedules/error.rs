//! Why a request about a schedule fails.

use std::io;

use qcr_store::StoreError;

use super::watch::WatchError;
use super::when::WhenError;
use super::{DISABLE_VARIABLE, MAX_PROMPT_BYTES, MAX_SCHEDULES};
use crate::sessions::SessionError;

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum ScheduleError {
    #[error("no scheduled job has the id {0:?}; see `qcr cron list`")]
    NotFound(String),
    #[error("several scheduled jobs start with {0:?}; give more of the id")]
    Ambiguous(String),
    #[error("job {0} has ended; make a new one with `qcr cron add`")]
    Ended(String),
    #[error("scheduling is disabled by {DISABLE_VARIABLE}; unset it to schedule work")]
    Disabled,
    #[error(
        "this daemon ends with its command, so nothing can be scheduled; leave out --ephemeral"
    )]
    Ephemeral,
    #[error("the maximum of {MAX_SCHEDULES} scheduled jobs is reached; delete one first")]
    Full,
    #[error("the prompt is empty; say what to do")]
    NoPrompt,
    #[error("the prompt is over {} KiB; put it in a file and name that", MAX_PROMPT_BYTES >> 10)]
    LongPrompt,
    #[error("nothing would fire this job; give a schedule, or files to watch")]
    NoTrigger,
    #[error("a sub-agent or teammate cannot schedule work; use the session that it works for")]
    SubAgent,
    #[error("cannot save the job's environment: {0}; check the runtime directory")]
    Environment(io::Error),
    #[error(transparent)]
    When(#[from] WhenError),
    #[error(transparent)]
    Watch(#[from] WatchError),
    #[error(transparent)]
    Session(#[from] SessionError),
}

impl From<StoreError> for ScheduleError {
    fn from(error: StoreError) -> Self {
        Self::Session(error.into())
    }
}
