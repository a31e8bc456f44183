//! The variables by which qcrd knows its own processes, even after they leave their group.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, UNIX_EPOCH};

use nix::unistd;
use rustix::process::{Pid, getpid};

use crate::processes;

const DAEMON_VARIABLE: &str = "QCR_STARTED_BY";
const COMMAND_VARIABLE: &str = "QCR_COMMAND_ID";
/// A process stuck in the kernel cannot be killed, and must not hold up the daemon.
pub const PATIENCE: Duration = Duration::from_secs(1);

/// Names this daemon among all that ever ran: its pid, and the time of the first call.
pub fn daemon_mark() -> &'static str {
    static MARK: LazyLock<String> = LazyLock::new(|| {
        let started = UNIX_EPOCH.elapsed().unwrap_or_default();
        format!("{}-{}", std::process::id(), started.as_nanos())
    });
    &MARK
}

/// Kills every other process that carries `mark`, and returns how many there were. It blocks.
pub fn end_orphans(mark: &str) -> usize {
    end_carriers(&entry(mark))
}

fn end_carriers(entry: &str) -> usize {
    let started = Instant::now();
    let mut killed = HashSet::new();
    // A process may fork while the table is read, so look again until a pass finds none.
    while started.elapsed() < PATIENCE {
        match processes::kill_carriers(entry) {
            Ok(found) if found.is_empty() => break,
            Ok(found) => killed.extend(found),
            Err(error) => {
                tracing::warn!(%error, "cannot look for leftover processes");
                break;
            }
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    killed.len()
}

/// Whether this daemon started `pid`, directly or not.
///
/// It misses a process that has lost its parents, started a session and cleared its environment.
pub fn is_descendant(pid: u32) -> bool {
    let own = getpid();
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw).filter(|pid| *pid != own);
    pid.is_some_and(|pid| {
        let session = unistd::getsid(Some(unistd::Pid::from_raw(pid.as_raw_pid())));
        session == Ok(unistd::getpid()) || processes::descends(pid, &entry(daemon_mark()))
    })
}

fn entry(mark: &str) -> String {
    format!("{DAEMON_VARIABLE}={mark}")
}

/// Names one command.
///
/// A signal to its group misses the processes that have left it, as even `timeout 60 make` does.
#[derive(Clone)]
pub struct CommandMark {
    entry: String,
}

impl CommandMark {
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let count = NEXT.fetch_add(1, Ordering::Relaxed);
        Self { entry: format!("{COMMAND_VARIABLE}={}-{count}", daemon_mark()) }
    }

    /// What the command's environment must hold.
    pub fn variables(&self) -> [(&str, &str); 2] {
        let id = &self.entry[COMMAND_VARIABLE.len() + 1..];
        [(DAEMON_VARIABLE, daemon_mark()), (COMMAND_VARIABLE, id)]
    }

    /// As it appears in a process's environment.
    pub fn entry(&self) -> &str {
        &self.entry
    }

    /// Kills the processes that carry it. It blocks.
    pub fn end_carriers(&self) {
        end_carriers(&self.entry);
    }
}
