//! Why a request failed, and whether another attempt could do better.

use std::time::Duration;

use qcr_core::model::{ModelError, ModelErrorKind};
use qcr_core::text::one_line;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::SetupError;

/// A limit that lifts later than this is not worth holding a turn for.
const MAX_WAIT: Duration = Duration::from_secs(10 * 60);
const MAX_QUOTE_CHARS: usize = 500;
/// Anything shorter is a placeholder, and hiding it would only garble the message.
const MIN_SECRET_BYTES: usize = 4;

const RATE_WORDS: &[&str] = &["rate limit", "rate_limit", "per minute", "throttl", "#token-limit"];
const SPENT_WORDS: &[&str] = &[
    "insufficient_quota",
    "insufficient balance",
    "billing_",
    "credit balance",
    "usage_limit_reached",
];
const OVERFLOW_WORDS: &[&str] = &[
    "context_length_exceeded",
    "exceeds the context window",
    "maximum context length",
    "prompt is too long",
    "prompt too long",
    "exceed context limit",
    "request_too_large",
    "model_context_window_exceeded",
    "input token count",
    "range of input length",
    "reduce the length of the messages",
    "model_max_prompt_tokens_exceeded",
    "exceeds the limit of",
    "exceed_context_size",
    "exceeds the available context size",
    "context size has been exceeded",
    "greater than the context length",
    "context window exceed",
    "maximum prompt length",
    "maximum allowed input length",
    "model's context length",
    "input is too long",
    "exceeded model token limit",
    "prompt exceeds max length",
];
/// Gemini's 413, which it sends as a 400.
const TOO_MANY_BYTES: &str = "payload size exceeds";
/// Too many, too large, unreadable, or not for this model. The last is Groq's way to say that.
const IMAGE_WORDS: &[&str] =
    &["image", "too much media", "multimodal", " vision", "content must be a string"];
/// In an overflow's message, the window is the number after one of these.
const WINDOW_LEADS: &[&str] = &[
    "maximum context length is ",
    "tokens > ",
    "tokens allowed (",
    "should be [1, ",
    "exceeds the limit of ",
    "available context size (",
    "maximum prompt length is ",
    "maximum allowed input length of ",
    "context length (",
    "model token limit: ",
];
const STALE_REASONING_WORDS: &[&str] = &[
    "bound to a different conversation",
    "invalid `signature` in `thinking`",
    "invalid_encrypted_content",
    "corrupted thought signature",
];
/// Errors inside a stream have no status, so their type stands in for one.
const STATUS_BY_CODE: &[(&str, u16)] = &[
    ("authentication", 401),
    ("invalid_api_key", 401),
    ("permission", 403),
    ("not_found", 404),
    ("invalid", 400),
    ("content_filter", 400),
    ("inspection_failed", 400),
];

/// It may quote a key, so people see it only through [`Failure::explain`].
#[derive(Debug, thiserror::Error)]
#[error("the request failed")]
pub(crate) enum Failure {
    /// No connection was made.
    Unreachable { origin: String, cause: String },
    /// The reply broke off or made no sense.
    Broken(String),
    /// A cause and a next step in qcr's own words.
    Fatal(String),
    /// The server said no.
    Refused(Box<Refusal>),
}

#[derive(Debug, Default)]
pub(crate) struct Refusal {
    status: Option<u16>,
    message: String,
    /// The message and every code that came with it, in lower case.
    signals: String,
    retry_after: Option<Duration>,
    should_retry: Option<bool>,
    window: Option<u64>,
}

/// A part of a request that a refusal is about, and that the next could go without.
#[derive(Debug, PartialEq)]
pub(crate) enum Blame {
    Images,
    /// OpenAI gives them only to organisations that it has verified.
    Summaries,
    /// It is refused for a model that does not reason, which a deployment's name does not tell.
    EncryptedReasoning,
}

/// Whom a failure is about.
pub(crate) struct Peer<'a> {
    pub provider: &'a str,
    /// The next step after a refused key.
    pub key_advice: &'a str,
    pub secrets: Vec<&'a str>,
}

impl Failure {
    pub fn too_large(limit: usize) -> Self {
        Self::Fatal(format!("the reply is larger than {} KiB; check the server", limit >> 10))
    }

    /// An error in any provider's shape, from inside a stream.
    pub fn from_json(body: &Value) -> Self {
        Self::Refused(Box::new(Refusal::from_json(body)))
    }

