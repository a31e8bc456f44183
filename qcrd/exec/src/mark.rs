//! The variable by which qcrd knows its own processes, even after they leave their group.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::{Duration, Instant, UNIX_EPOCH};

use rustix::process::{Pid, getpid, getsid};

use crate::processes;

pub const VARIABLE: &str = "QCR_STARTED_BY";
/// A process stuck in the kernel cannot be killed, and must not hold up the daemon.
const PATIENCE: Duration = Duration::from_secs(1);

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
    let entry = entry(mark);
    let started = Instant::now();
    let mut killed = HashSet::new();
    // A process may fork while the table is read, so look again until a pass finds none.
    while started.elapsed() < PATIENCE {
        match processes::kill_carriers(&entry) {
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
        getsid(Some(pid)) == Ok(own) || processes::descends(pid, &entry(daemon_mark()))
    })
}

fn entry(mark: &str) -> String {
    format!("{VARIABLE}={mark}")
}
