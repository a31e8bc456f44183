//! Making a session, and changing its options.

use std::path::PathBuf;
use std::sync::Arc;

use qcr_core::agent::{Command, EnvChange};
use qcr_core::env::Env;
use qcr_core::event::{Entry, Event, Options, now};
use qcr_core::id::SessionId;
use qcr_core::state::Summary;

use super::envs::SessionEnv;
use super::workshop::{ModelChoice, WorkshopError, gateway, observe};
use super::{SessionError, Sessions, View};

pub struct NewSession {
    pub id: SessionId,
    pub directory: PathBuf,
    pub env: Env,
    pub choices: Choices,
}

/// Options as a person gives them, before the model is looked up.
#[derive(Default)]
pub struct Choices {
    pub model: ModelChoice,
    pub options: Options,
}

impl Sessions {
    /// Stores nothing unless a turn could start, so a wrong set-up leaves no empty session behind.
    pub fn create(&self, new: NewSession) -> Result<View, SessionError> {
        if let Some(row) = self.store().session(&new.id)? {
            // A crash before its first input took the keys, which were only in memory.
            let environments = &self.services.environments;
            let is_unused = row.summary.turn_cursor == 0 && row.summary.queued.is_empty();
            if is_unused && !environments.get(&row.id)?.is_whole {
                let variables = Arc::new(new.env);
                environments.remember(&row.id, SessionEnv { variables, is_whole: true });
            }
            return Ok(self.view(row));
        }
        let (entries, summary) = self.first_events(&new)?;
        let NewSession { id, env, .. } = new;
        self.store().create(&id, &self.workshop().storable(&env), &entries, &summary)?;
        self.services
            .environments
            .remember(&id, SessionEnv { variables: Arc::new(env), is_whole: true });
        self.changes.announce(&id);
        Ok(View { id, summary: Arc::new(summary), ..View::default() })
    }

    /// What a new session would be.
    pub fn first_events(&self, new: &NewSession) -> Result<(Vec<Entry>, Summary), WorkshopError> {
        let (workshop, env) = (self.workshop(), &new.env);
        let places = workshop.new_places(&new.id, &new.directory, env)?;
        let model = workshop.choose_model(&places, env, None, &new.choices.model)?;
        // A sub-agent's model was not chosen in that shell, so it keeps its parent's.
        let chosen = &new.choices.options;
        let gateway = if chosen.origin.is_some() {
            chosen.gateway.clone()
        } else {
            Some(gateway(&model.provider, env))
        };
        let options = Options { model: Some(model), gateway, ..chosen.clone() };
        let created = Event::Created {
            directory: places.cwd.clone(),
            project: places.project.clone(),
            source: places.source.clone(),
        };
        let situation = observe(&workshop.equip(places, env, &options)?);

        let (events, at) =
            ([created, Event::Configured(options), Event::Observed(situation)], now());
        let entries: Vec<_> = events
            .into_iter()
            .zip(1..)
            .map(|(event, cursor)| Entry { cursor, at, event })
            .collect();
        let mut summary = Summary::default();
        entries.iter().for_each(|entry| summary.apply(entry));
        Ok((entries, summary))
    }

    pub async fn configure(
        self: &Arc<Self>,
        id: &SessionId,
        Choices { model: choice, mut options }: Choices,
        env: Option<EnvChange>,
    ) -> Result<View, SessionError> {
        if choice.provider.is_some() || choice.model.is_some() {
            let (workshop, summary) = (self.workshop(), self.view(self.row(id)?).summary);
            let kept = self.services.environments.get(id)?;
            let shell = if let Some(EnvChange::Replace(env)) = &env { Some(env) } else { None };
            let variables = shell.unwrap_or(&kept.variables);
            let places = workshop.places(id, &summary.directory, &summary.project, variables);
            let model = workshop.choose_model(&places, variables, Some(&summary.model), &choice)?;
            // Only naming the provider lets go of a server that the session had.
            let chosen = shell.map(|env| gateway(&model.provider, env));
            options.gateway =
                chosen.filter(|gateway| gateway.base.is_some() || choice.provider.is_some());
            options.model = Some(model);
        }
        self.send(id, |respond| Command::Configure { options, env, respond }).await?;
        Ok(self.view(self.row(id)?))
    }
}
