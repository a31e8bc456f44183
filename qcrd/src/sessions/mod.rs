//! All sessions of one daemon.
//!
//! A session has a task only while it works. A command for one that has none loads it from its
//! log, and the task ends as soon as the session is idle or waits for a person.

mod changes;
mod create;
mod delete;
mod envs;
mod error;
mod host;
mod jobs;
mod offspring;
mod part;
mod reader;
pub mod records;
pub mod rewind;
mod services;
mod subagents;
mod task;
mod timings;
mod workshop;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use qcr_core::agent::{Command, Responder};
use qcr_core::feed::{Feed, Live};
use qcr_core::id::SessionId;
use qcr_core::listener::Listener;
use qcr_core::state::{Status, Summary};
use qcr_core::steps::Steps;
use qcr_core::toolbox::Toolbox;
use qcr_store::{Filter, Found, Row, Store, StoreError};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use self::changes::Changes;
pub use self::changes::Watcher;
pub use self::create::{Choices, NewSession};
pub use self::delete::{Pruning, Verdict};
pub use self::envs::{Environments, SessionEnv};
pub use self::error::{RewindError, SessionError};
pub use self::offspring::Offspring;
pub use self::part::{Link, OutsideAgent, Part};
pub use self::reader::{Delta, DeltaKind, News, Reader};
use self::services::Services;
use self::subagents::Task;
pub use self::task::Recovery;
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

struct Slot {
    feed: Arc<Feed>,
    task: Option<mpsc::UnboundedSender<Command>>,
    /// Clients, and a parent that waits for this session.
    holds: u32,
}

/// A session as clients see it.
#[derive(Clone, Default)]
pub struct View {
    pub id: SessionId,
    pub summary: Arc<Summary>,
    pub clients: u32,
    pub fault: Option<String>,
    pub damaged: bool,
}

/// One hold on a session's feed.
pub struct Following {
    pub row: Row,
    pub feed: Arc<Feed>,
    sessions: Arc<Sessions>,
    is_client: bool,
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

    pub fn row(&self, id: &SessionId) -> Result<Row, SessionError> {
        self.store().session(id)?.ok_or_else(|| SessionError::NotFound(id.to_string()))
    }

    /// By id, the start of an id, or title.
    pub fn find(&self, query: &str) -> Result<Row, SessionError> {
        let found =
            if query.trim().is_empty() { Found::None } else { self.store().find(query.trim())? };
        match found {
            Found::One(row) => Ok(*row),
            Found::None => Err(SessionError::NotFound(query.into())),
            Found::Several(rows) => {
                let ids: Vec<_> = rows.iter().map(|row| format!("{:.8}", row.id)).collect();
                Err(SessionError::Ambiguous { query: query.into(), candidates: ids.join(", ") })
            }
        }
    }

    /// The stored row, brought up to date if the session is in memory.
    pub fn view(&self, row: Row) -> View {
        let live = self.slots().get(&row.id).map(|slot| View::of(&row.id, &slot.feed.live()));
        let Row { id, summary, fault, .. } = row;
        live.unwrap_or_else(|| View {
            id,
            summary: Arc::new(summary),
            clients: 0,
            damaged: fault.is_some(),
            fault,
        })
    }

    /// Sends a command to the session's task, which is started if need be, and waits for its response.
    pub async fn send<T>(
        self: &Arc<Self>,
        id: &SessionId,
        command: impl FnOnce(Responder<T>) -> Command,
    ) -> Result<T, SessionError> {
        let (respond, response) = oneshot::channel();
        self.with_task(id, |task| task.send(command(respond)).is_ok())?;
        match response.await {
            Ok(result) => Ok(result?),
            Err(_) if self.exiting.load(Ordering::SeqCst) => Err(SessionError::Exiting),
            Err(_) => Err(SessionError::Crashed),
        }
    }

    pub fn follow(self: &Arc<Self>, id: &SessionId) -> Result<Following, SessionError> {
        let mut following = self.hold(id)?;
        following.is_client = true;
        following.feed.update_state(|live| live.clients += 1);
        self.services.parts.iter().for_each(|part| part.attached(id));
        Ok(following)
    }

    /// How many clients follow the session.
    pub fn clients(&self, id: &SessionId) -> u32 {
        self.slots().get(id).map_or(0, |slot| slot.feed.live().clients)
    }

    /// Keeps the session's feed at hand, without counting as a client.
    pub fn hold(self: &Arc<Self>, id: &SessionId) -> Result<Following, SessionError> {
        let mut slots = self.slots();
        let row = self.row(id)?;
        let slot = self.slot(&mut slots, &row);
        slot.holds += 1;
        Ok(Following { row, feed: slot.feed.clone(), sessions: self.clone(), is_client: false })
    }

