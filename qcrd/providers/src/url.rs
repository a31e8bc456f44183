//! URLs from settings and variables.

use reqwest::Url;

use crate::SetupError;

/// The error names `origin` and not the text, which may hold a password.
pub(crate) fn parse(text: &str, origin: &str) -> Result<Url, SetupError> {
    let bad = |reason: String| SetupError::BadUrl { origin: origin.into(), reason };
    let url = Url::parse(text).map_err(|error| bad(error.to_string()))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        _ => Err(bad("it must start with http:// or https://".into())),
    }
}

/// `base` with more path segments, each escaped. Its query stays.
pub(crate) fn below(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// A URL without the parts that can hold a secret.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}
