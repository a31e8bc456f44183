//! The process table where there is no /proc, read through macOS's `ps`.
//!
//! A pid could be reused in the moment between the listing and the signal.

use std::io;
use std::process::Command;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, getpid, kill_process, test_kill_process_group};

/// Kills the other processes that have `entry` in their environment.
pub fn kill_carriers(entry: &str) -> io::Result<Vec<Pid>> {
    let mut found = carriers(&["-ax"], entry)?;
    found.retain(|pid| match kill_process(*pid, Signal::KILL) {
        Ok(()) => true,
        Err(Errno::SRCH) => false,
        Err(error) => {
            tracing::warn!(?pid, %error, "cannot end a leftover process");
            false
        }
    });
    Ok(found)
}

/// Whether `pid` carries `entry`.
pub fn descends(pid: Pid, entry: &str) -> bool {
    carriers(&["-p", &pid.as_raw_pid().to_string()], entry)
        .inspect_err(|error| tracing::warn!(?pid, %error, "cannot look at a process"))
        .is_ok_and(|found| !found.is_empty())
}

/// The group's id, standing for all its members, while it has any. Running `ps` after every
/// command to find those that left it would cost too much.
pub fn survivors(group: Pid, entry: &str) -> io::Result<Vec<Pid>> {
    Ok(Vec::from_iter(belongs(group, group, entry).then_some(group)))
}

/// Whether `pid` is one of [`survivors`].
pub fn belongs(_pid: Pid, group: Pid, _entry: &str) -> bool {
    test_kill_process_group(group).is_ok()
}

fn carriers(selection: &[&str], entry: &str) -> io::Result<Vec<Pid>> {
    let mut ps = Command::new("/bin/ps");
    let listing = ps.env_clear().args(selection).args(["-Eww", "-o", "pid=,command="]).output()?;
    let carrier = |line: &str| {
        let mut words = line.split_whitespace();
        let pid = Pid::from_raw(words.next()?.parse().ok()?)?;
        (pid != getpid() && words.any(|word| word == entry)).then_some(pid)
    };
    Ok(String::from_utf8_lossy(&listing.stdout).lines().filter_map(carrier).collect())
}