    pub fn from_response(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let body =
            serde_json::from_slice(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into());
        let mut refusal = Refusal::from_json(&body);
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let seconds = |value: f64| Duration::try_from_secs_f64(value.max(0.0)).ok();
        let from_date = |date| {
            let then = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
            Some(then.duration_since(jiff::Timestamp::now()).as_secs_f64())
        };
        let delay = header("retry-after-ms")
            .and_then(|ms| Some(ms.parse::<f64>().ok()? / 1e3))
            .or_else(|| {
                header("retry-after")
                    .and_then(|after| after.parse().ok().or_else(|| from_date(after)))
            });
        refusal.retry_after = delay.and_then(seconds).or(refusal.retry_after);
        refusal.should_retry = header("x-should-retry").and_then(|value| value.parse().ok());
        refusal.status = Some(status.as_u16());
        if let Some(location) = header("location").filter(|_| status.is_redirection()) {
            refusal.message = format!("moved to {location}");
        } else if refusal.message.trim().is_empty() {
            refusal.message = status.canonical_reason().unwrap_or("no reason given").into();
        }
        Self::Refused(Box::new(refusal))
    }

    pub fn status(&self) -> Option<u16> {
        if let Self::Refused(refusal) = self { refusal.status } else { None }
    }

    /// Whether the server no longer accepts signed reasoning that it once gave.
    pub fn is_stale_reasoning(&self) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.says(STALE_REASONING_WORDS))
    }

    pub fn blame(&self) -> Option<Blame> {
        let Self::Refused(refusal) = self else { return None };
        // OpenRouter refuses images with 404, and llama.cpp with 500.
        let is_about_content =
            matches!(refusal.status, None | Some(400 | 404 | 413 | 415 | 422 | 500));
        if !is_about_content || refusal.says(RATE_WORDS) {
            None
        } else if refusal.says(&["reasoning summaries", "reasoning.summary"]) {
            Some(Blame::Summaries)
        } else if refusal.says(&["encrypted content is not supported"]) {
            Some(Blame::EncryptedReasoning)
        } else {
            // An overflow's message may count the tokens of images among the others.
            let names_images = refusal.says(IMAGE_WORDS) && !refusal.says(OVERFLOW_WORDS);
            (names_images || refusal.has_too_many_bytes()).then_some(Blame::Images)
        }
    }

    pub fn explain(&self, peer: &Peer<'_>) -> ModelError {
        let provider = peer.provider;
        let (kind, message) = match self {
            Self::Unreachable { origin, cause } => (
                ModelErrorKind::Unreachable,
                format!(
                    "cannot reach {provider} at {origin}: {}; check the URL, any proxy and that \
                     the server is running",
                    peer.quote(cause)
                ),
            ),
            Self::Broken(cause) => (
                ModelErrorKind::Transient { retry_after: None },
                format!("{provider}: {}", peer.quote(cause)),
            ),
            Self::Fatal(cause) => {
                (ModelErrorKind::Fatal, format!("{provider}: {}", peer.quote(cause)))
            }
            Self::Refused(refusal) => {
                let (kind, advice) = refusal.judge(peer.key_advice);
                let status =
                    refusal.status.map_or("with an error".into(), |status| status.to_string());
                let words = peer.quote(&refusal.message);
                let words = words.trim_end_matches('.');
                (kind, format!("{provider} answered {status}: {words}; {advice}"))
            }
        };
        ModelError { kind, message }
    }
}

impl Peer<'_> {
    /// Outside text as one short line, with no key and nothing that a terminal would obey.
    fn quote(&self, text: &str) -> String {
        let secrets = self.secrets.iter().filter(|secret| secret.len() >= MIN_SECRET_BYTES);
        let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"));
        one_line(&text.replace(char::is_control, " "), MAX_QUOTE_CHARS)
    }
}

