//! Connects one session's agent loop to the database, its environment and the workshop.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use qcr_core::agent::{EnvChange, Host, Kit, SaveError, SetupError};
use qcr_core::budget::Funds;
use qcr_core::env::{Env, MCP_VARIABLE, TRUST_VARIABLE};
use qcr_core::event::{CallStatus, Entry, Event, Options, Situation};
use qcr_core::id::SessionId;
use qcr_core::state::{State, Status, Summary};
use qcr_core::tool::Context;
use qcr_core::until::Tried;
use qcr_store::{Log, StoreError};

use super::envs::SessionEnv;
use super::services::Services;
use super::timings::Timings;
use super::workshop::observe;
use crate::memorix::Scribe;

const MODE_VARIABLE: &str = "QCR_APPROVAL_MODE";

pub struct SessionHost {
    id: SessionId,
    services: Arc<Services>,
    log: Log,
    scribe: Scribe,
    timings: Timings,
    directory: PathBuf,
    project: PathBuf,
    env: SessionEnv,
    /// The session has work, and so its environment has a file.
    has_work: bool,
}

impl SessionHost {
    pub fn new(
        id: SessionId,
        services: Arc<Services>,
        log: Log,
        summary: &Summary,
    ) -> Result<Self, StoreError> {
        let env = services.environments.get(&id)?;
        let (directory, project) = (summary.directory.clone(), summary.project.clone());
        Ok(Self {
            scribe: Scribe::new(id.clone(), services.memorix.clone(), services.store.clone()),
            timings: Timings::default(),
            id,
            services,
            log,
            directory,
            project,
            env,
            has_work: summary.status() != Status::Idle,
        })
    }

    /// Without the file, work goes on as usual, and after a crash it waits for a person.
    fn save_env(&self) {
        if self.env.is_whole
            && let Err(error) = self.services.environments.save(&self.id, &self.env.variables)
        {
            tracing::warn!(session = %self.id, "cannot save the environment: {error}");
        }
    }
}

impl Host for SessionHost {
    fn append(
        &mut self,
        entries: &[Entry],
        summary: &Summary,
        ends_draft: bool,
    ) -> Result<(), SaveError> {
        let has_work = summary.status() != Status::Idle;
        if has_work && !self.has_work {
            self.save_env();
        }
        let appended = self.log.append(entries, summary, ends_draft).map_err(save_error);
        let had_file = self.has_work || has_work;
        if appended.is_ok() {
            self.has_work = has_work;
            self.scribe.note(entries, summary);
            self.services.workshop.hooks.note(&self.id, entries, summary);
            self.services.parts.iter().for_each(|part| part.committed(&self.id, entries, summary));
            self.timings.note(&self.id, entries);
            // Going by the log, and not by a dropped future, tells a cancel from a restart.
            for entry in entries {
                if let Event::CallFinished(result) = &entry.event
                    && result.status == CallStatus::Interrupted
                {
                    (self.services.on_interrupted)(self.id.child(&result.call_id));
                }
            }
        }
        if had_file && !self.has_work {
            // Trust for one run ends with it, though someone may attach and go on.
            if self.env.variables.get(TRUST_VARIABLE).is_some() {
                self.env.variables =
                    Arc::new(self.env.variables.filtered(|name| name != TRUST_VARIABLE));
            }
            self.services.environments.remember(&self.id, self.env.clone());
            self.services.environments.unsave(&self.id);
        }
        appended
    }

    fn save_draft(&mut self, text: &str) -> Result<(), SaveError> {
        self.log.add_to_draft(text).map_err(save_error)
    }

    fn change_env(&mut self, change: EnvChange) -> Result<(), SaveError> {
        let mut servers = self.env.variables.get(MCP_VARIABLE).map(String::from);
        let (mut variables, is_whole) = match change {
            EnvChange::Replace(env) => (env, true),
            EnvChange::Later(input, env) => {
                self.services.environments.set_aside(&self.id, input, env);
                return Ok(());
            }
            EnvChange::Begin(input) => {
                match self.services.environments.take_aside(&self.id, &input) {
                    Some(env) => (env, true),
                    None => return Ok(()),
                }
            }
            EnvChange::SshAuthSock(path) => {
                let mut env = Env::clone(&self.env.variables);
                env.set("SSH_AUTH_SOCK", &path);
                (env, self.env.is_whole)
            }
            EnvChange::McpServers(given) => {
                servers = Some(given);
                (Env::clone(&self.env.variables), self.env.is_whole)
            }
        };
        // They are a client's, so no shell replaces them.
        if let Some(servers) = servers {
            variables.set(MCP_VARIABLE, &servers);
        }
        // A shell that names no mode must not loosen the one that the session was given.
        if let (None, Some(mode)) =
            (variables.get(MODE_VARIABLE), self.env.variables.get(MODE_VARIABLE))
        {
            variables.set(MODE_VARIABLE, mode);
        }
        if variables == *self.env.variables && is_whole == self.env.is_whole {
            return Ok(());
        }
        let Services { store, environments, workshop, .. } = &*self.services;
        store.store_env(&self.id, &workshop.storable(&variables)).map_err(save_error)?;
        self.env = SessionEnv { variables: Arc::new(variables), is_whole };
        environments.remember(&self.id, self.env.clone());
        if self.has_work {
            self.save_env();
        }
        Ok(())
    }

    fn equip(&self, options: &Options) -> Result<Kit, SetupError> {
        let (workshop, env) = (&self.services.workshop, &self.env.variables);
        let places = workshop.places(&self.id, &self.directory, &self.project, env);
        let gone = |what: &str| SetupError {
            message: format!(
                "{what} was in a shell that is gone; approve this from a shell that has it"
            ),
            needs_environment: true,
        };
        let with_hooks = |kit| workshop.hooks.equip(&self.id, options.origin.as_ref(), kit);
        match workshop
            .equip(places, env, options)
            .map(with_hooks)
            .inspect(|kit| self.scribe.equip(kit))
            .inspect(|kit| self.timings.equip(kit))
        {
            Ok(kit) => workshop.lost_variable(&kit, env).map_or(Ok(kit), |name| Err(gone(&name))),
            Err(error) if error.needs_key() && !self.env.is_whole => {
                Err(gone("this session's key"))
            }
            Err(error) => Err(SetupError { message: error.to_string(), needs_environment: false }),
        }
    }

    fn funds(
        &self,
        state: &State,
        kit: &Kit,
    ) -> Option<BoxFuture<'static, Result<Funds, SetupError>>> {
        self.services.parts.iter().find_map(|part| part.clone().funds(&self.id, state, kit))
    }

    fn try_until(&self, command: String, cx: Context) -> BoxFuture<'static, Tried> {
        Box::pin(qcr_tools::until::run(command, cx))
    }

    fn recall(&self, _: &Kit, query: &str) -> BoxFuture<'static, Option<String>> {
        self.scribe.recall(query)
    }

    fn observe(&self, kit: &Kit) -> Situation {
        observe(kit)
    }
}

fn save_error(error: StoreError) -> SaveError {
    SaveError(error.to_string())
}
