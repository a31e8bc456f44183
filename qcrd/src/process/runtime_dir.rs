//! Where the daemon keeps what must not outlive a reboot.

use std::path::{Path, PathBuf};

/// A private directory that a reboot empties, in memory where the system has such a place.
pub fn runtime_dir() -> PathBuf {
    let in_memory = [dirs::runtime_dir(), Some("/dev/shm".into())];
    let base = in_memory.into_iter().flatten().find(|dir| is_writable(dir));
    base.unwrap_or_else(std::env::temp_dir)
        .join(format!("qcr-{}", rustix::process::geteuid().as_raw()))
}

fn is_writable(directory: &Path) -> bool {
    rustix::fs::access(directory, rustix::fs::Access::WRITE_OK).is_ok()
}
