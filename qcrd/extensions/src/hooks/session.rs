//! One session's hooks: what they remember between points, and running them side by side.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use qcr_core::env::Env;
use qcr_core::gate::Mode;
use qcr_core::id::{CallId, SessionId};
use qcr_core::listener::Ruling;
use qcr_core::paths::Places;
use qcr_core::state::History;
use qcr_core::tool::Intent;
use qcr_core::toolbox::Toolbox;
use serde_json::json;

use super::answer::{belated, ruling, together};
use super::config::Configured;
use super::event::HookEvent;
use super::job::Job;
use super::run::run;
use super::transcript::Transcript;
use super::translate::input_to_claude;

/// A call that changes a thousand files must not start a thousand guards at once.
const MAX_AT_ONCE: usize = 16;

/// Made again whenever the settings are read.
pub struct Session {
    pub id: SessionId,
    /// The type of sub-agent that it is.
    pub agent: Option<String>,
    pub configured: Configured,
    pub places: Arc<Places>,
    pub env: Arc<Env>,
    pub env_file: PathBuf,
    pub mode: Mode,
    pub tools: Arc<Toolbox>,
    pub memory: Arc<Mutex<Memory>>,
}

/// Lasts from SessionStart to SessionEnd.
#[derive(Default)]
pub struct Memory {
    pub started: bool,
    /// SessionStart has yet to run for the last compaction.
    pub compacted: bool,
    /// What goes with the next request, from hooks that nothing waited for.
    pub waiting: Vec<Ruling>,
    /// The arguments and intent of each open call. What it changed cannot be found out afterwards.
    pub intents: HashMap<CallId, (String, Intent)>,
    transcript: Transcript,
}

impl Session {
    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn update_transcript(&self, history: &History) {
        let input_of = |call: &_| input_to_claude(call, &self.tools, &self.places);
        let (path, mut memory) = (self.transcript_path(), self.memory());
        if let Err(error) = memory.transcript.update(&path, history, input_of) {
            let notice = format!("cannot write {} for hooks: {error}", path.display());
            memory.waiting.push(Ruling { notices: vec![notice], ..Ruling::default() });
        }
    }

    /// Nothing starts until the future is polled. It does not wait for `async` hooks.
    pub fn run(self: &Arc<Self>, jobs: Vec<Job>, mode: Mode) -> BoxFuture<'static, Ruling> {
        let (unheard, heard): (Vec<_>, Vec<_>) =
            jobs.into_iter().partition(|job| job.hook.is_async);
        let session = self.clone();
        async move {
            session.run_unheard(unheard, mode);
            session.run_all(heard, mode).await
        }
        .boxed()
    }

    /// What they say goes with the next request.
    pub fn run_unheard(self: &Arc<Self>, jobs: Vec<Job>, mode: Mode) {
        if jobs.is_empty() {
            return;
        }
        let session = self.clone();
        tokio::spawn(async move {
            let mut rulings = stream::iter(session.runs(jobs, mode)).buffer_unordered(MAX_AT_ONCE);
            while let Some(ruling) = rulings.next().await {
                // There may be no next request.
                session.log(&ruling);
                session.memory().waiting.push(belated(ruling));
            }
        });
    }

    pub async fn run_all(self: &Arc<Self>, jobs: Vec<Job>, mode: Mode) -> Ruling {
        together(stream::iter(self.runs(jobs, mode)).buffered(MAX_AT_ONCE).collect().await)
    }

    pub fn log(&self, ruling: &Ruling) {
        for notice in &ruling.notices {
            tracing::warn!(session = %self.id, "{notice}");
        }
    }

    fn runs(self: &Arc<Self>, jobs: Vec<Job>, mode: Mode) -> Vec<BoxFuture<'static, Ruling>> {
        jobs.into_iter().map(|job| self.clone().run_one(job, mode).boxed()).collect()
    }

    async fn run_one(self: Arc<Self>, job: Job, mode: Mode) -> Ruling {
        let mut env = Env::clone(&self.env);
        if job.hook.event == HookEvent::SessionStart {
            env.set("CLAUDE_ENV_FILE", &self.env_file.to_string_lossy());
        }
        ruling(&job, run(&job.hook, &self.input(&job, mode), &self.places, &env).await)
    }

    fn input(&self, job: &Job, mode: Mode) -> String {
        let mut input = job.fields.clone();
        input["session_id"] = json!(self.id);
        input["transcript_path"] = self.transcript_path().to_string_lossy().into();
        input["cwd"] = self.places.cwd.to_string_lossy().into();
        input["hook_event_name"] = job.hook.event.to_string().into();
        input["permission_mode"] = json!(match mode {
            Mode::ReadOnly => "plan",
            Mode::Suggest => "default",
            Mode::Workspace => "acceptEdits",
            Mode::Auto => "bypassPermissions",
        });
        if let Some(agent) = &self.agent {
            (input["agent_id"], input["agent_type"]) = (json!(self.id), json!(agent));
        }
        format!("{input}\n")
    }

    fn transcript_path(&self) -> PathBuf {
        self.places.outputs.join("transcript.jsonl")
    }
}
