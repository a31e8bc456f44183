//! A provider's API as one session reaches it: the URL, the headers and the key.

use std::sync::{Arc, Mutex, PoisonError};

use qcr_core::model::ModelError;
use qcr_core::settings::WireFormat;
use qcr_http::Network;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, Url};
use xxhash_rust::xxh3::xxh3_128;

use crate::auth::{Grant, OAuth, Renewal, Tokens};
use crate::catalogue::{Entry, Provider};
use crate::failure::{Failure, Peer};
use crate::http;
use crate::setup::{Base, Key, Setup};
use crate::{SetupError, format, url};

/// A header or a query parameter with one of these in its name holds a secret.
const SECRET_NAMES: &[&str] = &["auth", "code", "cookie", "key", "pass", "secret", "sig", "token"];

pub(crate) struct Endpoint {
    pub provider: String,
    pub entry: &'static Entry,
    pub format: WireFormat,
    base: Base,
    network: Network,
    headers: HeaderMap,
    key_header: Option<HeaderName>,
    key: Key,
    key_advice: String,
    renewal: Option<Arc<Renewal>>,
    /// The token that was last sent, to keep it out of messages.
    granted: Mutex<String>,
}

impl Endpoint {
    pub fn new(
        provider: Provider<'_>,
        setup: Setup<'_>,
        network: Network,
        tokens: &Tokens,
    ) -> Result<Self, SetupError> {
        let (key, base) = setup.resolve(provider)?;
        let provider = provider.at(&base.url);
        let bad_header =
            |name: &str| SetupError::BadHeader { provider: provider.id.into(), name: name.into() };
        let header_name = |name: &str| HeaderName::try_from(name).map_err(|_| bad_header(name));
        let mut headers = HeaderMap::new();
        if provider.entry.copilot {
            // An exchanged token is refused without it.
            let qcr = concat!("qcr/", env!("CARGO_PKG_VERSION"));
            headers.insert("editor-version", HeaderValue::from_static(qcr));
        }
        for (name, value) in provider.layers().rev().flat_map(|layer| &layer.headers) {
            headers.insert(header_name(name)?, value.parse().map_err(|_| bad_header(name))?);
        }
        let exchange_url =
            provider.oauth(|oauth| &oauth.exchange_url).filter(|_| !key.secret().is_empty());
        let exchange_url = exchange_url
            .map(|text| url::parse(text, &format!("providers.{}.oauth.exchange_url", provider.id)))
            .transpose()?;
        let sign_in = match &key {
            Key::Saved { slot, saved } if saved.refresh_token.is_some() => {
                // What is missing for a refresh matters only once one is due.
                let oauth = OAuth::new(provider, network.clone(), slot.clone());
                Some((slot.clone(), oauth.map_err(|error| error.to_string())))
            }
            _ => None,
        };
        let renewal = (sign_in.is_some() || exchange_url.is_some()).then(|| {
            let (tokens, network, key) = (tokens.clone(), network.clone(), key.secret().into());
            Arc::new(Renewal { tokens, network, key, sign_in, exchange_url })
        });
        let key_advice = match &key {
            Key::Variable { name, .. } => format!("check the key in {name}"),
            Key::Saved { slot, .. } => format!("run `{}` again", slot.login_command()),
            Key::None => provider.no_key().to_string(),
        };
        Ok(Self {
            provider: provider.id.into(),
            entry: provider.entry,
            format: provider.get(|layer| layer.format).unwrap_or_default(),
            key_header: provider
                .get(|layer| layer.api_key_header.as_deref())
                .map(header_name)
                .transpose()?,
            base,
            network,
            headers,
            key,
            key_advice,
            renewal,
            granted: Mutex::default(),
        })
    }

    pub fn base(&self) -> &Url {
        &self.base.url
    }

    /// The same for all sessions that would be shown the same models.
    pub fn identity(&self) -> u128 {
        xxh3_128([&self.provider, self.base().as_str(), self.key.secret()].join("\n").as_bytes())
    }

    /// The same for all sessions that share a rate limit, whatever they call the provider.
    pub fn account(&self) -> u128 {
        xxh3_128([self.base().as_str(), self.key.secret()].join("\n").as_bytes())
    }

    /// Sends what `build` makes of a client and the base URL. A token that can be renewed is
    /// renewed once if the server rejects it.
    pub async fn send(
        &self,
        format: WireFormat,
        build: impl Fn(&Client, &Url) -> RequestBuilder,
    ) -> Result<Response, Failure> {
        let Some(renewal) = &self.renewal else {
            return self.send_with(&Grant::lasting(self.key.secret()), format, &build).await;
        };
        let grant = renewal.clone().grant(None).await?;
        match self.send_with(&grant, format, &build).await {
            Err(failure) if failure.status() == Some(401) => {
                self.send_with(&renewal.clone().grant(Some(grant.token)).await?, format, &build)
                    .await
            }
            outcome => outcome,
        }
    }

    async fn send_with(
        &self,
        grant: &Grant,
        format: WireFormat,
        build: &impl Fn(&Client, &Url) -> RequestBuilder,
    ) -> Result<Response, Failure> {
        let format = format::of(format);
        let mut headers = self.headers.clone();
        for &(name, value) in format.headers() {
            headers.entry(name).or_insert(HeaderValue::from_static(value));
        }
        if !grant.token.is_empty() {
            self.granted.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&grant.token);
            let name =
                self.key_header.clone().unwrap_or(HeaderName::from_static(format.key_header()));
            let scheme = if name == AUTHORIZATION { "Bearer " } else { "" };
            let mut value =
                HeaderValue::try_from(format!("{scheme}{}", grant.token)).map_err(|_| {
                    Failure::Fatal(format!("the key cannot go in a header; {}", self.key_advice))
                })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let base = grant.base.as_ref().filter(|_| !self.base.is_users).unwrap_or(self.base());
        http::send(build(&self.network.client(base).await?, base).headers(headers)).await
    }

    pub fn explain(&self, failure: &Failure) -> ModelError {
        let granted = self.granted.lock().unwrap_or_else(PoisonError::into_inner);
        let mut secrets = vec![self.key.secret(), &granted];
        if let Key::Saved { saved, .. } = &self.key {
            secrets.extend(saved.refresh_token.as_deref());
        }
        // Servers quote the request that they refuse, and a gateway's key may be anywhere in it.
        let base = self.base();
        let query =
            base.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
        let headers = self.headers.iter().filter_map(|(name, value)| {
            Some((name.as_str(), value.to_str().ok()?.rsplit(' ').next()?))
        });
        let is_secret = |(name, _): &(&str, &str)| {
            SECRET_NAMES.iter().any(|word| name.to_ascii_lowercase().contains(word))
        };
        secrets.extend(query.chain(headers).filter(is_secret).map(|(_, value)| value));
        secrets.extend(base.password());
        failure.explain(&Peer { provider: &self.provider, key_advice: &self.key_advice, secrets })
    }
}
