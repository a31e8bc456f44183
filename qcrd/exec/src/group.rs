//! A process group that lives no longer than its handle, or than qcrd.

use std::io;
use std::sync::{Mutex, PoisonError};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

/// Groups whose shell has ended while something that it started runs on.
static LINGERING: Mutex<Vec<Group>> = Mutex::new(Vec::new());

/// Dropping it kills the group.
pub struct Group {
    id: Pid,
    /// Once the group is seen empty, its id may come to name a stranger's.
    gone: bool,
    #[cfg(target_os = "linux")]
    _tether: Option<tether::Tether>,
}

impl Group {
    /// Takes charge of the group that `leader` was started in. On failure the group is killed.
    pub fn adopt(leader: Option<u32>) -> io::Result<Self> {
        let id = leader.and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(Errno::SRCH)?;
        #[cfg(target_os = "linux")]
        {
            let mut group = Self { id, gone: false, _tether: None };
            group._tether = Some(tether::Tether::new(id)?);
            Ok(group)
        }
        #[cfg(not(target_os = "linux"))]
        Ok(Self { id, gone: false })
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.gone {
            return;
        }
        match kill_process_group(self.id, signal) {
            Ok(()) => {}
            Err(Errno::SRCH) => self.gone = true,
            Err(error) => tracing::warn!(group = ?self.id, %error, "cannot signal a command"),
        }
    }

    /// Lets whatever is left in the group run on until qcrd ends.
    pub fn linger(self) {
        let mut lingering = LINGERING.lock().unwrap_or_else(PoisonError::into_inner);
        lingering.push(self);
        // Sweeping here, and not on a timer, keeps an idle daemon asleep.
        lingering.retain_mut(|group| {
            group.gone |= test_kill_process_group(group.id) == Err(Errno::SRCH);
            !group.gone
        });
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

#[cfg(target_os = "linux")]
mod tether {
    use std::io::{self, PipeReader, PipeWriter};
    use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

    use rustix::process::Pid;

    /// From `<fcntl.h>`; the libc crate lacks it on glibc.
    const F_SETSIG: libc::c_int = 10;

    /// A pipe that makes the kernel kill a group when the pipe closes, as it does on `kill -9`.
    ///
    /// Closing one end raises the I/O signal of the other. Both are armed, since either may close
    /// first. A parent-death signal would reach only the shell, and would need a slow `fork`.
    pub struct Tether {
        _ends: (PipeReader, PipeWriter),
    }

    impl Tether {
        pub fn new(group: Pid) -> io::Result<Self> {
            let (reader, writer) = io::pipe()?;
            for end in [reader.as_fd(), writer.as_fd()] {
                set(end, libc::F_SETOWN, -group.as_raw_pid())?;
                set(end, F_SETSIG, libc::SIGKILL)?;
                set(end, libc::F_SETFL, libc::O_ASYNC)?;
            }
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
}
