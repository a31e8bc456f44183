//! A started command, with all that it starts in turn.

use std::io;
use std::os::unix::process::ExitStatusExt;

use tokio::process::Child;

use crate::group::Group;
use crate::mark::CommandMark;

/// Dropping it kills the command's process group, and what has left it.
pub struct Process {
    pub(crate) child: Child,
    pub(crate) group: Group,
    pub(crate) mark: CommandMark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
}

impl Process {
    /// Waits for the shell itself to end.
    pub async fn wait(&mut self) -> io::Result<Ending> {
        let status = self.child.wait().await?;
        let signalled = || Ending::Signalled(status.signal().unwrap_or_default());
        Ok(status.code().map_or_else(signalled, Ending::Exited))
    }
}
