//! Providers as data: the built-in entries, and the user's settings laid over them.

use std::sync::LazyLock;

use qcr_core::settings::{ModelFacts, OAuthSettings, ProviderSettings, Settings};
use qcr_core::text::nearest;
use serde::Deserialize;

use crate::SetupError;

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
    /// A server that the user runs, which needs no key.
    pub local: bool,
    /// Chat only: every assistant message must have `reasoning_content`.
    pub always_reasoning: bool,
    #[serde(flatten)]
    pub settings: ProviderSettings,
}

/// One provider as a session sees it.
#[derive(Clone, Copy)]
pub(crate) struct Provider<'a> {
    pub id: &'a str,
    /// Blank for the user's own providers.
    pub entry: &'static Entry,
    pub user: &'a ProviderSettings,
}

impl<'a> Provider<'a> {
    /// The built-in providers in the order in which their keys are looked for, then the user's.
    pub fn all(settings: &'a Settings) -> impl Iterator<Item = Self> {
        let built_in = BUILT_IN.iter().map(|entry| {
            let user = settings.providers.get(&entry.id).unwrap_or(&BLANK.settings);
            Self { id: &entry.id, entry, user }
        });
        let own = settings.providers.iter().map(|(id, user)| Self { id, entry: &BLANK, user });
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

    /// The user's value for a setting, or else the built-in one.
    pub fn get<T>(&self, field: impl Fn(&'a ProviderSettings) -> Option<T>) -> Option<T> {
        field(self.user).or_else(|| field(&self.entry.settings))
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

/// Every variable that may hold a provider's key.
pub fn key_variables(settings: &Settings) -> Vec<String> {
    let mut names: Vec<_> = Provider::all(settings)
        .flat_map(|provider| provider.entry.key_variables.iter().chain(&provider.user.api_key_env))
        .cloned()
        .collect();
    names.sort();
    names.dedup();
    names
}
