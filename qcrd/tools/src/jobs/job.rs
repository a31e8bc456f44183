//! One command in the background.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use futures_util::future::OptionFuture;
use qcr_core::event::now;
use qcr_core::id::{SessionId, random_hex};
use qcr_core::tool::{Context, ToolError};
use qcr_exec::{Ending, Running};
use tokio::sync::{Mutex, Notify, watch};

use super::output::Printed;
use crate::support::command::Command;

pub struct Job {
    pub id: String,
    pub session: SessionId,
    pub command: String,
    pub directory: PathBuf,
    pub sandboxed: bool,
    pub started_at: i64,
    pub output_file: PathBuf,
    /// Its end starts no turn.
    pub(super) muted: AtomicBool,
    /// The model holds it while it reads or waits, so an end that it sees is not reported too.
    pub(super) told: Mutex<Told>,
    progress: watch::Sender<Progress>,
    stop: Notify,
}

/// What the model knows of a job.
#[derive(Default)]
pub(super) struct Told {
    pub offset: u64,
    pub end: bool,
}

pub struct Progress {
    pub printed: Printed,
    pub state: State,
    pub ended_at: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    /// How what a command left behind has ended cannot be known.
    Ended(Option<Ending>),
    Stopped,
}

/// How a command came to be a job.
#[derive(Clone, Copy)]
pub enum Origin {
    Started { timeout: Option<Duration> },
    LeftBehind,
}

impl Job {
    pub(super) fn new(command: &Command, cx: &Context) -> Result<Self, ToolError> {
        let made = cx.places.new_output_file();
        let (output_file, file) = made.map_err(ToolError::at(&cx.places.outputs))?;
        let printed = Printed::new(file);
        Ok(Self {
            id: random_hex(8),
            session: cx.session.clone(),
            command: command.line().into(),
            directory: command.directory().into(),
            sandboxed: command.is_sandboxed(),
            started_at: now(),
            output_file,
            muted: AtomicBool::new(false),
            told: Mutex::default(),
            progress: watch::Sender::new(Progress {
                printed,
                state: State::Running,
                ended_at: None,
            }),
            stop: Notify::new(),
        })
    }

    /// Do not hold it for long: the job's output waits meanwhile.
    pub fn progress(&self) -> watch::Ref<'_, Progress> {
        self.progress.borrow()
    }

    pub fn is_running(&self) -> bool {
        self.progress().state == State::Running
    }

    /// Returns once `reached` holds or the job has ended.
    pub async fn until(&self, mut reached: impl FnMut(&Printed) -> bool) {
        let mut changes = self.progress.subscribe();
        // Waiting fails only without a sender, and `self` has one.
        changes.wait_for(|now| now.state != State::Running || reached(&now.printed)).await.ok();
    }

    /// Returns once its processes are gone.
    pub async fn stop(&self) {
        self.stop.notify_one();
        self.until(|_| false).await;
    }

    /// Takes the command's output until it ends, its time is up or it is stopped.
    pub(super) async fn follow(&self, mut running: Running, origin: Origin) {
        let sink = &mut |bytes: &[u8]| self.progress.send_modify(|now| now.printed.push(bytes));
        let (timeout, is_own) = match origin {
            Origin::Started { timeout } => (timeout, true),
            Origin::LeftBehind => (None, false),
        };
        let state = tokio::select! {
            biased;
            () = self.stop.notified() => State::Stopped,
            Some(()) = OptionFuture::from(timeout.map(tokio::time::sleep)) => {
                State::Ended(Some(Ending::TimedOut))
            }
            ending = running.until_gone(sink) => {
                let ending = ending.inspect_err(|error| tracing::warn!(%error, "lost track of a job"));
                State::Ended(ending.ok().filter(|_| is_own))
            }
        };
        if let Err(error) = running.stop(sink).await {
            tracing::warn!(%error, "cannot stop a job gently");
        }
        self.progress.send_modify(|progress| {
            progress.printed.finish();
            (progress.state, progress.ended_at) = (state, Some(now()));
        });
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Running => f.write_str("is running"),
            Self::Ended(Some(Ending::Exited(code))) => write!(f, "exited with code {code}"),
            Self::Ended(Some(Ending::Signalled(signal))) => {
                write!(f, "was killed by signal {signal}")
            }
            Self::Ended(Some(Ending::TimedOut)) => f.write_str("timed out"),
            Self::Ended(None) => f.write_str("ended"),
            Self::Stopped => f.write_str("was stopped"),
        }
    }
}
