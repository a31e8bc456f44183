//! Restarting between steps, which is also how an upgrade happens.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use qcr_core::id::SessionId;
use qcr_core::steps::{Hold, Steps};
use semver::Version;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout};

use crate::process::exit::Exit;

/// An upgrade is in no hurry, so replies get this long to finish before they are asked for again.
const UPGRADE_PATIENCE: Duration = Duration::from_secs(60);
const VERSION_LIMIT: Duration = Duration::from_secs(5);

pub struct Restarts {
    pub release: &'static str,
    /// What the service manager would start, if one runs this daemon.
    service_program: Option<PathBuf>,
    steps: Steps,
    exit: UnboundedSender<Exit>,
    /// The restart that waits for its moment.
    pending: Mutex<Option<AbortHandle>>,
}

pub struct Request {
    /// With none the caller starts the next daemon, so the restart is never put off.
    pub program: Option<PathBuf>,
    pub only_if_newer: bool,
    pub now: bool,
}

pub enum Progress {
    Exiting,
    Busy(Vec<SessionId>),
}

#[derive(Debug, thiserror::Error)]
pub enum RestartError {
    #[error("{} does not say which qcrd it is: {cause}; install qcrd again", program.display())]
    Unusable { program: PathBuf, cause: String },
    #[error(
        "qcrd {running} is running, and {} is {found}; to go back to that, run `qcr daemon stop` first",
        program.display()
    )]
    Older { running: &'static str, program: PathBuf, found: Version },
    #[error("{} is qcrd {found}, which is running already", program.display())]
    Same { program: PathBuf, found: Version },
}

impl Restarts {
    pub fn new(
        release: &'static str,
        service_program: Option<PathBuf>,
        steps: Steps,
        exit: UnboundedSender<Exit>,
    ) -> Self {
        Self { release, service_program, steps, exit, pending: Mutex::default() }
    }

    pub fn stop(&self) {
        // With nobody left to receive it, the daemon is exiting already.
        self.exit.send(Exit::Stop).ok();
    }

    pub fn is_pending(&self) -> bool {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner).is_some()
    }

    /// Returns within seconds, whatever the sessions are doing.
    pub async fn request(&self, request: Request) -> Result<Progress, RestartError> {
        let Request { program, only_if_newer, now } = request;
        // Only the first client after an upgrade waits to see whether it happens at once.
        if only_if_newer && self.is_pending() {
            return Ok(Progress::Busy(self.steps.busy()));
        }
        let program = program.map(|asked| self.service_program.clone().unwrap_or(asked));
        if let Some(program) = &program {
            self.check(program, only_if_newer).await?;
        }
        let patience = if only_if_newer { UPGRADE_PATIENCE } else { Duration::ZERO };
        let (cut_at, may_wait) = (Instant::now() + patience, program.is_some());
        let (steps, exit) = (self.steps.clone(), self.exit.clone());
        let leave = move |hold: Option<Hold>| {
            // No step begins from here to the end of the process.
            std::mem::forget(hold);
            exit.send(Exit::Restart(program)).ok();
        };
        let hold = if now { None } else { steps.try_drain(cut_at).await };
        if now || hold.is_some() {
            leave(hold);
            return Ok(Progress::Exiting);
        }
        if may_wait {
            tracing::info!("restarting once the commands that are running have ended");
            let later = tokio::spawn(async move { leave(Some(drain(&steps, cut_at).await)) });
            let mut pending = self.pending.lock().unwrap_or_else(PoisonError::into_inner);
            pending.replace(later.abort_handle()).inspect(AbortHandle::abort);
        }
        Ok(Progress::Busy(self.steps.busy()))
    }

    /// Asking the program itself is what rules out a loop of restarts, and a step back.
    async fn check(&self, program: &Path, only_if_newer: bool) -> Result<(), RestartError> {
        let unusable = |cause| RestartError::Unusable { program: program.into(), cause };
        let found = release_of(program).await.map_err(|error| unusable(error.to_string()))?;
        let own = Version::parse(self.release).map_err(|error| unusable(error.to_string()))?;
        let program = program.into();
        if found < own {
            Err(RestartError::Older { running: self.release, program, found })
        } else if found == own && only_if_newer {
            Err(RestartError::Same { program, found })
        } else {
            Ok(())
        }
    }
}

async fn drain(steps: &Steps, cut_at: Instant) -> Hold {
    loop {
        steps.outlast(cut_at).await;
        if let Some(hold) = steps.try_drain(cut_at).await {
            return hold;
        }
    }
}

async fn release_of(program: &Path) -> Result<Version, Box<dyn std::error::Error + Send + Sync>> {
    let mut command = tokio::process::Command::new(program);
    let asked = command.arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
    let said = String::from_utf8(timeout(VERSION_LIMIT, asked).await??.stdout)?;
    Ok(said.trim().trim_start_matches("qcrd ").parse()?)
}
