//! Runs one shell command to its end.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::Signal;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::capture::{Capture, Captured};
use crate::group::Group;
use crate::mark::CommandMark;

/// Between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long output is still taken after the shell ends, for the likes of `> >(tee log)`.
const LAST_WORDS: Duration = Duration::from_millis(100);
/// What a pipe holds.
const CHUNK_BYTES: usize = 64 << 10;

/// Nobody is there to page, edit or type a password, whatever the user's shell has set.
const UNATTENDED: &[(&str, &str)] = &[
    ("AWS_PAGER", ""),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("EDITOR", "false"),
    ("GCM_INTERACTIVE", "never"),
    ("GH_EDITOR", "false"),
    ("GH_PAGER", "cat"),
    ("GIT_ASKPASS", ""),
    // `true` accepts a prepared message, so `git rebase --continue` works. An empty one still aborts.
    ("GIT_EDITOR", "true"),
    ("GIT_PAGER", "cat"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GPG_TTY", ""),
    ("MANPAGER", "cat"),
    ("PAGER", "cat"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("SYSTEMD_PAGER", "cat"),
    ("TERM", "dumb"),
    ("VISUAL", "false"),
];

/// A command line for bash, or for sh where `PATH` has no bash.
pub struct Script<'a> {
    pub line: &'a str,
    /// An absolute path.
    pub cwd: &'a Path,
    /// The whole environment: nothing is inherited.
    pub env: Vec<(&'a str, &'a str)>,
    pub timeout: Duration,
}

#[derive(Debug)]
pub struct Finished {
    pub ending: Ending,
    /// Standard output and error, in the order in which they were written.
    pub output: Captured,
    /// Something that the command started still holds its output open.
    pub left_running: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run in {}: {source}", path.display())]
    Directory { path: PathBuf, source: io::Error },
    #[error("the command is longer than the system allows; put it in a file and run that")]
    TooLong,
    #[error("cannot start the shell: {0}")]
    Start(io::Error),
    #[error("lost track of the command, which may have partly run: {0}")]
    Lost(#[from] io::Error),
}

impl Script<'_> {
    /// Returns when the shell ends. What it left in the background runs on until qcrd ends.
    /// Dropping the future kills the whole process group, and what has left it.
    pub async fn run(self, capture: Capture<'_>) -> Result<Finished, Error> {
        let mark = CommandMark::new();
        let (mut shell, pipe) = self.spawn(&mark).map_err(|error| self.explain(error))?;
        let mut group = Group::adopt(shell.id())?;
        let mut output =
            Output { pipe, open: true, chunk: Vec::with_capacity(CHUNK_BYTES), capture };

        let ending = match timeout(self.timeout, output.read_until_exit(&mut shell)).await {
            Ok(status) => {
                let status = status?;
                group.linger();
                mark.spare();
                let signalled = || Ending::Signalled(status.signal().unwrap_or_default());
                status.code().map_or_else(signalled, Ending::Exited)
            }
            Err(_) => {
                group.signal(Signal::TERM);
                // A stopped process acts on TERM only once it runs again.
                group.signal(Signal::CONT);
                let tidy_up = async {
                    output.read_until_exit(&mut shell).await?;
                    output.read_to_end().await
                };
                timeout(GRACE, tidy_up).await.unwrap_or(Ok(()))?;
                drop((group, mark));
                Ending::TimedOut
            }
        };

        match timeout(LAST_WORDS, output.read_to_end()).await {
            Ok(read) => read?,
            Err(_) => output.read_waiting()?,
        }
        if output.open {
            tokio::spawn(discard(output.pipe));
        }
        Ok(Finished { ending, output: output.capture.finish(), left_running: output.open })
    }

    /// With an absolute program and no `pre_exec`, std uses `posix_spawn`, whose cost does not grow
    /// with the daemon's memory as that of `fork` does.
    fn spawn(&self, mark: &CommandMark) -> io::Result<(Child, Receiver)> {
        let (reader, writer) = io::pipe()?;
        let pipe = Receiver::from_owned_fd(reader.into())?;
        let shell = self.shell();
        let child = Command::new(&shell)
            .arg0(shell.file_name().unwrap_or_default())
            .args(["-c", "--", self.line])
            .current_dir(self.cwd)
            .env_clear()
            .envs(self.env.iter().chain(UNATTENDED).copied())
            .envs(mark.variables())
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        Ok((child, pipe))
    }

    fn shell(&self) -> PathBuf {
        let path = self.env.iter().find(|(name, _)| *name == "PATH").map_or("", |(_, path)| path);
        std::env::split_paths(path)
            // A relative entry would let a repository supply the shell.
            .filter(|directory| directory.is_absolute())
            .map(|directory| directory.join("bash"))
            .find(|bash| access(bash, Access::EXEC_OK).is_ok() && bash.is_file())
            .unwrap_or_else(|| "/bin/sh".into())
    }

    /// A failed spawn does not say whether the program or the directory was at fault.
    fn explain(&self, error: io::Error) -> Error {
        match access(self.cwd.join("."), Access::EXEC_OK) {
            Err(cause) => Error::Directory { path: self.cwd.into(), source: cause.into() },
            Ok(()) if error.kind() == io::ErrorKind::ArgumentListTooLong => Error::TooLong,
            Ok(()) => Error::Start(error),
        }
    }
}

/// The pipe that a command prints to, and where its bytes go.
struct Output<'a> {
    pipe: Receiver,
    open: bool,
    chunk: Vec<u8>,
    capture: Capture<'a>,
}

impl Output<'_> {
    async fn read_until_exit(&mut self, shell: &mut Child) -> io::Result<ExitStatus> {
        tokio::select! {
            biased;
            status = shell.wait() => return status,
            read = self.read_to_end() => read?,
        }
        shell.wait().await
    }

    async fn read_to_end(&mut self) -> io::Result<()> {
        while self.open {
            self.pipe.read_buf(&mut self.chunk).await?;
            self.take_chunk();
        }
        Ok(())
    }

    /// On a busy machine a timer can fire before the runtime learns that the pipe has bytes.
    fn read_waiting(&mut self) -> io::Result<()> {
        match rustix::io::read(&self.pipe, rustix::buffer::spare_capacity(&mut self.chunk)) {
            Ok(_) => self.take_chunk(),
            Err(Errno::AGAIN) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn take_chunk(&mut self) {
        self.open = !self.chunk.is_empty();
        self.capture.push(&self.chunk);
        self.chunk.clear();
    }
}

/// Keeps a background process from blocking on a full pipe, or dying of a closed one.
async fn discard(mut pipe: Receiver) {
    if let Err(error) = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await {
        tracing::warn!(%error, "cannot read from a background process");
    }
}
