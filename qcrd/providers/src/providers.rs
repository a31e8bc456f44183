//! The daemon's way in: choosing a model, opening a line to it, and keeping its keys.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use qcr_core::backoff::Backoff;
use qcr_core::env::Env;
use qcr_core::message::ModelName;
use qcr_core::model::Model;
use qcr_core::settings::Settings;
use qcr_http::Clients;

use crate::auth::{KeyFile, OAuth, PendingLogin, Saved, Tokens, checked_key};
use crate::catalogue::Provider;
use crate::endpoint::Endpoint;
use crate::listing::Listings;
use crate::model::RemoteModel;
use crate::omission::Omissions;
use crate::setup::{Key, Setup};
use crate::{SetupError, url};

/// What all sessions share: connections, tokens, rate limits and the servers' lists of models.
pub struct Providers {
    keys: KeyFile,
    clients: Clients,
    tokens: Tokens,
    omissions: Omissions,
    /// By [`Endpoint::account`].
    backoffs: Mutex<HashMap<u128, Backoff>>,
    pub(crate) listings: Listings,
}

/// A key to save.
#[derive(Clone, Copy)]
pub struct NewKey<'a> {
    pub provider: &'a str,
    /// What the `model.key` setting calls it.
    pub name: Option<&'a str>,
    /// Empty for a server that needs none.
    pub key: &'a str,
    /// Where the key belongs, if not at the provider's usual URL.
    pub api_base: Option<&'a str>,
}

impl Providers {
    pub fn new(qcr_home: &Path) -> Self {
        let keys = KeyFile::new(qcr_home);
        Self {
            keys,
            clients: Clients::default(),
            tokens: Tokens::default(),
            omissions: Omissions::default(),
            backoffs: Mutex::default(),
            listings: Listings::default(),
        }
    }

    pub fn exists(&self, provider: &str, settings: &Settings) -> bool {
        Provider::all(settings).any(|known| known.id == provider)
    }

    /// The variables that can hold this provider's URL, and its key unless one is saved.
    pub fn variables(&self, provider: &str, settings: &Settings) -> Vec<String> {
        let Ok(provider) = Provider::find(provider, settings) else { return Vec::new() };
        let saved = self.setup(settings, &Env::default()).key(provider);
        let has_saved = saved.is_ok_and(|key| !key.secret().is_empty());
        let keys = provider.key_variables().iter().filter(|_| !has_saved);
        let own = keys.chain(&provider.entry.base_variable).cloned();
        own.chain(["QCR_API_BASE".into()]).collect()
    }

    /// The model that the settings name, with the gaps filled from defaults and the keys at hand.
    pub fn choose(&self, settings: &Settings, env: &Env) -> Result<ModelName, SetupError> {
        let provider = self.setup(settings, env).chosen()?;
        let model = settings.model.model_id.as_deref().or(provider.default_model());
        let model = model.ok_or_else(|| SetupError::NoModel { provider: provider.id.into() })?;
        Ok(ModelName { provider: provider.id.into(), model: model.into() })
    }

    /// Opens a line to a model. It touches no network.
    ///
    /// QCR_API_BASE applies only to the provider that QCR_PROVIDER or else `settings` picks, so
    /// pass the settings that the session began with, whatever model it has switched to.
    pub fn model(
        &self,
        name: &ModelName,
        settings: &Settings,
        env: &Env,
    ) -> Result<Box<dyn Model>, SetupError> {
        let provider = Provider::find(&name.provider, settings)?;
        let endpoint = self.endpoint(provider, self.setup(settings, env))?;
        let backoff = {
            let mut backoffs = self.backoffs.lock().unwrap_or_else(PoisonError::into_inner);
            backoffs.entry(endpoint.account()).or_default().clone()
        };
        Ok(Box::new(RemoteModel::new(
            name,
            provider,
            &settings.model,
            endpoint,
            self.listings.clone(),
            self.omissions.clone(),
            backoff,
        )))
    }

    pub async fn save_key(
        &self,
        new: NewKey<'_>,
        settings: &Settings,
        env: &Env,
    ) -> Result<(), SetupError> {
        let provider = Provider::find(new.provider, settings)?;
        let slot = self.keys.slot(provider.account(), new.name)?;
        let api_base = new.api_base.map(|text| url::parse(text, "the base URL")).transpose()?;
        let key = checked_key(new.key, "the text given")?.into();
        let saved = Saved { key, api_base: api_base.map(String::from), ..Saved::default() };
        let candidate = Key::Saved { slot: slot.clone(), saved: saved.clone() };
        let base = self.setup(settings, env).base(provider, &candidate)?;
        if saved.key.is_empty() && provider.expects_key(&base.url) {
            return Err(SetupError::EmptyKey { provider: provider.id.into() });
        }
        slot.save(saved).await
    }

    /// Asks for a device code.
    pub async fn login(
        &self,
        provider: &str,
        name: Option<&str>,
        settings: &Settings,
        env: &Env,
    ) -> Result<PendingLogin, SetupError> {
        let provider = Provider::find(provider, settings)?;
        let slot = self.keys.slot(provider.account(), name)?;
        // A file that cannot be read is better found before the user has signed in.
        slot.get()?;
        OAuth::new(provider, self.clients.network(env), slot)?.begin().await
    }

    /// Forgets a saved key, also of a provider that is no longer in the settings.
    pub async fn logout(&self, provider: &str, name: Option<&str>) -> Result<(), SetupError> {
        let defaults = Settings::default();
        let account = Provider::find(provider, &defaults).map_or(provider, |known| known.account());
        self.keys.slot(account, name)?.remove().await
    }

    pub(crate) fn setup<'a>(&'a self, settings: &'a Settings, env: &'a Env) -> Setup<'a> {
        Setup { settings, env, keys: &self.keys }
    }

    pub(crate) fn endpoint(
        &self,
        provider: Provider<'_>,
        setup: Setup<'_>,
    ) -> Result<Endpoint, SetupError> {
        Endpoint::new(provider, setup, self.clients.network(setup.env), &self.tokens)
    }
}
