//! Where a provider's requests go.

use qcr_core::env::Env;
use reqwest::Url;

use crate::SetupError;
use crate::catalogue::Provider;

/// The variable that overrides the base URL of one provider: the one that the session began with.
pub(crate) const BASE_VARIABLE: &str = "QCR_API_BASE";

pub(crate) fn base_url(
    provider: Provider<'_>,
    env: &Env,
    owns_override: bool,
) -> Result<Url, SetupError> {
    let variables =
        [owns_override.then_some(BASE_VARIABLE), provider.entry.base_variable.as_deref()];
    if let Some((name, url)) =
        variables.into_iter().flatten().find_map(|name| Some((name, env.get(name)?)))
    {
        return parse_url(url, name);
    }
    let setting = format!("providers.{}.api_base", provider.id);
    match provider.get(|settings| settings.api_base.as_deref()) {
        Some(url) => parse_url(url, &setting),
        None => Err(SetupError::NoBase { provider: provider.id.into(), setting }),
    }
}

/// The error names `origin` and not the text, which may hold a password.
pub(crate) fn parse_url(text: &str, origin: &str) -> Result<Url, SetupError> {
    let bad = |reason: String| SetupError::BadUrl { origin: origin.into(), reason };
    let url = Url::parse(text).map_err(|error| bad(error.to_string()))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        _ => Err(bad("it must start with http:// or https://".into())),
    }
}

/// `base` with more path segments, each escaped. Its query stays.
pub(crate) fn below(base: &Url, segments: &[impl AsRef<str>]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}
