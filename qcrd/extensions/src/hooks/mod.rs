//! Hooks: the user's programs, run at points of a session with Claude Code's protocol.
//!
//! They are read with the settings, once a turn. A session that has none is not known here, and
//! costs one look-up in a map at each point.

mod answer;
mod config;
mod event;
mod filter;
mod job;
mod points;
mod private;
mod run;
mod session;
mod transcript;
mod translate;

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;
use qcr_core::agent::Kit;
use qcr_core::event::{Entry, Event, Origin, QuestionKind};
use qcr_core::id::SessionId;
use qcr_core::listener::{Listener, Point, Ruling};
use qcr_core::state::{State, Status, Summary};
use qcr_core::tool::Context;
use serde_json::json;
use tokio::task::JoinSet;

pub use self::config::Configured;
use self::event::HookEvent;
use self::points::Moment;
use self::session::Session;
use crate::names::to_claude;

/// Of the faults in hook files, a turn shows this many.
const MAX_WARNINGS: usize = 20;
/// `CLAUDE_ENV_FILE`, among the session's outputs.
const ENV_FILE: &str = "environment.sh";

/// The hooks of all open sessions. Cheap to clone.
#[derive(Clone, Default)]
pub struct Hooks(Arc<Mutex<Open>>);

#[derive(Default)]
struct Open {
    sessions: HashMap<SessionId, Arc<Session>>,
    /// SessionEnd hooks that are running.
    ending: JoinSet<()>,
}

impl Hooks {
    /// Reads a session's hooks as they are now, and adds their faults to the kit's warnings.
    pub fn equip(&self, id: &SessionId, origin: Option<&Origin>, mut kit: Kit) -> Kit {
        let configured = Configured::load(&kit.places, &kit.settings);
        kit.warnings.extend(configured.problems.iter().take(MAX_WARNINGS).map(|p| p.to_string()));
        if configured.count() == 0 {
            self.open().sessions.remove(id);
            return kit;
        }
        let (parent, agent) = match origin {
            Some(Origin::Parent { session, name, .. }) => (Some(session), Some(name.clone())),
            _ => (None, None),
        };
        let env_file = kit.places.outputs.join(ENV_FILE);
        let env = kit.env.clone();
        if configured.has(HookEvent::SessionStart)
            && let Err(error) = source_before_commands(&env_file, parent, &mut kit)
        {
            kit.warnings.push(format!("cannot write {} for hooks: {error}", env_file.display()));
        }
        let mut open = self.open();
        let session = Session {
            id: id.clone(),
            agent,
            configured,
            places: kit.places.clone(),
            env,
            env_file,
            mode: kit.settings.approval_mode,
            tools: kit.tools.clone(),
            memory: open.sessions.get(id).map(|known| known.memory.clone()).unwrap_or_default(),
        };
        open.sessions.insert(id.clone(), Arc::new(session));
        kit
    }

    /// Sees what a session has committed. `summary` is its state after that.
    pub fn note(&self, id: &SessionId, entries: &[Entry], summary: &Summary) {
        // A sub-agent's questions are asked again by its parent.
        let Some(session) = self.session(id).filter(|session| session.agent.is_none()) else {
            return;
        };
        for entry in entries {
            match &entry.event {
                Event::Compacted(_) => session.memory().compacted = true,
                Event::TurnEnded(_) => session.memory().intents.clear(),
                _ => {}
            }
            if let Some((kind, message)) = notification(&entry.event, summary) {
                let fields =
                    json!({"notification_type": kind, "message": message, "title": summary.title});
                let jobs = job::for_event(
                    &session.configured,
                    HookEvent::Notification,
                    Some(kind),
                    fields,
                );
                session.run_unheard(jobs, session.mode);
            }
        }
    }

    /// Runs the session's SessionEnd hooks, if it has had a prompt since they last ran.
    pub fn end(&self, id: &SessionId) {
        let mut open = self.open();
        let Some(session) = open.sessions.remove(id).filter(|session| session.memory().started)
        else {
            return;
        };
        let fields = json!({"reason": "other"});
        let jobs =
            job::for_event(&session.configured, HookEvent::SessionEnd, Some("other"), fields);
        while open.ending.try_join_next().is_some() {}
        open.ending.spawn(async move { session.log(&session.run_all(jobs, session.mode).await) });
    }

    /// Ends every session, and waits for their hooks.
    pub async fn end_all(&self) {
        let ids: Vec<_> = self.open().sessions.keys().cloned().collect();
        ids.iter().for_each(|id| self.end(id));
        let mut ending = std::mem::take(&mut self.open().ending);
        while ending.join_next().await.is_some() {}
    }

    fn session(&self, id: &SessionId) -> Option<Arc<Session>> {
        self.open().sessions.get(id).cloned()
    }

    fn open(&self) -> MutexGuard<'_, Open> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Listener for Hooks {
    fn at(
        &self,
        point: Point<'_>,
        state: &State,
        cx: &Context,
    ) -> Option<BoxFuture<'static, Ruling>> {
        Moment { session: &self.session(&cx.session)?, state, cx }.at(point)
    }
}

/// Has bash read `file`, where SessionStart hooks put their exports, before each command.
fn source_before_commands(
    file: &Path,
    parent: Option<&SessionId>,
    kit: &mut Kit,
) -> io::Result<()> {
    if !file.exists() {
        let mut made = private::append_to(file)?;
        // A sub-agent gets a copy, since its sandbox hides its parent's files.
        let parents =
            parent.map(|id| kit.places.outputs.with_file_name(id.as_str()).join(ENV_FILE));
        if let Some(parents) = parents.filter(|file| file.exists()) {
            made.write_all(&std::fs::read(parents)?)?;
        } else if let Some(users) = kit.env.get("BASH_ENV") {
            let users = shlex::try_quote(users).map_err(io::Error::other)?;
            writeln!(made, "[ ! -r {users} ] || . {users}")?;
        }
    }
    Arc::make_mut(&mut kit.env).set("BASH_ENV", &file.to_string_lossy());
    Ok(())
}

/// The type and text of the notification that an event calls for.
fn notification(event: &Event, summary: &Summary) -> Option<(&'static str, String)> {
    match event {
        Event::Asked(question) => Some(match &question.kind {
            QuestionKind::Approval(approval) => {
                let tool = to_claude(&approval.call.name);
                ("permission_prompt", format!("qcr needs your permission to use {tool}"))
            }
            QuestionKind::Choice { choice, .. } => ("elicitation_dialog", choice.question.clone()),
            _ => ("permission_prompt", "qcr needs your approval to go on".into()),
        }),
        Event::TurnEnded(_) if summary.status() == Status::Idle => {
            Some(("idle_prompt", "qcr is waiting for your input".into()))
        }
        _ => None,
    }
}
