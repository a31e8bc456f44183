//! Runs one shell command to its end.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::Signal;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;
use tokio::time::timeout;

use crate::capture::{Capture, Captured};
use crate::group::Group;
use crate::mark::CommandMark;
use crate::path::find_programs;
use crate::process::{Ending, Process};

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
}

#[derive(Debug)]
pub struct Finished {
    pub ending: Ending,
    /// Standard output and error, in the order in which they were written.
    pub output: Captured,
    /// Something that the command started still holds its output open.
    pub left_running: bool,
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
    pub async fn run(self, limit: Duration, capture: Capture<'_>) -> Result<Finished, Error> {
        let (reader, writer) = io::pipe().map_err(Error::Start)?;
        let pipe = Receiver::from_owned_fd(reader.into()).map_err(Error::Start)?;
        let stdout = writer.try_clone().map_err(Error::Start)?;
        let mut process = self.spawn([Stdio::null(), stdout.into(), writer.into()])?;
        let mut output =
            Output { pipe, open: true, chunk: Vec::with_capacity(CHUNK_BYTES), capture };

        let ending = match timeout(limit, output.read_until_exit(&mut process)).await {
            Ok(ending) => {
                let ending = ending?;
                process.group.linger();
                process.mark.spare();
                ending
            }
            Err(_) => {
                process.group.signal(Signal::TERM);
                // A stopped process acts on TERM only once it runs again.
                process.group.signal(Signal::CONT);
                let tidy_up = async {
                    output.read_until_exit(&mut process).await?;
                    output.read_to_end().await
                };
                timeout(GRACE, tidy_up).await.unwrap_or(Ok(()))?;
                drop(process);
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
    pub(crate) fn spawn(&self, [stdin, stdout, stderr]: [Stdio; 3]) -> Result<Process, Error> {
        let mark = CommandMark::new();
        let shell = self.shell();
        let child = Command::new(&shell)
            .arg0(shell.file_name().unwrap_or_default())
            .args(["-c", "--", self.line])
            .current_dir(self.cwd)
            .env_clear()
            .envs(self.env.iter().chain(UNATTENDED).copied())
            .envs(mark.variables())
            .process_group(0)
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
            .map_err(|error| self.explain(error))?;
        Ok(Process { group: Group::adopt(child.id())?, child, mark })
    }

    fn shell(&self) -> PathBuf {
        let path = self.env.iter().find(|(name, _)| *name == "PATH").map_or("", |(_, path)| path);
        find_programs("bash", path).next().unwrap_or_else(|| "/bin/sh".into())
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
    async fn read_until_exit(&mut self, shell: &mut Process) -> io::Result<Ending> {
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
