//! The process table, read from /proc. A process that cannot be read has ended or is another user's.

use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, io, iter};

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, getpid, pidfd_open, pidfd_send_signal};

/// Up to this many pids are tried one by one, which is quicker than reading the whole table.
const FEW: i32 = 200;
/// How long to wait for a process to finish its `exec`.
const EXEC_LIMIT: Duration = Duration::from_millis(100);

/// Kills the other processes that have `entry` in their environment.
pub fn kill_carriers(entry: &str) -> io::Result<Vec<Pid>> {
    let mut killed = Vec::new();
    for pid in all()?.into_iter().filter(|pid| *pid != getpid() && carries(*pid, entry)) {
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

/// The live processes of the command that leads `group` and whose mark is `entry`.
///
/// It runs after every command, so it looks only at the pids given out since the command began.
pub fn survivors(group: Pid, entry: &str) -> io::Result<Vec<Pid>> {
    let load = fs::read_to_string("/proc/loadavg")?;
    let latest = load.split_whitespace().last().and_then(|pid| pid.parse::<i32>().ok());
    let first = group.as_raw_pid();
    let mut pids = match latest.filter(|latest| (first..first + FEW).contains(latest)) {
        Some(latest) => (first..=latest).filter_map(Pid::from_raw).collect(),
        None => all()?,
    };
    pids.retain(|pid| belongs(*pid, group, entry));
    Ok(pids)
}

/// Whether `pid` is one of [`survivors`].
pub fn belongs(pid: Pid, group: Pid, entry: &str) -> bool {
    Process::read(pid).is_some_and(|process| {
        process.is_live && (process.group == Some(group) || carries(pid, entry))
    })
}

fn all() -> io::Result<Vec<Pid>> {
    let pid = |item: fs::DirEntry| Pid::from_raw(item.file_name().to_str()?.parse().ok()?);
    fs::read_dir("/proc")?.filter_map(|item| item.map(pid).transpose()).collect()
}

fn carries(pid: Pid, entry: &str) -> bool {
    let read = || fs::read(format!("/proc/{}/environ", pid.as_raw_pid())).ok();
    let Some(mut all) = read() else { return false };
    // In the middle of `exec` a process shows no environment.
    if all.is_empty() {
        let deadline = Instant::now() + EXEC_LIMIT;
        while Process::read(pid).is_some_and(|it| it.is_in_exec) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
        all = read().unwrap_or_default();
    }
    all.split(|byte| *byte == 0).any(|one| one == entry.as_bytes())
}

struct Process {
    pid: Pid,
    /// Neither a zombie nor a mere thread, which /proc also answers for.
    is_live: bool,
    /// It has memory, but no environment in it yet.
    is_in_exec: bool,
    parent: Option<Pid>,
    group: Option<Pid>,
    /// Clock ticks since boot.
    started: u64,
}

impl Process {
    fn read(pid: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
        // The program's name, in parentheses, may hold any bytes.
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        let fields: Vec<_> = str::from_utf8(after_name).ok()?.split_whitespace().collect();
        let pid_at = |index: usize| {
            fields.get(index)?.parse().ok().filter(|pid| *pid > 0).and_then(Pid::from_raw)
        };
        // A thread has no signal to send on its exit.
        let is_live = *fields.first()? != "Z" && *fields.get(35)? != "-1";
        let started = fields.get(19)?.parse().ok()?;
        let is_in_exec = *fields.get(20)? != "0" && fields.get(48) == Some(&"0");
        Some(Self { pid, is_live, is_in_exec, parent: pid_at(1), group: pid_at(2), started })
    }
}
