//! A started command, with all that it starts in turn.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use nix::unistd;
use rustix::process::{Pid, Signal, kill_process, test_kill_process_group};
use tokio::process::Child;

use crate::group::Group;
use crate::mark::{CommandMark, PATIENCE};
use crate::processes;
use crate::sandbox::Confinement;

/// The longest pause between two looks at a process that has closed its output.
const MAX_PAUSE: Duration = Duration::from_secs(1);

/// Dropping it kills the command's process group, and what has left it.
pub struct Process {
    pub(crate) child: Child,
    group: Group,
    mark: CommandMark,
    confinement: Option<Confinement>,
    /// Nothing of it is left to kill.
    gone: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
}

impl Process {
    pub(crate) fn adopt(
        child: Child,
        mark: CommandMark,
        confinement: Option<Confinement>,
    ) -> io::Result<Self> {
        let group = Group::adopt(child.id(), confinement.is_some())?;
        Ok(Self { group, child, mark, confinement, gone: false })
    }

    /// Waits for the shell itself to end.
    pub async fn wait(&mut self) -> io::Result<Ending> {
        let status = self.child.wait().await?;
        let signalled = || Ending::Signalled(status.signal().unwrap_or_default());
        Ok(status.code().map_or_else(signalled, Ending::Exited))
    }

    /// Waits for what the shell left behind. Call it once the shell and its output have ended.
    pub async fn wait_for_the_rest(&mut self) -> io::Result<()> {
        self.gone |= self.confinement.is_some() && Confinement::ENDS_WITH_OUTPUT;
        let mut pause = Duration::from_millis(1);
        while !self.gone {
            let Some(&survivor) = self.survivors()?.first() else { break };
            while processes::belongs(survivor, self.group.id(), self.mark.entry()) {
                tokio::time::sleep(pause).await;
                pause = MAX_PAUSE.min(pause * 2);
            }
        }
        self.gone = true;
        Ok(())
    }

    /// Sends a signal to each of its processes, once.
    pub(crate) fn signal(&mut self, signal: Signal) -> io::Result<()> {
        if self.gone {
            return Ok(());
        }
        let group = self.group.id();
        let mut strays = self.survivors()?;
        strays.retain(|pid| {
            let own = unistd::getpgid(Some(unistd::Pid::from_raw(pid.as_raw_pid())));
            own.is_ok_and(|own| own.as_raw() != group.as_raw_pid())
        });
        self.group.signal(signal);
        for pid in strays {
            if let Err(error) = kill_process(pid, signal) {
                tracing::debug!(?pid, %error, "cannot signal a process");
            }
        }
        Ok(())
    }

    fn survivors(&mut self) -> io::Result<Vec<Pid>> {
        self.group.check();
        processes::survivors(self.group.id(), self.mark.entry())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.group.signal(Signal::KILL);
        if self.gone {
            return;
        }
        let (group, mark, confinement) =
            (self.group.id(), self.mark.clone(), self.confinement.take());
        let clean_up = move || {
            mark.end_carriers();
            // The sandbox's placeholders must outlast its last process.
            let started = Instant::now();
            while confinement.is_some()
                && test_kill_process_group(group).is_ok()
                && started.elapsed() < PATIENCE
            {
                std::thread::sleep(Duration::from_millis(1));
            }
        };
        // Reading the process table is too slow for an async thread.
        if let Err(error) = std::thread::Builder::new().spawn(clean_up) {
            tracing::warn!(%error, "cannot look for what a command left behind");
        }
    }
}
