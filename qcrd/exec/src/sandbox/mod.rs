//! Confines a command: bubblewrap on Linux, Seatbelt elsewhere.
//!
//! [`Sandbox::find`] tells whether this machine can do it, and [`Sandbox::confine`] turns a
//! [`Policy`] into the [`Confinement`] that one [`Script`](crate::Script) runs in.

#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod placeholder;
mod policy;
#[cfg(any(test, not(target_os = "linux")))]
#[cfg_attr(target_os = "linux", expect(dead_code, reason = "built here only to be tested"))]
mod seatbelt;
#[cfg(target_os = "linux")]
mod syscalls;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

pub use self::backend::Confinement;
#[cfg(target_os = "linux")]
use self::bubblewrap as backend;
pub use self::policy::{Access, Blank, Policy};
#[cfg(not(target_os = "linux"))]
use self::seatbelt as backend;
use crate::path::find_programs;

static DAEMON_FILES: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Names the directories with this daemon's own files, which no policy needs to list.
pub fn hide_from_sandboxes(directories: &[&Path]) {
    DAEMON_FILES.get_or_init(|| directories.iter().map(PathBuf::from).collect());
}

/// A program that confines commands, and that was seen to work here.
#[derive(Clone, Debug)]
pub struct Sandbox(PathBuf);

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("`{}` is not on PATH", backend::PROGRAM)]
    Missing,
    #[error("`{}` does not work here: {}", backend::PROGRAM, .0)]
    Refused(String),
    #[error("{} is a link, which a command could replace", .0.display())]
    Link(PathBuf),
    #[error("{}: {source}", path.display())]
    Path { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[cfg(target_os = "linux")]
impl SandboxError {
    fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Path { path: path.into(), source }
    }
}

impl Sandbox {
    /// Looks on `path`, but not under `writable`, where a confined command could plant its own.
    ///
    /// A success is final. So a command that was declared as confined cannot find the sandbox
    /// gone a moment later and run without it; it fails to start.
    pub fn find(path: &str, writable: Vec<PathBuf>) -> Result<Self, SandboxError> {
        type Search = (String, Vec<PathBuf>);
        static FOUND: Mutex<BTreeMap<Search, Sandbox>> = Mutex::new(BTreeMap::new());
        let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
        let search = (path.to_owned(), writable);
        if let Some(sandbox) = found.get(&search) {
            return Ok(sandbox.clone());
        }
        let is_safe = |program: &PathBuf| !search.1.iter().any(|root| program.starts_with(root));
        let programs = find_programs(backend::PROGRAM, path).filter(is_safe);
        let program = programs.filter_map(|program| program.canonicalize().ok()).find(is_safe);
        let program = program.ok_or(SandboxError::Missing)?;
        try_out(&program)?;
        Ok(found.entry(search).or_insert(Self(program)).clone())
    }

    /// It blocks.
    pub fn confine(&self, mut policy: Policy) -> Result<Confinement, SandboxError> {
        let own = DAEMON_FILES.get().into_iter().flatten();
        own.filter_map(|path| path.canonicalize().ok())
            .for_each(|path| policy.set(path, Access::Hidden));
        Confinement::new(&self.0, policy)
    }
}

/// Runs a trial command, and gives its own words if it fails.
fn try_out(program: &Path) -> Result<(), SandboxError> {
    let mut policy = Policy::new("/tmp".into());
    // Each kind of access, since an old program may lack one.
    policy.set("/usr".into(), Access::Read);
    policy.set("/var".into(), Access::Hidden);
    let mut command = Confinement::new(program, policy)?.command(Path::new("/"), &[])?;
    let output = command.args(["/bin/sh", "-c", ":"]).output()?;
    if output.status.success() { Ok(()) } else { Err(refusal(&output)) }
}

fn refusal(output: &std::process::Output) -> SandboxError {
    let words = String::from_utf8_lossy(&output.stderr);
    SandboxError::Refused(format!("{} ({})", words.trim(), output.status))
}
