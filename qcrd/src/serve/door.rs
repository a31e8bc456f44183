//! What an HTTP caller may do: work in the served project, under that project's mode and rules.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::Request;
use axum::http::StatusCode;
use futures_util::StreamExt;
use qcr_core::agent::Command;
use qcr_core::env::Env;
use qcr_core::event::{Answer, Approval, Decision, Input, Options, Origin, Question, QuestionKind};
use qcr_core::gate::{Class, Effect, Mode};
use qcr_core::id::{InputId, QuestionId, SessionId};
use qcr_core::settings::Settings;

use super::ServeError;
use super::closing::{Closing, Tap};
use super::refusal::Refusal;
use super::saved::{Flags, Saved};
use crate::sessions::{Choices, ModelChoice, NewSession, SessionError, Sessions, View, gateway};

/// Two bytes in a body make a value, which takes about a hundred in memory.
const MAX_JSON_VALUES: usize = 500_000;

pub struct Door {
    pub sessions: Arc<Sessions>,
    pub project: PathBuf,
    pub closing: Closing,
    directory: PathBuf,
    /// Of the shell that turned the listener on.
    env: Env,
    flags: Flags,
    max_body_bytes: usize,
    stall: Duration,
}

impl Door {
    pub fn new(sessions: Arc<Sessions>, saved: &Saved, env: Env, closing: Closing) -> Self {
        Self {
            sessions,
            project: saved.project.clone(),
            closing,
            directory: saved.directory.clone(),
            env,
            flags: saved.flags.clone(),
            max_body_bytes: saved.settings.max_body_bytes.get() as usize,
            stall: Duration::from_secs(saved.settings.stall_seconds.get().into()),
        }
    }

    /// The served project's, as they are now.
    pub fn settings(&self) -> Result<Settings, SessionError> {
        Ok(self.sessions.workshop().settings(Some(&self.directory), &self.env)?)
    }

    /// The loosest mode that a caller's turn can have.
    pub fn mode(&self) -> Result<Mode, SessionError> {
        self.flags.mode.map_or_else(|| Ok(self.settings()?.approval_mode), Ok)
    }

    /// The session that a caller's name for a conversation stands for.
    pub fn session_id(&self, name: &str) -> SessionId {
        let project = SessionId::from(self.project.to_string_lossy());
        SessionId::parse(name).unwrap_or_else(|| project.child(&name.into()))
    }

    /// Fails if no turn could start here.
    pub fn check(&self) -> Result<(), SessionError> {
        self.sessions.first_events(&self.new_session(&SessionId::default()))?;
        Ok(())
    }

    /// Makes the session, unless it exists.
    pub fn open(&self, id: &SessionId, origin: Origin) -> Result<View, SessionError> {
        if self.sessions.store().session(id)?.is_none() {
            let mut new = self.new_session(id);
            if origin != Origin::Person {
                let provider = self.sessions.first_events(&new)?.1.model.provider;
                new.choices.options.gateway = Some(gateway(&provider, &self.env));
                new.choices.options.origin = Some(origin);
            }
            self.sessions.create(new)?;
        }
        self.session(id)
    }

    /// To a caller, the sessions of other projects do not exist.
    pub fn session(&self, id: &SessionId) -> Result<View, SessionError> {
        let row =
            Some(self.sessions.row(id)?).filter(|row| row.summary.main_project() == self.project);
        Ok(self.sessions.view(row.ok_or_else(|| SessionError::NotFound(id.to_string()))?))
    }

    pub fn read(&self, id: &SessionId, after: u64, deltas: bool) -> Result<Tap, SessionError> {
        self.session(id)?;
        Ok(Tap { reader: self.sessions.read(id, after, deltas)?, closing: self.closing.clone() })
    }

    /// Returns the cursor before the input, once that is on disk.
    pub async fn submit(&self, id: &SessionId, mut input: Input) -> Result<u64, SessionError> {
        self.session(id)?;
        input.terms.get_or_insert_default().mode = Some(self.mode()?);
        let env = self.lost_env(id)?;
        let after =
            self.sessions.send(id, |respond| Command::Submit { input, env, respond }).await?;
        self.sessions.store().sync().await?;
        Ok(after)
    }

