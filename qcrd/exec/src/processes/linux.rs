//! The process table, read from /proc. A process that cannot be read has ended or is another user's.

use std::sync::LazyLock;
use std::{fs, io, iter};

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, getpid, pidfd_open, pidfd_send_signal};

/// Kills the other processes that have `entry` in their environment.
pub fn kill_carriers(entry: &str) -> io::Result<Vec<Pid>> {
    let mut killed = Vec::new();
    for item in fs::read_dir("/proc")? {
        let pid = item?.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
        let Some(pid) = pid.filter(|pid| *pid != getpid() && carries(*pid, entry)) else {
            continue;
        };
        // The descriptor pins one process. Looking again once it is open rules out a reused pid.
        let sent = pidfd_open(pid, PidfdFlags::empty()).and_then(|process| {
            if carries(pid, entry) {
                pidfd_send_signal(process, Signal::KILL)
            } else {
                Err(Errno::SRCH)
            }
        });
        match sent {
            Ok(()) => killed.push(pid),
            Err(Errno::SRCH) => {}
            Err(error) => tracing::warn!(?pid, %error, "cannot end a leftover process"),
        }
    }
    Ok(killed)
}

/// Whether `pid` or an ancestor is a child of this process or carries `entry`.
pub fn descends(pid: Pid, entry: &str) -> bool {
    static OWN_START: LazyLock<u64> =
        LazyLock::new(|| Process::read(getpid()).map_or(0, |own| own.started));
    iter::successors(Process::read(pid), |process| Process::read(process.parent?))
        // Nothing older than the daemon stems from it, which ends most walks at the user's shell.
        .take_while(|process| process.started >= *OWN_START)
        .any(|process| process.parent == Some(getpid()) || carries(process.pid, entry))
}

fn carries(pid: Pid, entry: &str) -> bool {
    fs::read(format!("/proc/{}/environ", pid.as_raw_pid()))
        .is_ok_and(|all| all.split(|byte| *byte == 0).any(|one| one == entry.as_bytes()))
}

struct Process {
    pid: Pid,
    parent: Option<Pid>,
    /// Clock ticks since boot.
    started: u64,
}

impl Process {
    fn read(pid: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
        // The program's name, in parentheses, may hold any bytes.
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        let mut fields = str::from_utf8(after_name).ok()?.split_whitespace();
        let parent = Pid::from_raw(fields.nth(1)?.parse().ok()?);
        Some(Self { pid, parent, started: fields.nth(17)?.parse().ok()? })
    }
}
