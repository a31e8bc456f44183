//! What there is to choose from: providers, running servers and models.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use qcr_core::env::Env;
use qcr_core::settings::{ModelFacts, Settings};

use crate::catalogue::{Provider, merge_facts};
use crate::listing;
use crate::setup::{Key, Setup};
use crate::{Providers, SetupError, url};

/// A server on this machine answers at once.
const DETECT_LIMIT: Duration = Duration::from_secs(1);

pub struct ProviderStatus {
    pub id: String,
    pub title: String,
    pub method: AuthMethod,
    pub key: Option<KeySource>,
    /// The variable that could hold a key.
    pub key_variable: Option<String>,
    pub saved_keys: Vec<String>,
    pub api_base: Option<String>,
    pub default_model: Option<String>,
    /// Why a session could not use it.
    pub problem: Option<SetupError>,
    pub notice: Option<String>,
    pub alternative: Option<String>,
    /// A new session would use it.
    pub chosen: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AuthMethod {
    Key,
    Device { has_client_id: bool },
    None,
}

#[derive(Debug, PartialEq)]
pub enum KeySource {
    Variable(String),
    Saved(String),
}

pub struct ModelList {
    pub provider: String,
    pub title: String,
    pub api_base: Option<String>,
    pub models: Vec<(String, ModelFacts)>,
    /// Why the server could not be asked. The models are then those of settings and catalogue.
    pub problem: Option<SetupError>,
}

impl Providers {
    /// Every provider and the state of its key. It touches no network.
    pub fn status(
        &self,
        settings: &Settings,
        env: &Env,
    ) -> Result<Vec<ProviderStatus>, SetupError> {
        let setup = self.setup(settings, env);
        let saved = setup.keys.read()?;
        let chosen = chosen_id(setup)?;
        let status = |provider: Provider<'_>| {
            let key = setup.key(provider).unwrap_or(Key::None);
            ProviderStatus {
                id: provider.id.into(),
                title: provider.title().into(),
                method: auth_method(provider),
                api_base: setup.base(provider, &key).ok().map(|base| url::shown(&base.url)),
                key: match key {
                    Key::Variable { name, .. } => Some(KeySource::Variable(name)),
                    Key::Saved { slot, .. } => Some(KeySource::Saved(slot.name)),
                    Key::None => None,
                },
                key_variable: provider.key_variables().first().cloned(),
                saved_keys: saved
                    .get(provider.account())
                    .into_iter()
                    .flat_map(|named| named.keys().cloned())
                    .collect(),
                default_model: provider.default_model().map(String::from),
                problem: self.endpoint(provider, setup).err(),
                notice: provider.entry.notice.clone(),
                alternative: provider.entry.alternative.clone(),
                chosen: chosen == Some(provider.id),
            }
        };
        // A variant is only another name for a provider, and matters while it is in use.
        let is_shown = |provider: &Provider<'_>| {
            provider.id == provider.account() || chosen == Some(provider.id)
        };
        Ok(Provider::all(settings).filter(is_shown).map(status).collect())
    }

    /// The local providers whose servers are running and have a model.
    pub async fn detect(&self, settings: &Settings, env: &Env) -> Vec<ModelList> {
        let setup = self.setup(settings, env);
        let local = Provider::all(settings).filter(|provider| provider.entry.local);
        let lists =
            local.map(|provider| tokio::time::timeout(DETECT_LIMIT, self.list(provider, setup)));
        let lists = join_all(lists).await.into_iter().flatten();
        lists.filter(|list| list.problem.is_none() && !list.models.is_empty()).collect()
    }

    /// The models of one provider, or else of each that is set up.
    pub async fn models(
        &self,
        provider: Option<&str>,
        settings: &Settings,
        env: &Env,
    ) -> Result<Vec<ModelList>, SetupError> {
        let setup = self.setup(settings, env);
        let providers = if let Some(id) = provider {
            vec![Provider::find(id, settings)?]
        } else {
            let chosen = setup.chosen()?;
            let is_set_up = |provider: &Provider<'_>| {
                let resolved = setup.resolve(*provider);
                resolved.is_ok_and(|(key, base)| base.is_users || !matches!(key, Key::None))
            };
            let others = Provider::all(settings)
                .filter(|other| other.id == other.account() && other.id != chosen.account());
            std::iter::once(chosen).chain(others.filter(is_set_up)).collect()
        };
        Ok(join_all(providers.into_iter().map(|provider| self.list(provider, setup))).await)
    }

    async fn list(&self, provider: Provider<'_>, setup: Setup<'_>) -> ModelList {
        let endpoint = self.endpoint(provider, setup);
        let api_base = endpoint.as_ref().ok().map(|endpoint| url::shown(endpoint.base()));
        let listing = async {
            let endpoint = endpoint?;
            self.listings
                .fetch(&endpoint)
                .await
                .map_err(|failure| SetupError::from(endpoint.explain(&failure)))
        };
        let listing = listing.await;
        let (users, catalogue) = (&provider.user.models, provider.entry.models());
        let listed = listing.as_deref().unwrap_or_default();
        let mut ids: BTreeSet<_> =
            listed.iter().map(|model| &model.0).chain(users.keys()).collect();
        if listing.is_err() {
            ids.extend(catalogue.keys());
        }
        let facts = |id: &String| {
            merge_facts([users.get(id), listing::find(listed, id), catalogue.get(id)])
        };
        ModelList {
            provider: provider.id.into(),
            title: provider.title().into(),
            api_base,
            models: ids.into_iter().map(|id| (id.clone(), facts(id))).collect(),
            problem: listing.err(),
        }
    }
}

fn chosen_id(setup: Setup<'_>) -> Result<Option<&str>, SetupError> {
    match setup.chosen() {
        Ok(provider) => Ok(Some(provider.id)),
        Err(SetupError::NoProvider) => Ok(None),
        Err(error) => Err(error),
    }
}

fn auth_method(provider: Provider<'_>) -> AuthMethod {
    if provider.oauth(|oauth| &oauth.device_url).is_some() {
        AuthMethod::Device { has_client_id: provider.oauth(|oauth| &oauth.client_id).is_some() }
    } else if provider.entry.local && provider.user.api_key_env.is_none() {
        AuthMethod::None
    } else {
        AuthMethod::Key
    }
}
