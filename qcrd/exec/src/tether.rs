//! Kills a process group when qcrd ends, even by `kill -9`.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::process::Stdio;

use rustix::process::Pid;
use tokio::process::Command;

/// From `<fcntl.h>`; the libc crate lacks it on glibc.
const F_SETSIG: libc::c_int = 10;

/// A pipe whose closing kills a group. A parent-death signal would reach only the shell, and would
/// need a slow `fork`.
pub struct Tether {
    _ends: (PipeReader, PipeWriter),
}

impl Tether {
    /// The kernel does the killing: closing one end raises the I/O signal of the other. Both are
    /// armed, since either may close first.
    pub fn signal(group: Pid) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        for end in [reader.as_fd(), writer.as_fd()] {
            set(end, libc::F_SETOWN, -group.as_raw_pid())?;
            set(end, F_SETSIG, libc::SIGKILL)?;
            set(end, libc::F_SETFL, libc::O_ASYNC)?;
        }
        Ok(Self { _ends: (reader, writer) })
    }

    /// A shell in the group does the killing. The first process of a sandbox ignores an I/O signal,
    /// even KILL, and heeds only one that a process outside sends.
    pub fn watcher(group: Pid) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        Command::new("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM; read -r line; kill -s KILL 0"])
            .env_clear()
            .process_group(group.as_raw_pid())
            .stdin(reader.try_clone()?)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { _ends: (reader, writer) })
    }
}

#[expect(unsafe_code, reason = "no safe wrapper covers F_SETOWN and F_SETSIG")]
fn set(end: BorrowedFd, command: libc::c_int, value: libc::c_int) -> io::Result<()> {
    // SAFETY: the descriptor is open, and these commands take an integer and touch no memory.
    match unsafe { libc::fcntl(end.as_raw_fd(), command, value) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
