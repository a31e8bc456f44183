//! Letting go of the client that started the daemon.

use std::fs::{self, File};
use std::io;
use std::os::fd::RawFd;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Each session that streams holds a connection. Commands inherit the limit, and some close every
/// descriptor up to it, so it is not raised to the maximum.
const WANTED_DESCRIPTORS: u64 = 10_240;

/// Leaves the client's terminal, and closes what it passed on, so that `qcr | cat` can end.
///
/// Call it before anything is opened and before any thread starts.
#[expect(unsafe_code, reason = "inherited descriptors have no owner that could close them")]
pub fn leave_caller() -> io::Result<()> {
    rustix::process::setsid()?;
    let names = fs::read_dir("/dev/fd")?.map(|entry| entry.map(|entry| entry.file_name()));
    let names = names.collect::<io::Result<Vec<_>>>()?;
    for descriptor in names.iter().filter_map(|name| name.to_str()?.parse::<RawFd>().ok()) {
        if descriptor > 2 {
            // SAFETY: nothing in this process refers to it. The listing's own is closed already,
            // which `close` harmlessly reports.
            unsafe { libc::close(descriptor) };
        }
    }
    Ok(())
}

/// Commands are known by their session, so the daemon must lead one. systemd has seen to that.
pub fn lead_session() {
    if let Err(error) = rustix::process::setsid() {
        tracing::debug!("no new session: {error}");
    }
}

/// The client that started the daemon reads standard error to its end, to learn that all is well.
pub fn signal_ready() -> io::Result<()> {
    let null = File::options().write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(rustix::stdio::dup2_stderr(&null)?)
}

pub fn allow_many_descriptors() -> io::Result<()> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(WANTED_DESCRIPTORS);
    if current.is_some_and(|current| current < wanted) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })?;
    }
    Ok(())
}
