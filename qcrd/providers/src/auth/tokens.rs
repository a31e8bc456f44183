//! Tokens that expire: refreshed sign-ins, and Copilot's exchange.

use std::collections::HashMap;
use std::sync::Arc;

use qcr_http::Network;
use reqwest::Url;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::{OAuth, Saved, Slot};
use crate::failure::Failure;
use crate::http;
use crate::url;

/// A token is renewed this many seconds early, so that it outlasts the request.
const MARGIN: i64 = 5 * 60;
/// How many seconds pass before an exchange that was refused is tried again.
const DIRECT_USE: i64 = 60 * 60;

/// Exchanged tokens, by the exchange's URL and the account's token. The lock also keeps two
/// sessions from spending one refresh token twice.
#[derive(Clone, Default)]
pub(crate) struct Tokens(Arc<Mutex<HashMap<(Url, String), Grant>>>);

/// What a request is made with.
#[derive(Clone)]
pub(crate) struct Grant {
    pub token: String,
    /// The base URL that the token is for, where its issuer named one.
    pub base: Option<Url>,
    expires_at: i64,
}

/// How to get a usable token from a key or a sign-in.
pub(crate) struct Renewal {
    pub tokens: Tokens,
    pub network: Network,
    pub key: String,
    pub sign_in: Option<(Slot, Result<OAuth, String>)>,
    pub exchange_url: Option<Url>,
}

#[derive(Deserialize)]
struct Exchanged {
    token: String,
    expires_at: i64,
    #[serde(default)]
    endpoints: serde_json::Value,
}

impl Grant {
    pub fn lasting(token: &str) -> Self {
        Self { token: token.into(), base: None, expires_at: i64::MAX }
    }
}

impl Renewal {
    /// A token that is good now, and is not the one that the server has just `rejected`.
    pub async fn grant(self: Arc<Self>, rejected: Option<String>) -> Result<Grant, Failure> {
        // A task of its own: a cancel between the server's answer and the save would lose the only
        // valid refresh token.
        let task = tokio::spawn(async move { self.renew(rejected.as_deref()).await });
        task.await.map_err(|error| {
            Failure::Broken(format!("cannot renew the token: {error}; try again"))
        })?
    }

    async fn renew(&self, rejected: Option<&str>) -> Result<Grant, Failure> {
        let mut exchanged = self.tokens.0.lock().await;
        let now = jiff::Timestamp::now().as_second();
        let is_good =
            |token: &str, expires_at: i64| expires_at > now + MARGIN && Some(token) != rejected;
        let mut account = self.key.clone();
        if let Some((slot, oauth)) = &self.sign_in {
            let logged_out =
                || Failure::Fatal(format!("you are logged out; run `{}`", slot.login_command()));
            let mut saved: Saved = slot.get()?.ok_or_else(logged_out)?;
            if let Some(refresh_token) = &saved.refresh_token
                && !is_good(&saved.key, saved.expires_at.unwrap_or(i64::MAX))
            {
                let oauth = oauth.as_ref().map_err(|problem| Failure::Fatal(problem.clone()))?;
                saved = oauth.refresh(refresh_token, &saved).await?;
                slot.renew(saved.clone()).await?;
            }
            account = saved.key;
        }
        let Some(url) = &self.exchange_url else { return Ok(Grant::lasting(&account)) };
        exchanged.retain(|_, grant| is_good(&grant.token, grant.expires_at));
        let source = (url.clone(), account);
        if let Some(grant) = exchanged.get(&source) {
            return Ok(grant.clone());
        }
        let grant = self.exchange(url, &source.1, now).await?;
        exchanged.insert(source, grant.clone());
        Ok(grant)
    }

    async fn exchange(&self, url: &Url, account: &str, now: i64) -> Result<Grant, Failure> {
        let request = self.network.client(url).await?.get(url.clone());
        let body =
            match http::fetch(request.bearer_auth(account).header("accept", "application/json"))
                .await
            {
                // GitHub exchanges only some apps' tokens. The others are used as they are.
                Err(failure) if matches!(failure.status(), Some(403 | 404)) => {
                    return Ok(Grant { expires_at: now + DIRECT_USE, ..Grant::lasting(account) });
                }
                other => other?,
            };
        // The parser's own words could quote the token.
        let Exchanged { token, expires_at, endpoints } =
            serde_json::from_slice(&body).map_err(|_| {
                Failure::Fatal("the token exchange gave no token; check oauth.exchange_url".into())
            })?;
        let in_token = token.split(';').find_map(|field| field.strip_prefix("proxy-ep=proxy."));
        let base = endpoints["api"]
            .as_str()
            .map(String::from)
            .or(in_token.map(|host| format!("https://api.{host}")));
        let base = base
            .map(|base| url::parse(&base, "the API address from the token exchange"))
            .transpose()?;
        Ok(Grant { token, base, expires_at })
    }
}
