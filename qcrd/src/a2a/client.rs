//! Calling a remote agent. No request leaves the origin that the settings name.

use std::num::NonZeroUsize;
use std::time::Duration;

use axum::body::Bytes;
use qcr_core::env::Env;
use qcr_core::settings::RemoteAgent;
use qcr_core::text::one_line;
use qcr_http::{Clients, PrivateAddress, read_into, root_cause};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{RequestBuilder, Response, StatusCode, Url};
use serde_json::{Value, json};
use sse_core::{SseDecoder, SseEvent};
use tokio::time::timeout;

use super::rpc::{Code, Method};
use super::wire::{CARD_PATH, Message, OLD_CARD_PATH, Update, VERSION_HEADER, Version};

pub const MAX_ANSWER_BYTES: usize = 8 << 20;
/// For a response to begin, and between the pieces of one. Servers keep a stream alive more often.
const PATIENCE: Duration = Duration::from_secs(60);
/// An agent that makes no task says nothing until its answer is ready.
const SEND_PATIENCE: Duration = Duration::from_secs(10 * 60);

/// Each goes on a sentence that begins with the agent's name.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("is not set up: {0}")]
    Setup(String),
    /// It may work later.
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error("refused the request: {message}")]
    Refused { code: i64, message: String },
    #[error("did not answer as an A2A agent: {0}")]
    Invalid(String),
    #[error("sent more than {} MiB; ask it for less", MAX_ANSWER_BYTES >> 20)]
    TooLarge,
}

impl ClientError {
    pub fn is(&self, wanted: Code) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == wanted as i64)
    }

    pub fn silent(time: Duration) -> Self {
        Self::Unreachable(format!("it was silent for {time:?}"))
    }

    /// `otherwise` is for any cause but a private address behind a public name.
    fn of(error: &(dyn std::error::Error + 'static), otherwise: fn(String) -> Self) -> Self {
        match root_cause(error) {
            cause if cause.is::<PrivateAddress>() => Self::Setup(format!(
                "{cause}; if that is meant, add WebFetch(domain:HOST) for it to permissions.allow"
            )),
            cause => otherwise(cause.to_string()),
        }
    }

    fn invalid(error: impl ToString) -> Self {
        Self::Invalid(one_line(&error.to_string(), 300))
    }
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    token: Option<String>,
    url: Url,
    version: Version,
    patience: Duration,
    pub streams: bool,
}

/// The results of one request: a single one, or a stream.
pub struct Updates {
    client: Client,
    /// `None` once it has ended.
    response: Option<Response>,
    events: Option<SseDecoder>,
    unread: Bytes,
}

pub fn address(agent: &RemoteAgent) -> Result<Url, ClientError> {
    let url = Url::parse(agent.url.trim()).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        ClientError::Setup("its `url` in a2a.agents must start with http:// or https://".into())
    })?;
    if !url.username().is_empty() || url.password().is_some() {
        let problem = "its `url` in a2a.agents holds a user name; give a token by `token_env`";
        return Err(ClientError::Setup(problem.into()));
    }
    Ok(url)
}

impl Client {
    /// Reads the agent's card, and picks the newest version that both speak.
    /// With `only_public`, a name that leads to a private address fails.
    pub async fn connect(
        agent: &RemoteAgent,
        env: &Env,
        clients: &Clients,
        only_public: bool,
    ) -> Result<Self, ClientError> {
        let url = address(agent)?;
        let token = agent.token_env.as_deref().map(|name| {
            // The name is not repeated, since a token may have been put in its place.
            let unset = "the variable that its `token_env` names is not set in this session; \
                         set it in a shell, and resume the session from there";
            env.get(name).map(|token| token.trim().into()).ok_or(ClientError::Setup(unset.into()))
        });
        let http = match only_public {
            true => clients.network(env).public_client(&url).await,
            false => clients.network(env).client(&url).await,
        };
        let http = http.map_err(|error| ClientError::of(&error, ClientError::Setup))?;
        let token = token.transpose()?;
        let mut client =
            Self { http, token, url, version: Version::V1, patience: PATIENCE, streams: false };
        let card = client.card().await?;
        let (version, endpoint) = interface(&card).ok_or_else(|| {
            ClientError::invalid("its card offers no JSON-RPC interface of A2A 1.0 or 0.3")
        })?;
        // Behind a tunnel or a proxy a card names the wrong origin, and a hostile one could name any.
        let endpoint = client.url.join(endpoint).map_err(ClientError::invalid)?;
        client.url.set_path(endpoint.path());
        client.url.set_query(endpoint.query());
        Ok(Self { version, streams: card["capabilities"]["streaming"] == true, ..client })
    }

    async fn card(&self) -> Result<Value, ClientError> {
        let path = self.url.path().trim_end_matches('/');
        let paths = match path.ends_with(".json") {
            true => vec![path.into()],
            false => vec![format!("{path}{CARD_PATH}"), CARD_PATH.into(), OLD_CARD_PATH.into()],
        };
        let mut url = self.url.clone();
        for path in paths {
            url.set_path(&path);
            let mut response = self.fetch(self.http.get(url.clone())).await?;
            if response.status() != StatusCode::NOT_FOUND {
                return self.json(&mut response).await;
            }
        }
        Err(ClientError::invalid(format!("{} has no agent card; check its `url`", self.url)))
    }

