//! The daemon's way in: choosing a model and opening a line to it.

use std::path::Path;
use std::time::Duration;

use qcr_core::env::Env;
use qcr_core::message::ModelName;
use qcr_core::model::Model;
use qcr_core::settings::Settings;

use crate::SetupError;
use crate::catalogue::{Provider, merge_facts};
use crate::endpoint::{BASE_VARIABLE, base_url};
use crate::format::Options;
use crate::http::Clients;
use crate::model::{Line, RemoteModel};
use crate::stream::Patience;

pub struct Providers {
    clients: Clients,
}

impl Providers {
    pub fn new(_qcr_home: &Path) -> Self {
        Self { clients: Clients::default() }
    }

    pub fn exists(&self, provider: &str, settings: &Settings) -> bool {
        Provider::all(settings).any(|known| known.id == provider)
    }

    /// The model that the settings name, with the gaps filled from defaults and the keys at hand.
    pub fn choose(&self, settings: &Settings, env: &Env) -> Result<ModelName, SetupError> {
        let provider = match &settings.model.provider {
            Some(id) => Provider::find(id, settings)?,
            None => Provider::all(settings)
                .find(|provider| {
                    let variables =
                        provider.key_variables().iter().chain(&provider.entry.base_variable);
                    variables
                        .map(String::as_str)
                        .chain([BASE_VARIABLE])
                        .any(|name| env.get(name).is_some())
                })
                .ok_or(SetupError::NoProvider)?,
        };
        let model = settings
            .model
            .model_id
            .as_ref()
            .or(provider.get(|settings| settings.default_model.as_ref()));
        let model = model.ok_or_else(|| SetupError::NoModel { provider: provider.id.into() })?;
        Ok(ModelName { provider: provider.id.into(), model: model.clone() })
    }

    /// Opens a line to a model. It touches no network.
    pub fn model(
        &self,
        name: &ModelName,
        settings: &Settings,
        env: &Env,
    ) -> Result<Box<dyn Model>, SetupError> {
        let provider = Provider::find(&name.provider, settings)?;
        let owner =
            env.get("QCR_PROVIDER").or(settings.model.provider.as_deref()).unwrap_or("openai");
        let base = base_url(provider, env, owner == provider.id)?;
        let variable = provider.key_variables().first().cloned();
        let key = provider.key_variables().iter().find_map(|name| env.get(name));
        if key.is_none() && provider.entry.settings.api_base.as_deref() == Some(base.as_str()) {
            return Err(SetupError::NoKey { provider: provider.id.into(), variable });
        }
        let seconds = |limit: Option<std::num::NonZeroU32>, default| {
            Duration::from_secs(limit.map_or(default, u32::from).into())
        };
        let mut facts = merge_facts([provider.user.models.get(&name.model), None, None]);
        facts.context_window = settings.model.context_window.or(facts.context_window);
        Ok(Box::new(RemoteModel::new(Line {
            network: self.clients.network(env),
            base,
            key: key.map(|key| key.trim().into()),
            key_advice: format!("check {}", variable.as_deref().unwrap_or("the key")),
            patience: Patience {
                first_token: seconds(provider.user.first_token_seconds, 900),
                idle: seconds(provider.user.idle_seconds, 300),
            },
            options: Options {
                name: name.clone(),
                model: name.model.clone(),
                facts,
                max_tokens: settings.model.max_tokens,
                temperature: settings.model.temperature,
                effort: settings.model.reasoning_effort.clone(),
                extra_body: provider.user.body.clone(),
                ..Options::default()
            },
        })))
    }
}