impl Refusal {
    fn from_json(body: &Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let texts = [error, &error["message"], &error["detail"], &body["message"]];
        let mut message = texts
            .into_iter()
            .find_map(Value::as_str)
            .map_or_else(|| error.to_string(), String::from);
        for more in [&error["metadata"]["raw"], &body["error_description"]] {
            message.extend(more.as_str().map(|more| format!(" ({more})")));
        }
        let codes =
            format!("{} {} {}", error["code"], error["type"], error["status"]).to_lowercase();
        let signals = format!("{message} {codes} {}", error["details"]).to_lowercase();
        let number = [&error["code"], &error["status_code"]].into_iter().find_map(Value::as_u64);
        let status = number
            .and_then(|code| u16::try_from(code).ok())
            .filter(|code| (400..600).contains(code))
            .or_else(|| {
                STATUS_BY_CODE.iter().find(|(code, _)| codes.contains(code)).map(|found| found.1)
            });
        let retry_after = ["\"retrydelay\":\"", "try again in ", "retry in ", "retry after "]
            .into_iter()
            .find_map(|lead| leading_duration(signals.split_once(lead)?.1))
            .or_else(|| error["resets_in_seconds"].as_u64().map(Duration::from_secs));
        let window = error["n_ctx"].as_u64().or_else(|| {
            WINDOW_LEADS.iter().find_map(|lead| {
                signals
                    .split_once(lead)?
                    .1
                    .split(|c: char| !c.is_ascii_digit())
                    .next()?
                    .parse()
                    .ok()
            })
        });
        Self { status, message, signals, retry_after, should_retry: None, window }
    }

    fn says(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.signals.contains(word))
    }

    fn has_too_many_bytes(&self) -> bool {
        self.status == Some(413) || self.says(&[TOO_MANY_BYTES])
    }

    /// The kind of error, and the user's next step.
    fn judge<'a>(&self, key_advice: &'a str) -> (ModelErrorKind, &'a str) {
        use ModelErrorKind::{Fatal, Overflow, Transient};
        let again = (Transient { retry_after: self.retry_after }, "try again later");
        let throttled = self.says(RATE_WORDS);
        // Gemini names a daily quota only in the details, and gives it a delay of seconds.
        let daily = self.says(&["perday"]);
        let spent = self.status == Some(402) || daily || self.says(SPENT_WORDS) && !throttled;
        if spent || self.retry_after.is_some_and(|delay| delay > MAX_WAIT) {
            return (Fatal, "check the account's quota, or switch to another model");
        }
        let overflow = self.says(OVERFLOW_WORDS) || self.has_too_many_bytes();
        if overflow && !throttled && self.status != Some(429) {
            return (Overflow { window: self.window }, "compact the session or start a new one");
        }
        let bad_key = self.says(&["api_key_invalid"]);
        match self.status {
            Some(401 | 403) => (Fatal, key_advice),
            _ if bad_key => (Fatal, key_advice),
            _ if self.should_retry == Some(false) => (Fatal, "change the request or the model"),
            // Groq checks calls itself; the model may get it right next time.
            _ if self.should_retry == Some(true) || self.says(&["tool_use_failed"]) => again,
            None | Some(408 | 409 | 429 | 500..) => again,
            Some(300..=399) => {
                (Fatal, "qcr follows no redirect with a key, so correct the base URL")
            }
            Some(404 | 405) => (Fatal, "check the base URL, and the model's id with `qcr models`"),
            Some(413) => {
                (Fatal, "one request is over the account's limit, so switch model or plan")
            }
            Some(_) => (Fatal, "check the model and its settings"),
        }
    }
}

/// The duration that `text` starts with, such as "1m30.5s" or "20 seconds".
fn leading_duration(text: &str) -> Option<Duration> {
    let words: Vec<_> = text.split([' ', '"', ',']).take(2).collect();
    [words.join(" ").as_str(), words.first()?].into_iter().find_map(|candidate| {
        candidate.trim_end_matches('.').parse::<jiff::SignedDuration>().ok()?.try_into().ok()
    })
}

impl From<qcr_http::Error> for Failure {
    fn from(error: qcr_http::Error) -> Self {
        match error {
            qcr_http::Error::Client(error) => error.into(),
            error => Self::Fatal(error.to_string()),
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // The rest of a URL may hold a secret.
        let origin = error.url().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        let error = error.without_url();
        let cause = qcr_http::root_cause(&error).to_string();
        if cause.contains("certificate") {
            Self::Fatal(format!("{cause}; to trust a private authority, point SSL_CERT_FILE at it"))
        } else if error.is_connect() {
            Self::Unreachable { origin, cause }
        } else if error.is_builder() {
            Self::Fatal(format!("cannot make the request: {cause}; check the provider's settings"))
        } else {
            Self::Broken(format!("the connection broke: {cause}; try again"))
        }
    }
}

impl From<SetupError> for Failure {
    fn from(error: SetupError) -> Self {
        Self::Fatal(error.to_string())
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::Broken(format!("the reply cannot be read: {error}; check the provider's format"))
    }
}

#[cfg(test)]
mod tests;
