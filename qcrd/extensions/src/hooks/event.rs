//! The moments at which hooks run.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum HookEvent {
    SessionStart,
    SessionEnd,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    Stop,
    SubagentStop,
    PreCompact,
    Notification,
}

impl HookEvent {
    pub fn default_timeout(self) -> Duration {
        match self {
            Self::SessionEnd => Duration::from_millis(1_500),
            Self::UserPromptSubmit => Duration::from_secs(30),
            _ => Duration::from_secs(600),
        }
    }

    pub fn is_about_a_call(self) -> bool {
        use HookEvent::{PermissionRequest, PostToolUse, PostToolUseFailure, PreToolUse};
        matches!(self, PreToolUse | PermissionRequest | PostToolUse | PostToolUseFailure)
    }

    /// Whether exit code 2 stops something, or reaches the model.
    pub fn takes_objections(self) -> bool {
        use HookEvent::{Notification, PermissionRequest, SessionEnd, SessionStart};
        !matches!(self, SessionStart | SessionEnd | PermissionRequest | Notification)
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