    /// Every session in this status.
    pub fn all(&self, status: Status) -> Result<Vec<Row>, StoreError> {
        Ok(self.store().list(&Filter { status: Some(status), ..Filter::default() }, u32::MAX)?.rows)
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

    /// Picks up the turns that the last daemon left.
    pub fn resume_running(self: &Arc<Self>) -> Result<(), StoreError> {
        let unsettled = [self.all(Status::Running)?, self.all(Status::Waiting)?].concat();
        for row in unsettled.into_iter().filter(|row| row.summary.needs_task()) {
            let slot = &mut self.slots();
            self.start_task(self.slot(slot, &row), row);
        }
        Ok(())
    }

    /// Returns once each of those has said whether it goes on, so that a first look at the inbox is whole.
    pub async fn recovered(self: &Arc<Self>) {
        let resumed: Vec<_> = self.slots().keys().cloned().collect();
        // A task takes no command before that, and this one changes nothing.
        let nothing =
            |respond| Command::Configure { options: Default::default(), env: None, respond };
        let answers =
            futures_util::future::join_all(resumed.iter().map(|id| self.send(id, nothing)));
        for error in answers.await.into_iter().filter_map(Result::err) {
            tracing::warn!("a session was not recovered: {error}");
        }
    }

    /// Stops every task where it stands. To the next daemon that is the same as a crash.
    pub async fn shut_down(&self) {
        self.exiting.store(true, Ordering::SeqCst);
        for task in self.slots().values().filter_map(|slot| slot.task.as_ref()) {
            // A task that is gone has stopped already.
            task.send(Command::Shutdown).ok();
        }
        let browsers = self.workshop().browsers.close_all(None);
        tokio::join!(self.workshop().jobs.remove(None), browsers, self.working.none());
        self.workshop().hooks.end_all().await;
        self.memorix().flush().await;
    }

    fn with_task<T>(
        self: &Arc<Self>,
        id: &SessionId,
        then: impl FnOnce(&mpsc::UnboundedSender<Command>) -> T,
    ) -> Result<T, SessionError> {
        let mut slots = self.slots();
        if self.exiting.load(Ordering::SeqCst) {
            return Err(SessionError::Exiting);
        }
        if let Some(task) = slots.get(id).and_then(|slot| slot.task.as_ref()) {
            return Ok(then(task));
        }
        let row = self.row(id)?;
        Ok(then(self.start_task(self.slot(&mut slots, &row), row)))
    }

    fn start_task<'a>(
        self: &Arc<Self>,
        slot: &'a mut Slot,
        row: Row,
    ) -> &'a mpsc::UnboundedSender<Command> {
        let (task, commands) = mpsc::unbounded_channel();
        let (sessions, feed, counted) = (self.clone(), slot.feed.clone(), self.working.add());
        self.turns.spawn(async move {
            let id = row.id.clone();
            let end_if = |done: &dyn Fn() -> bool| sessions.end_task_if(&id, done);
            task::run(&sessions.services, sessions.recovery, row, feed, commands, &end_if).await;
            drop(counted);
        });
        slot.task.insert(task)
    }

    /// Takes the task out of its slot if `done` holds while no command can be sent.
    fn end_task_if(&self, id: &SessionId, done: &dyn Fn() -> bool) -> bool {
        let mut slots = self.slots();
        let done = done();
        if let Some(slot) = slots.get_mut(id).filter(|_| done) {
            slot.task = None;
            drop_if_unused(&mut slots, id, self.workshop());
        }
        done
    }

    fn slot<'a>(&self, slots: &'a mut HashMap<SessionId, Slot>, row: &Row) -> &'a mut Slot {
        slots.entry(row.id.clone()).or_insert_with(|| {
            let (changes, id) = (self.changes.clone(), row.id.clone());
            let summary = Arc::new(row.summary.clone());
            let live = Live {
                summary,
                damaged: row.fault.is_some(),
                fault: row.fault.clone(),
                ..Live::default()
            };
            Slot {
                feed: Arc::new(Feed::new(live, move || changes.announce(&id))),
                task: None,
                holds: 0,
            }
        })
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<SessionId, Slot>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl View {
    pub fn of(id: &SessionId, live: &Live) -> Self {
        let Live { summary, clients, fault, damaged, .. } = live;
        Self {
            id: id.clone(),
            summary: summary.clone(),
            clients: *clients,
            fault: fault.clone(),
            damaged: *damaged,
        }
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        if self.is_client {
            self.feed.update_state(|live| live.clients -= 1);
            self.sessions.services.parts.iter().for_each(|part| part.detached());
        }
        let mut slots = self.sessions.slots();
        slots.entry(self.row.id.clone()).and_modify(|slot| slot.holds -= 1);
        drop_if_unused(&mut slots, &self.row.id, self.sessions.workshop());
    }
}

fn drop_if_unused(slots: &mut HashMap<SessionId, Slot>, id: &SessionId, workshop: &Workshop) {
    if slots.get(id).is_some_and(|slot| slot.task.is_none() && slot.holds == 0)
        && slots.remove(id).is_some_and(|slot| slot.feed.live().summary.status() == Status::Idle)
    {
        workshop.hooks.end(id);
    }
}
