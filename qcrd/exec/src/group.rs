//! A process group that lives no longer than its handle, or than qcrd.

use std::io;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

#[cfg(target_os = "linux")]
use crate::tether::Tether;

/// Dropping it kills the group.
pub struct Group {
    id: Pid,
    /// Once the group is seen empty, its id may come to name a stranger's.
    gone: bool,
    #[cfg(target_os = "linux")]
    _tether: Option<Tether>,
}

impl Group {
    /// Takes charge of the group that `leader` was started in. On failure the group is killed.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn adopt(leader: Option<u32>, confined: bool) -> io::Result<Self> {
        let id = leader.and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(Errno::SRCH)?;
        #[cfg(target_os = "linux")]
        {
            let mut group = Self { id, gone: false, _tether: None };
            group._tether = Some(if confined { Tether::watcher(id)? } else { Tether::signal(id)? });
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

    pub fn id(&self) -> Pid {
        self.id
    }

    /// Notes whether the group has become empty.
    pub fn check(&mut self) {
        self.gone = self.gone || test_kill_process_group(self.id) == Err(Errno::SRCH);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}
