//! All sessions of one daemon.
//!
//! A session has a task only while it works. A command for one that has none loads it from its
//! log, and the task ends as soon as the session is idle or waits for a person.

mod changes;
mod create;
mod delete;
mod envs;
mod error;
mod following;
mod handover;
mod host;
mod jobs;
mod offspring;
mod part;
mod reader;
pub mod records;
pub mod rewind;
mod services;
mod slots;
mod subagents;
mod task;
mod timings;
mod view;
mod workshop;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use qcr_core::agent::Command;
use qcr_core::id::SessionId;
use qcr_core::listener::Listener;
use qcr_core::state::Status;
use qcr_core::steps::Steps;
use qcr_core::toolbox::Toolbox;
use qcr_store::{Row, Store};
use tokio::runtime::Handle;

use self::changes::Changes;
pub use self::changes::Watcher;
pub use self::create::{Choices, NewSession};
pub use self::delete::{Pruning, Verdict};
pub use self::envs::{Environments, SessionEnv};
pub use self::error::{RewindError, SessionError};
pub use self::following::Following;
pub use self::offspring::Offspring;
pub use self::part::{Link, OutsideAgent, Part};
pub use self::reader::{Delta, DeltaKind, News, Reader};
use self::services::Services;
use self::slots::Slot;
use self::subagents::Task;
pub use self::task::Recovery;
pub use self::view::View;
pub use self::workshop::{ModelChoice, Workshop, branch, child_env, gateway};
use crate::activity::Count;

pub struct Sessions {
    services: Arc<Services>,
    recovery: Recovery,
    /// Where their tasks run.
    turns: Handle,
    /// Sessions that have a task or a follower. Commands are sent under this lock, so a task that
    /// finds its queue empty under it can end without losing one.
    slots: Mutex<HashMap<SessionId, Slot>>,
    changes: Arc<Changes>,
    working: Count,
    exiting: AtomicBool,
}

impl Sessions {
    /// `workshop` is given the tools and listeners that act on these sessions.
    pub fn new(
        store: Arc<Store>,
        environments: Environments,
        (link, parts): (Link, Vec<Arc<dyn Part>>),
        workshop: impl FnOnce(&dyn Fn(Toolbox) -> Toolbox, Vec<Box<dyn Listener>>) -> Workshop,
        recovery: Recovery,
        turns: Handle,
    ) -> Arc<Self> {
        Arc::new_cyclic(|sessions| {
            link.0.get_or_init(|| sessions.clone());
            let task = Task(link);
            let add_tools = |tools: Toolbox| {
                let parts = parts.iter().cloned();
                parts.fold(tools.with(task.clone()), |tools, part| part.add_tools(tools))
            };
            let listeners = parts.iter().cloned().filter_map(Part::listener).collect();
            let (workshop, memorix) = (workshop(&add_tools, listeners), Arc::default());
            let on_interrupted = Box::new(move |child| task.cancel(child));
            Self {
                services: Arc::new(Services {
                    store,
                    environments,
                    workshop,
                    memorix,
                    on_interrupted,
                    parts,
                    steps: Steps::default(),
                }),
                recovery,
                turns,
                slots: Mutex::default(),
                changes: Arc::default(),
                working: Count::default(),
                exiting: AtomicBool::new(false),
            }
        })
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.services.store
    }

    pub fn workshop(&self) -> &Workshop {
        &self.services.workshop
    }

    pub fn environments(&self) -> &Environments {
        &self.services.environments
    }

    pub fn memorix(&self) -> &crate::memorix::Memorix {
        &self.services.memorix
    }

    /// Counts the sessions that have a task, and the background jobs.
    pub fn working(&self) -> &Count {
        &self.working
    }

    pub fn steps(&self) -> &Steps {
        &self.services.steps
    }

    pub fn watch(&self) -> Watcher {
        self.changes.watch()
    }

    /// Has each session that is at work in a project under `root` read its rules again.
    pub async fn reconsider(self: &Arc<Self>, root: &std::path::Path) -> Result<(), SessionError> {
        // A worktree has the rules of the project that it came from.
        let main = self.workshop().main_project(root);
        let is_under = |row: &&Row| row.summary.main_project().starts_with(&main);
        // Running ones first: any that stops to ask meanwhile is then among the waiting.
        for status in [Status::Running, Status::Waiting] {
            for row in self.all(status)?.iter().filter(is_under) {
                // The new rules stand, whatever is wrong with one session.
                if let Err(error) =
                    self.send(&row.id, |respond| Command::Reconsider { respond }).await
                {
                    tracing::warn!(session = %row.id, "cannot apply the new rules: {error}");
                }
            }
        }
        Ok(())
    }
}
