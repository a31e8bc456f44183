//! Where sessions' environments live. They hold keys, so the database gets only a harmless part.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use qcr_core::env::Env;
use qcr_core::id::{InputId, SessionId};
use qcr_store::{Store, StoreError};

use crate::process::socket::remove;

/// How many resting sessions can be attached to and prompted without being resumed from a shell.
const REMEMBERED: usize = 200;
/// Names the file that holds them all, from one daemon's exit to the start of the next.
const HANDED_OVER: &str = "all";

#[derive(Clone)]
pub struct SessionEnv {
    pub variables: Arc<Env>,
    /// False when only the database's part is left.
    pub is_whole: bool,
}

pub struct Environments {
    store: Arc<Store>,
    /// For sessions with work, schedules or a team, so that it outlives the daemon. An ephemeral daemon has none.
    directory: Option<PathBuf>,
    /// Tells this home's files from those of others.
    prefix: String,
    /// The most recently used last.
    remembered: Mutex<VecDeque<(SessionId, SessionEnv)>>,
    /// Those that came with prompts that are still queued. A crash loses them, and such a prompt
    /// then runs in the session's.
    aside: Mutex<VecDeque<(SessionId, InputId, Env)>>,
}

impl Environments {
    pub fn new(store: Arc<Store>, directory: Option<PathBuf>, prefix: String) -> Self {
        Self { store, directory, prefix, remembered: Mutex::default(), aside: Mutex::default() }
    }

    /// The fullest copy there is: from memory, else from the file, else from the database.
    pub fn get(&self, id: &SessionId) -> Result<SessionEnv, StoreError> {
        let remembered =
            self.lock().iter().rfind(|(known, _)| known == id).map(|(_, env)| env.clone());
        if let Some(env) = remembered {
            return Ok(env);
        }
        let saved =
            self.file(id).and_then(|path| serde_json::from_slice(&fs::read(path).ok()?).ok());
        let is_whole = saved.is_some();
        let variables = saved.map_or_else(|| self.store.stored_env(id), Ok)?;
        Ok(SessionEnv { variables: Arc::new(variables), is_whole })
    }

    pub fn remember(&self, id: &SessionId, mut env: SessionEnv) {
        if env.is_whole
            && self.can_be_woken(id)
            && let Err(error) = self.save(id, &env.variables)
        {
            tracing::warn!(session = %id, "cannot save the environment: {error}");
        }
        let mut remembered = self.lock();
        // A script's sessions all come from one shell, and share one copy.
        if let Some((_, last)) =
            remembered.back().filter(|(_, last)| last.variables == env.variables)
        {
            env.variables = last.variables.clone();
        }
        remembered.retain(|(known, _)| known != id);
        if remembered.len() == REMEMBERED {
            remembered.pop_front();
        }
        remembered.push_back((id.clone(), env));
    }

    pub fn set_aside(&self, id: &SessionId, input: InputId, env: Env) {
        let mut aside = self.aside.lock().unwrap_or_else(PoisonError::into_inner);
        // Steering text and withdrawn prompts never come for theirs.
        if aside.len() == REMEMBERED {
            aside.pop_front();
        }
        aside.push_back((id.clone(), input, env));
    }

    pub fn take_aside(&self, id: &SessionId, input: &InputId) -> Option<Env> {
        let mut aside = self.aside.lock().unwrap_or_else(PoisonError::into_inner);
        let index = aside.iter().position(|entry| (&entry.0, &entry.1) == (id, input))?;
        aside.remove(index).map(|(.., env)| env)
    }

    /// Whether the session's file is there, which shows that the machine has not been rebooted.
    pub fn is_saved(&self, id: &SessionId) -> bool {
        self.file(id).is_some_and(|path| path.exists())
    }

    pub fn save(&self, id: &SessionId, env: &Env) -> io::Result<()> {
        self.write(id, env)
    }

    /// Leaves what is only in memory for the daemon that is about to start.
    pub fn hand_over(&self) -> io::Result<()> {
        let whole = |(id, env): &(SessionId, SessionEnv)| {
            env.is_whole.then(|| (id.clone(), env.variables.clone()))
        };
        let remembered: Vec<_> = self.lock().iter().filter_map(whole).collect();
        let aside = self.aside.lock().unwrap_or_else(PoisonError::into_inner);
        self.write(&HANDED_OVER.into(), &(remembered, &*aside))
    }

    pub fn take_over(&self) -> io::Result<()> {
        let Some(path) = self.file(&HANDED_OVER.into()) else { return Ok(()) };
        let json = fs::read(&path)?;
        remove(&path)?;
        let (remembered, aside): (Vec<(SessionId, _)>, _) = serde_json::from_slice(&json)?;
        for (id, variables) in remembered {
            self.remember(&id, SessionEnv { variables, is_whole: true });
        }
        *self.aside.lock().unwrap_or_else(PoisonError::into_inner) = aside;
        Ok(())
    }

    fn write(&self, id: &SessionId, env: &impl serde::Serialize) -> io::Result<()> {
        let (Some(directory), Some(path)) = (&self.directory, self.file(id)) else { return Ok(()) };
        qcr_proto::make_private_dir(directory)?;
        let partial = path.with_extension("new");
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&partial)?;
        file.write_all(&serde_json::to_vec(env)?)?;
        fs::rename(partial, path)
    }

    /// The file stays for as long as the session has schedules or leads a team.
    pub fn unsave(&self, id: &SessionId) {
        if self.can_be_woken(id) {
            return;
        }
        if let Some(Err(error)) = self.file(id).as_deref().map(remove) {
            tracing::warn!(session = %id, "cannot remove the saved environment: {error}");
        }
    }

    pub fn forget(&self, id: &SessionId) {
        self.lock().retain(|(known, _)| known != id);
        self.unsave(id);
    }

    /// By a schedule or by its team's mail, neither of which brings a key.
    fn can_be_woken(&self, id: &SessionId) -> bool {
        let has =
            self.store.has_schedules(id).and_then(|has| Ok(has || self.store.leads_team(id)?));
        has.inspect_err(|error| tracing::warn!(session = %id, "{error}")).unwrap_or(false)
    }

    fn file(&self, id: &SessionId) -> Option<PathBuf> {
        Some(self.directory.as_ref()?.join(format!("{}-{id}.json", self.prefix)))
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, VecDeque<(SessionId, SessionEnv)>> {
        self.remembered.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
