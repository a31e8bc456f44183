//! A private loopback that several commands share, so that one can reach another's server.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::{SandboxError, refusal};

/// Past this many, those that no command uses are closed.
const KEPT: usize = 16;

/// A network namespace and the user namespace that owns it, kept alive by these descriptors alone.
pub struct Network {
    user: File,
    net: File,
}

impl Network {
    /// The network of the commands whose temporary folder is `temp`.
    pub fn shared(bwrap: &Path, temp: &Path) -> Result<Arc<Self>, SandboxError> {
        static OPEN: Mutex<BTreeMap<PathBuf, Arc<Network>>> = Mutex::new(BTreeMap::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(network) = open.get(temp) {
            return Ok(network.clone());
        }
        if open.len() >= KEPT {
            open.retain(|_, network| Arc::strong_count(network) > 1);
        }
        Ok(open.entry(temp.into()).or_insert(Arc::new(Self::new(bwrap)?)).clone())
    }

    /// bubblewrap makes it, since some systems let no other program make a user namespace.
    fn new(bwrap: &Path) -> Result<Self, SandboxError> {
        let mut maker = Command::new(bwrap)
            .args(["--unshare-user", "--unshare-net", "--ro-bind", "/", "/"])
            .args(["/bin/sh", "-c", "echo $$; read -r line"])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let line = maker.stdout.take().and_then(|out| BufReader::new(out).lines().next());
        let network = line.map(|pid| Self::of(&pid?));
        // This closes its input, which ends it.
        let output = maker.wait_with_output()?;
        Ok(network.ok_or_else(|| refusal(&output))??)
    }

    fn of(pid: &str) -> io::Result<Self> {
        let open = |kind| File::open(format!("/proc/{pid}/ns/{kind}"));
        Ok(Self { user: open("user")?, net: open("net")? })
    }

    /// Moves the calling process in, which must have one thread. It makes only system calls.
    pub fn enter(&self) -> io::Result<()> {
        move_into_link_name_space(self.user.as_fd(), Some(LinkNameSpaceType::User))?;
        Ok(move_into_link_name_space(self.net.as_fd(), Some(LinkNameSpaceType::Network))?)
    }
}
