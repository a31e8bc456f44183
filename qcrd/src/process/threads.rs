//! The daemon's two async threads.

use std::io;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

/// Each has one worker. A second would be woken for every few deltas of a reply, which costs more
/// than reading them. Their work is light: files and searches run on threads of their own, and
/// commands in other processes.
pub struct Threads {
    /// Serves clients, however many, without taking time from a turn.
    pub doors: Runtime,
    pub turns: Runtime,
}

impl Threads {
    pub fn start() -> io::Result<Self> {
        let one = |name| {
            Builder::new_multi_thread().worker_threads(1).thread_name(name).enable_all().build()
        };
        Ok(Self { doors: one("doors")?, turns: one("turns")? })
    }

    pub fn stop(self, limit: Duration) {
        self.turns.shutdown_timeout(limit);
        self.doors.shutdown_timeout(limit);
    }
}
