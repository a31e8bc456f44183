//! A child that is spoken to through its standard streams.

use std::io;
use std::process::Stdio;

use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use crate::process::Process;
use crate::script::{Error, Script};

/// Take it apart, and keep `process` for as long as the child should live.
pub struct Piped {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    /// A child blocks once this is full, so read it or end the line with `2>/dev/null`.
    pub stderr: ChildStderr,
    pub process: Process,
}

impl Script<'_> {
    /// Starts the command with a pipe on each standard stream.
    pub fn pipe(self) -> Result<Piped, Error> {
        let mut process = self.spawn([Stdio::piped(), Stdio::piped(), Stdio::piped()])?;
        let child = &mut process.child;
        let streams = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) =
            streams.ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
        Ok(Piped { stdin, stdout, stderr, process })
    }
}