    /// The results come as a stream if the agent has them, and else the first does not wait for the work.
    pub async fn send(&self, message: &Message) -> Result<Updates, ClientError> {
        let mut params = json!({"message": self.version.message(message)});
        let patient = Self { patience: SEND_PATIENCE, ..self.clone() };
        if self.streams {
            return patient.call(Method::Stream, params).await;
        }
        params["configuration"] = match self.version {
            Version::V1 => json!({"returnImmediately": true}),
            Version::V0_3 => json!({"blocking": false}),
        };
        patient.call(Method::Send, params).await
    }

    pub async fn cancel(&self, task: &str) -> Result<(), ClientError> {
        match async { self.call(Method::Cancel, json!({ "id": task })).await?.next().await }.await {
            Err(error) if error.is(Code::NotCancelable) || error.is(Code::TaskNotFound) => Ok(()),
            result => result.map(drop),
        }
    }

    pub async fn call(&self, method: Method, params: Value) -> Result<Updates, ClientError> {
        const EVENTS: &str = "text/event-stream";
        let streams = matches!(method, Method::Stream | Method::Subscribe);
        let method = method.name(self.version);
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = self.http.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let request = request.header(ACCEPT, if streams { EVENTS } else { "application/json" });
        let response = self.fetch(request.body(body.to_string())).await?;
        let kind = response.headers().get(CONTENT_TYPE);
        let events = kind.filter(|kind| kind.as_bytes().starts_with(EVENTS.as_bytes()));
        let limit = NonZeroUsize::MIN.saturating_add(MAX_ANSWER_BYTES);
        let events = events.map(|_| SseDecoder::with_limit(limit));
        Ok(Updates { client: self.clone(), response: Some(response), events, unread: Bytes::new() })
    }

    async fn fetch(&self, mut request: RequestBuilder) -> Result<Response, ClientError> {
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        self.patiently(request.header(VERSION_HEADER, self.version.name()).send()).await
    }

    async fn patiently<T>(
        &self,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, ClientError> {
        let done =
            timeout(self.patience, step).await.map_err(|_| ClientError::silent(self.patience))?;
        done.map_err(|error| ClientError::of(&error, ClientError::Unreachable))
    }

    /// The body of a response that succeeded, or that holds a JSON-RPC error.
    async fn json(&self, response: &mut Response) -> Result<Value, ClientError> {
        let (status, mut body) = (response.status(), Vec::new());
        if !self.patiently(read_into(&mut body, response, MAX_ANSWER_BYTES)).await? {
            return Err(ClientError::TooLarge);
        }
        let json = serde_json::from_slice::<Value>(&body);
        let answered = format!("{} answered {status}", response.url());
        Err(match status.as_u16() {
            200..=299 => return json.map_err(ClientError::invalid),
            300..=399 => ClientError::Setup(format!(
                "{answered}, and no redirect is followed; put the right `url` in a2a.agents"
            )),
            401 => ClientError::Setup(format!("{answered}; check the token of its `token_env`")),
            408 | 429 | 502..=504 => ClientError::Unreachable(answered),
            _ => match json {
                Ok(json) if json["error"]["code"].is_i64() => return Ok(json),
                _ => ClientError::invalid(format!(
                    "{answered}: {}",
                    self.quote(&String::from_utf8_lossy(&body))
                )),
            },
        })
    }

    fn result(&self, mut response: Value) -> Result<Update, ClientError> {
        if let Some(error) = response.get("error").filter(|error| !error.is_null()) {
            let message = self.quote(error["message"].as_str().unwrap_or("no reason given"));
            return Err(ClientError::Refused {
                code: error["code"].as_i64().unwrap_or(0),
                message,
            });
        }
        let result =
            response.get_mut("result").ok_or(ClientError::invalid("there is no result"))?;
        Update::read(result.take()).map_err(ClientError::invalid)
    }

    /// A server's complaint may repeat the request's headers.
    fn quote(&self, text: &str) -> String {
        let hidden = self.token.as_ref().map(|token| text.replace(token, "[hidden]"));
        one_line(hidden.as_deref().unwrap_or(text), 500)
    }
}

impl Updates {
    pub async fn next(&mut self) -> Result<Option<Update>, ClientError> {
        let Some(response) = &mut self.response else { return Ok(None) };
        let Some(events) = &mut self.events else {
            let json = self.client.json(response).await?;
            self.response = None;
            return self.client.result(json).map(Some);
        };
        loop {
            while let Some(event) = events.next(&mut self.unread) {
                if let SseEvent::Message(event) = event.map_err(|_| ClientError::TooLarge)?
                    && !event.data.trim().is_empty()
                {
                    let json = serde_json::from_str(&event.data).map_err(ClientError::invalid)?;
                    return self.client.result(json).map(Some);
                }
            }
            let Some(chunk) = self.client.patiently(response.chunk()).await? else {
                return Ok(None);
            };
            self.unread = chunk;
        }
    }
}

/// The best JSON-RPC interface on a card of either version, and its URL.
fn interface(card: &Value) -> Option<(Version, &str)> {
    let all = |list: &str| card[list].as_array().into_iter().flatten();
    let new = all("supportedInterfaces").filter(|one| one["protocolBinding"] == "JSONRPC");
    let new = new.filter_map(|one| Some((Version::parse(one["protocolVersion"].as_str()?)?, one)));
    let main = card["preferredTransport"].as_str().is_none_or(|name| name == "JSONRPC");
    let old = all("additionalInterfaces").filter(|one| one["transport"] == "JSONRPC");
    let old = main.then_some(card).into_iter().chain(old).map(|one| (Version::V0_3, one));
    let usable = new.chain(old).filter_map(|(version, one)| Some((version, one["url"].as_str()?)));
    usable.min_by_key(|(version, _)| std::cmp::Reverse(*version))
}
