//! A shell command, and how it is started.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::{Access, access};

use crate::mark::CommandMark;
use crate::path::find_programs;
use crate::process::Process;
use crate::sandbox::Confinement;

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
    pub confinement: Option<Confinement>,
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
    pub(crate) fn spawn(self, [stdin, stdout, stderr]: [Stdio; 3]) -> Result<Process, Error> {
        let mark = CommandMark::new();
        let mut command = self.command(&mark).map_err(Error::Start)?;
        command.args(["-c", "--", self.line]).envs(mark.variables()).current_dir(self.cwd);
        command.process_group(0).stdin(stdin).stdout(stdout).stderr(stderr);
        let child = tokio::process::Command::from(command).spawn();
        Ok(Process::adopt(child.map_err(|error| self.explain(error))?, mark, self.confinement)?)
    }

    /// The shell, yet without arguments.
    fn command(&self, mark: &CommandMark) -> io::Result<Command> {
        let shell = self.shell();
        let env = self.env.iter().chain(UNATTENDED).copied().chain(mark.variables());
        if let Some(confinement) = &self.confinement {
            let mut command = confinement.command(self.cwd, &env.collect::<Vec<_>>())?;
            command.arg(shell);
            return Ok(command);
        }
        // With an absolute program and no `pre_exec`, std uses `posix_spawn`, whose cost does not
        // grow with the daemon's memory as that of `fork` does.
        let mut command = Command::new(&shell);
        command.arg0(shell.file_name().unwrap_or_default()).env_clear().envs(env);
        Ok(command)
    }

    fn shell(&self) -> PathBuf {
        let path = self.env.iter().rfind(|(name, _)| *name == "PATH").map_or("", |(_, path)| path);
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
