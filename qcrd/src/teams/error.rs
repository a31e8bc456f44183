//! Why a team turns a request down.

use qcr_core::tool::ToolError;
use qcr_store::StoreError;

use crate::sessions::SessionError;
use crate::worktrees::WorktreeError;

/// Each gives the cause and the next step. Most are for the model.
#[derive(Debug, thiserror::Error)]
pub enum TeamError {
    #[error("`{0}` is empty")]
    Empty(&'static str),
    #[error("`{0}` is over {1} characters; put the rest in a file and name that")]
    TooLong(&'static str, usize),
    #[error("A team has at most {1} {0}.")]
    TooMany(&'static str, usize),
    #[error(
        "{0:?} is not a valid name: use up to 40 letters, digits, spaces, `-` and `_`, starting \
         with a letter or a digit."
    )]
    BadName(String),
    #[error("{0:?} is a reserved name; choose another.")]
    ReservedName(String),
    #[error("A teammate named {0:?} already exists; choose another name.")]
    NameTaken(String),
    #[error("Teammate {name:?} not found; the members are {members}.")]
    NoSuchMember { name: String, members: String },
    #[error("{0} has already stopped.")]
    Stopped(String),
    #[error("You are no longer a working member of the team; end your turn.")]
    NotAMember,
    #[error("Cannot send to self; name another member.")]
    ToSelf,
    #[error("The lead is not a teammate; name one that ListTeammates shows.")]
    IsLead,
    #[error(
        "Not sent: you have sent {to} {count} messages since a task was last completed. Get on \
         with the work, or end your turn."
    )]
    TooMuchTalk { to: String, count: u32 },
    #[error("Task {0:?} not found; see ReadTaskList.")]
    NoSuchTask(String),
    #[error("A task with the id {0:?} already exists; choose another id.")]
    TaskExists(String),
    #[error("Task {task} depends on {unknown:?}, which is not found. No task was created.")]
    UnknownDependency { task: String, unknown: String },
    #[error("The dependencies form a cycle: {0}. No task was created.")]
    Cycle(String),
    #[error("TaskAlreadyClaimed: task {task} is already claimed by {by}; take another.")]
    TaskAlreadyClaimed { task: String, by: String },
    #[error("Task {0} is already completed.")]
    TaskCompleted(String),
    #[error(
        "TaskBlocked: task {task} is blocked until {by} is completed. Take another, or end your \
         turn: mail wakes you when it is ready."
    )]
    TaskBlocked { task: String, by: String },
    #[error("Task {0} is not in progress: it must be claimed first.")]
    NotInProgress(String),
    #[error("Task {task} is claimed by {by}, not by you.")]
    NotYours { task: String, by: String },
    #[error("Plan approval is not enabled for you, so go ahead without it.")]
    NoPlanNeeded,
    #[error("{0} has no plan waiting for an answer.")]
    NoPlan(String),
    #[error("The lead did not respond within 5 minutes. End your turn: its answer will wake you.")]
    PlanUnanswered,
    #[error("A planning turn starts no teammates; put them in the plan.")]
    Planning,
    #[error(
        "Task {task} is still in progress: your changes conflict with the lead's in {files}, and \
         nothing was merged. Run `git merge {branch}` in your worktree, resolve the conflicts, \
         commit, and call CompleteTask again."
    )]
    Conflict { task: String, files: String, branch: String },
    #[error("Your worktree has changes, which a read-only teammate cannot merge; tell the lead.")]
    ReadOnlyMerge,
    #[error("ActiveTeammates: {0} still running; wait, or use ShutdownTeammate first.")]
    ActiveTeammates(String),
    #[error("its teammate {name} is still at work; stop the team with `qcr team stop {lead:.8}`")]
    TeammateAtWork { name: String, lead: String },
    #[error(transparent)]
    Worktree(WorktreeError),
    #[error(transparent)]
    Session(#[from] SessionError),
}

impl From<StoreError> for TeamError {
    fn from(error: StoreError) -> Self {
        Self::Session(error.into())
    }
}

impl From<WorktreeError> for TeamError {
    fn from(error: WorktreeError) -> Self {
        match error {
            WorktreeError::Session(error) => Self::Session(error),
            _ => Self::Worktree(error),
        }
    }
}

impl From<TeamError> for ToolError {
    fn from(error: TeamError) -> Self {
        match error {
            TeamError::Empty(_) | TeamError::TooLong(..) => Self::Arguments(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<TeamError> for SessionError {
    fn from(error: TeamError) -> Self {
        match error {
            TeamError::Session(error) => error,
            _ => Self::Part(Box::new(error)),
        }
    }
}
