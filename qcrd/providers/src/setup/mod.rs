//! Which provider a session uses, at which URL and with which key.

use qcr_core::env::Env;
use qcr_core::settings::Settings;
use reqwest::Url;

use crate::auth::{DEFAULT_NAME, KeyFile, Saved, Slot, checked_key};
use crate::catalogue::Provider;
use crate::{SetupError, url};

const BASE_VARIABLE: &str = "QCR_API_BASE";
/// What a bare QCR_API_BASE is taken to be, as most servers imitate it.
const COMMON_PROVIDER: &str = "openai";

/// All that a session's choices are read from.
#[derive(Clone, Copy)]
pub(crate) struct Setup<'a> {
    pub settings: &'a Settings,
    pub env: &'a Env,
    pub keys: &'a KeyFile,
}

pub(crate) enum Key {
    Variable { name: String, key: String },
    Saved { slot: Slot, saved: Saved },
    None,
}

pub(crate) struct Base {
    pub url: Url,
    /// The user gave it, so nothing that a server says replaces it.
    pub is_users: bool,
}

impl Key {
    pub fn secret(&self) -> &str {
        match self {
            Self::Variable { key, .. } | Self::Saved { saved: Saved { key, .. }, .. } => key,
            Self::None => "",
        }
    }
}

impl<'a> Setup<'a> {
    /// The provider of a new session.
    pub fn chosen(&self) -> Result<Provider<'a>, SetupError> {
        if let Some(id) = &self.settings.model.provider {
            return Provider::find(id, self.settings);
        }
        let name = self.settings.model.key.as_deref();
        let saved = || {
            let keys = self.keys.read()?;
            let has_key = |provider: &Provider| {
                keys.get(provider.id)
                    .is_some_and(|named| named.contains_key(name.unwrap_or(DEFAULT_NAME)))
            };
            Ok::<_, SetupError>(Provider::all(self.settings).find(has_key))
        };
        // A key that the project names counts for more than one that happens to be exported.
        let found = match name {
            Some(_) if self.env.get(BASE_VARIABLE).is_none() => {
                saved()?.or_else(|| self.in_environment())
            }
            _ => self.in_environment().map_or_else(saved, |provider| Ok(Some(provider)))?,
        };
        let described =
            || Provider::all(self.settings).find(|provider| provider.user.api_base.is_some());
        found.or_else(described).ok_or(SetupError::NoProvider)
    }

    fn in_environment(&self) -> Option<Provider<'a>> {
        let is_set = |name: &str| self.env.get(name).is_some();
        let all = || Provider::all(self.settings);
        all()
            .find(|provider| provider.key_variables().iter().any(|name| is_set(name)))
            .or_else(|| {
                all().find(|provider| provider.id == COMMON_PROVIDER && is_set(BASE_VARIABLE))
            })
            .or_else(|| {
                all().find(|provider| provider.entry.base_variable.as_deref().is_some_and(is_set))
            })
    }

    /// QCR_API_BASE is meant for one provider. A switch to another must not send its key there.
    fn owns_base_variable(&self, provider: Provider<'_>) -> bool {
        let named = self.env.get("QCR_PROVIDER").or(self.settings.model.provider.as_deref());
        let owner = match named {
            Some(id) => Provider::find(id, self.settings).ok(),
            None => self.in_environment(),
        };
        owner.is_some_and(|owner| owner.account() == provider.account())
    }

    pub fn key(&self, provider: Provider<'_>) -> Result<Key, SetupError> {
        let name = self.settings.model.key.as_deref();
        let exported =
            provider.key_variables().iter().find_map(|name| Some((name, self.env.get(name)?)));
        if let (None, Some((name, key))) = (name, exported) {
            return Ok(Key::Variable { name: name.clone(), key: checked_key(key, name)?.into() });
        }
        let slot = self.keys.slot(provider.account(), name)?;
        match slot.get()? {
            Some(saved) => Ok(Key::Saved { slot, saved }),
            // Another key in its place would bill the wrong account.
            None if name.is_some() && !provider.entry.local => Err(SetupError::NoNamedKey {
                login: slot.login_command(),
                provider: slot.provider,
                name: slot.name,
            }),
            None => Ok(Key::None),
        }
    }

    pub fn base(&self, provider: Provider<'_>, key: &Key) -> Result<Base, SetupError> {
        let setting = format!("providers.{}.api_base", provider.id);
        let variable = |name: Option<&'a str>| Some((self.env.get(name?)?, name?));
        let saved =
            if let Key::Saved { saved, .. } = key { saved.api_base.as_deref() } else { None };
        let users = variable(Some(BASE_VARIABLE))
            .filter(|_| self.owns_base_variable(provider))
            .or_else(|| variable(provider.entry.base_variable.as_deref()))
            .or_else(|| Some((provider.user.api_base.as_deref()?, &*setting)))
            .or_else(|| Some((saved?, "the URL saved with the key")));
        let Some((text, origin)) =
            users.or_else(|| Some((provider.entry.settings.api_base.as_deref()?, &*setting)))
        else {
            let setting = provider.entry.base_variable.clone().unwrap_or(setting);
            return Err(SetupError::NoBase { provider: provider.id.into(), setting });
        };
        let mut url = url::parse(text, origin)?;
        if let Some(path) = provider.entry.base_path.as_deref().filter(|_| url.path() == "/") {
            url.set_path(path);
        }
        Ok(Base { url, is_users: users.is_some() })
    }

    /// The key and the URL, if they are enough for a request.
    pub fn resolve(&self, provider: Provider<'_>) -> Result<(Key, Base), SetupError> {
        let key = self.key(provider)?;
        let base = self.base(provider, &key)?;
        if key.secret().is_empty() && provider.expects_key(&base.url) {
            return Err(provider.no_key());
        }
        Ok((key, base))
    }
}

#[cfg(test)]
mod tests;
