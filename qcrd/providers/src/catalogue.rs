//! Providers as data: the built-in entries, and the user's settings laid over them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use qcr_core::settings::{ModelFacts, OAuthSettings, ProviderSettings, Settings};
use qcr_core::text::nearest;
use reqwest::Url;
use serde::Deserialize;

use crate::SetupError;
use crate::format::Dialect;

static BUILT_IN: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../providers.json")).unwrap_or_else(|error| {
        tracing::error!(%error, "the built-in providers cannot be read");
        Vec::new()
    })
});
static BLANK: LazyLock<Entry> = LazyLock::new(Entry::default);

/// A built-in provider: what a user could write in settings, and what only qcr needs to say.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    pub id: String,
    pub title: String,
    pub key_variables: Vec<String>,
    pub base_variable: Option<String>,
    /// The path for a base URL that has none.
    pub base_path: Option<String>,
    /// Another name for that provider, whose saved keys and models it shares.
    pub variant_of: Option<String>,
    /// A server that the user runs, which needs no key.
    pub local: bool,
    /// Where a local server tells the windows that its models were loaded with.
    pub loaded_models_path: Option<String>,
    /// Each model has its own format, and requests say who began them.
    pub copilot: bool,
    pub dialect: Dialect,
    /// Chat only: models whose ids start with this need cache marks.
    pub cache_marks_prefix: Option<String>,
    /// The models that can drop thinking which no longer fits the history.
    pub loose_binding: Vec<String>,
    /// The provider's own domains, as against a gateway or a server that imitates it.
    pub domains: Vec<String>,
    /// Settings that hold only there.
    pub on_domains: ProviderSettings,
    pub notice: Option<String>,
    pub alternative: Option<String>,
    #[serde(flatten)]
    pub settings: ProviderSettings,
}

impl Entry {
    pub fn owns(&self, url: &Url) -> bool {
        let rest = |domain: &String| url.domain()?.strip_suffix(domain.as_str());
        self.domains.iter().filter_map(rest).any(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    pub fn models(&self) -> &BTreeMap<String, ModelFacts> {
        let original = BUILT_IN.iter().find(|entry| Some(&entry.id) == self.variant_of.as_ref());
        &original.unwrap_or(self).settings.models
    }
}

/// One provider as a session sees it.
#[derive(Clone, Copy)]
pub(crate) struct Provider<'a> {
    pub id: &'a str,
    /// Blank for the user's own providers.
    pub entry: &'static Entry,
    pub user: &'a ProviderSettings,
    /// Its requests go to one of its own domains.
    on_domain: bool,
}

impl<'a> Provider<'a> {
    /// The built-in providers in the order in which their keys are looked for, then the user's.
    pub fn all(settings: &'a Settings) -> impl Iterator<Item = Self> {
        let built_in = BUILT_IN.iter().map(|entry| {
            let user = settings.providers.get(&entry.id).unwrap_or(&BLANK.settings);
            Self { id: &entry.id, entry, user, on_domain: false }
        });
        let own = settings.providers.iter().map(|(id, user)| Self {
            id,
            entry: &BLANK,
            user,
            on_domain: false,
        });
        built_in.chain(own.filter(|own| BUILT_IN.iter().all(|entry| entry.id != own.id)))
    }

    pub fn find(id: &str, settings: &'a Settings) -> Result<Self, SetupError> {
        Self::all(settings).find(|provider| provider.id == id).ok_or_else(|| {
            let ids: Vec<_> = Self::all(settings).map(|provider| provider.id).collect();
            let advice = match nearest(id, ids.iter().copied()) {
                Some(near) => format!("did you mean {near}?"),
                None => format!("use one of {}", ids.join(", ")),
            };
            SetupError::UnknownProvider { name: id.into(), advice }
        })
    }

    /// The provider as it is when reached at `base`.
    pub fn at(self, base: &Url) -> Self {
        Self { on_domain: self.entry.owns(base), ..self }
    }

    /// Its settings, the user's first.
    pub fn layers(&self) -> impl DoubleEndedIterator<Item = &'a ProviderSettings> + use<'a> {
        [
            Some(self.user),
            self.on_domain.then_some(&self.entry.on_domains),
            Some(&self.entry.settings),
        ]
        .into_iter()
        .flatten()
    }

    /// A setting from the first layer that has it.
    pub fn get<T>(&self, field: impl Fn(&'a ProviderSettings) -> Option<T>) -> Option<T> {
        self.layers().find_map(field)
    }

    pub fn default_model(&self) -> Option<&'a str> {
        self.get(|layer| layer.default_model.as_deref())
    }

    /// A server of the user's own may do without a key.
    pub fn expects_key(&self, base: &Url) -> bool {
        self.entry.owns(base) || self.user.api_key_env.is_some()
    }

    pub fn no_key(&self) -> SetupError {
        SetupError::NoKey {
            provider: self.id.into(),
            variable: self.key_variables().first().cloned(),
        }
    }

    /// The id under which its keys are saved.
    pub fn account(&self) -> &'a str {
        self.entry.variant_of.as_deref().unwrap_or(self.id)
    }

    pub fn title(&self) -> &'a str {
        if self.entry.title.is_empty() { self.id } else { &self.entry.title }
    }

    pub fn oauth(&self, field: fn(&OAuthSettings) -> &Option<String>) -> Option<&'a str> {
        self.get(|settings| field(&settings.oauth).as_deref())
    }

    /// The variables that may hold the key. One that the user names replaces the usual ones.
    pub fn key_variables(&self) -> &'a [String] {
        self.user.api_key_env.as_ref().map_or(&self.entry.key_variables, std::slice::from_ref)
    }
}

/// Each fact from the first source that has it.
pub(crate) fn merge_facts(sources: [Option<&ModelFacts>; 3]) -> ModelFacts {
    sources.into_iter().flatten().fold(ModelFacts::default(), |first, next| ModelFacts {
        context_window: first.context_window.or(next.context_window),
        max_output: first.max_output.or(next.max_output),
        price: first.price.or(next.price),
        format: first.format.or(next.format),
        images: first.images.or(next.images),
        temperature: first.temperature.or(next.temperature),
        reasoning: first.reasoning.or(next.reasoning),
    })
}

/// Every variable that may hold a provider's key, or a remote agent's token.
pub fn key_variables(settings: &Settings) -> Vec<String> {
    let mut names: Vec<_> = Provider::all(settings)
        .flat_map(|provider| provider.entry.key_variables.iter().chain(&provider.user.api_key_env))
        .chain(settings.a2a.agents.values().flat_map(|agent| &agent.token_env))
        .cloned()
        .collect();
    names.sort();
    names.dedup();
    names
}