    /// A yes holds for this once: a caller saves no rules. `words` are the answer to a question,
    /// or the reason for a no.
    pub async fn answer(
        &self,
        id: &SessionId,
        question_id: QuestionId,
        yes: bool,
        words: String,
    ) -> Result<(), SessionError> {
        let summary = self.session(id)?.summary;
        if let Some(open) = summary.question.as_ref().filter(|open| open.id == question_id)
            && let Some(objection) = self.objection(open, summary.situation.mode, yes, &words)?
        {
            return Err(SessionError::Part(objection.into()));
        }
        let decision = if yes { Decision::Allow } else { Decision::Deny };
        let (answer, env) = (Answer { question_id, decision, reason: words }, self.lost_env(id)?);
        self.sessions.send(id, |respond| Command::Answer { answer, env, respond }).await?;
        Ok(self.sessions.store().sync().await?)
    }

    /// Returns whether there was anything to stop.
    pub async fn cancel(
        &self,
        id: &SessionId,
        only: Option<InputId>,
    ) -> Result<bool, SessionError> {
        self.session(id)?;
        self.sessions.send(id, |respond| Command::Cancel { only, respond }).await
    }

    /// The request's whole body, unless it is too large or stops coming.
    pub async fn body(&self, request: Request) -> Result<Bytes, Refusal> {
        let limit = self.max_body_bytes;
        let too_large = || {
            let message = format!("the body is over {limit} bytes; see serve.max_body_bytes");
            Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
        };
        let stalled = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body stopped coming");
        let broken = |error| Refusal::new(StatusCode::BAD_REQUEST, format!("bad body: {error}"));
        if request.body().size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let (mut chunks, mut body) = (request.into_body().into_data_stream(), Vec::new());
        while let Some(chunk) =
            tokio::time::timeout(self.stall, chunks.next()).await.map_err(stalled)?
        {
            body.extend_from_slice(&chunk.map_err(broken)?);
            if body.len() > limit {
                return Err(too_large());
            }
        }
        if count_values(&body) > MAX_JSON_VALUES {
            let message = format!("the body has over {MAX_JSON_VALUES} JSON values; send fewer");
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        Ok(body.into())
    }

    /// A restart leaves a resting session without its keys. One that came from a shell like the
    /// serving one gets them back, and any other keeps the environment that it has.
    fn lost_env(&self, id: &SessionId) -> Result<Option<Env>, SessionError> {
        let kept = self.sessions.environments().get(id)?;
        let is_ours = || *kept.variables == self.sessions.workshop().storable(&self.env);
        Ok((!kept.is_whole && is_ours()).then(|| self.env.clone()))
    }

    /// Why a caller may not give this answer in a session that is in `mode`, if it may not.
    fn objection(
        &self,
        question: &Question,
        mode: Mode,
        yes: bool,
        words: &str,
    ) -> Result<Option<ServeError>, SessionError> {
        let (served, id) = (self.mode()?, question.id.to_string());
        let loosens = match &question.kind {
            _ if yes && question.allowance.is_some() => return Ok(Some(ServeError::Budget(id))),
            // In any other mode a caller could ask for a call and approve it. In this one, neither
            // its yes nor its words may move a turn that can change things.
            _ if served == Mode::ReadOnly && mode > served => yes || !words.trim().is_empty(),
            QuestionKind::Approval(call) => yes && changes_settings(call),
            // A plan is carried out in the session's own mode.
            QuestionKind::Plan(_) => yes && mode > served,
            QuestionKind::Choice { .. } | QuestionKind::Pause { .. } => false,
        };
        Ok(loosens.then_some(ServeError::Loosens(id)))
    }

    fn new_session(&self, id: &SessionId) -> NewSession {
        let Flags { provider, model, mode, system_prompt, budget, .. } = self.flags.clone();
        NewSession {
            id: id.clone(),
            directory: self.directory.clone(),
            env: self.env.clone(),
            choices: Choices {
                model: ModelChoice { provider, model },
                options: Options { mode, system_prompt, budget, ..Options::default() },
            },
        }
    }
}

/// Through Config, or by writing to qcr's own files.
fn changes_settings(call: &Approval) -> bool {
    let is_sensitive = |effect: &Effect| matches!(effect, Effect::Setting { sensitive: true, .. });
    call.intent.effects.iter().any(is_sensitive)
        || call.reason.starts_with(&Class::WriteSettings.to_string())
}

/// About how many values a JSON text has.
fn count_values(json: &[u8]) -> usize {
    let (mut bytes, mut in_string, mut count) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
