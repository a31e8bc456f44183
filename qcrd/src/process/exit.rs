//! Why the daemon exits, and what follows it.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// On purpose, so attached clients leave it stopped.
    Stop,
    /// For this program to take over, or else for one that the caller starts.
    Restart(Option<PathBuf>),
    Idle,
    HomeRemoved,
}

/// The exit status that has systemd or launchd start the daemon again.
pub const START_AGAIN: u8 = 75;
