//! What servers say of their own models.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use qcr_core::settings::{ModelFacts, Price, WireFormat};
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::endpoint::Endpoint;
use crate::failure::Failure;
use crate::http::{self, SMALL_REQUEST_LIMIT};
use crate::{format, url};

const HOSTED_LIFE: Duration = Duration::from_secs(60 * 60);
/// Any other server may be restarted with another model at any time.
const OTHER_LIFE: Duration = Duration::from_secs(30);
const MAX_LISTINGS: usize = 64;

/// A model's window as each server names it, the one in force before the most that it could be.
const WINDOW_FIELDS: &[&str] = &[
    "/loaded_context_length",
    "/meta/n_ctx",
    "/capabilities/limits/max_prompt_tokens",
    "/max_input_tokens",
    "/inputTokenLimit",
    "/max_model_len",
    "/context_window",
    "/context_length",
];
const OUTPUT_FIELDS: &[&str] = &[
    "/capabilities/limits/max_output_tokens",
    "/top_provider/max_completion_tokens",
    "/max_completion_tokens",
    "/outputTokenLimit",
    "/max_tokens",
];
/// Copilot's names for the formats, the most capable first.
const ENDPOINTS: &[(&str, WireFormat)] = &[
    ("/v1/messages", WireFormat::Anthropic),
    ("/responses", WireFormat::Responses),
    ("/chat/completions", WireFormat::Chat),
];

/// Ids and facts, in the server's order.
pub(crate) type Listing = Arc<[(String, ModelFacts)]>;

/// The latest listing from each endpoint.
#[derive(Clone, Default)]
pub(crate) struct Listings(Arc<Mutex<HashMap<u128, Known>>>);

struct Known {
    asked_at: Instant,
    /// None until the server has answered.
    models: Option<Listing>,
}

impl Listings {
    /// The latest listing, and whether it is still fresh.
    pub fn get(&self, endpoint: &Endpoint) -> (Option<Listing>, bool) {
        let life = if endpoint.entry.owns(endpoint.base()) { HOSTED_LIFE } else { OTHER_LIFE };
        match self.lock().get(&endpoint.identity()) {
            Some(known) => (known.models.clone(), known.asked_at.elapsed() < life),
            None => (None, false),
        }
    }

    pub async fn fetch(&self, endpoint: &Endpoint) -> Result<Listing, Failure> {
        let mut models = ask(endpoint, |base| {
            let mut url = url::below(base, &["models"]);
            if let Some((name, value)) = format::of(endpoint.format).whole_list_query() {
                url.query_pairs_mut().append_pair(name, value);
            }
            url
        })
        .await?;
        if let Some(path) = &endpoint.entry.loaded_models_path {
            let loaded = ask(endpoint, |base| {
                let mut url = base.clone();
                url.set_path(path);
                url
            });
            match loaded.await {
                Ok(loaded) => {
                    for (id, facts) in &mut models {
                        let window = find(&loaded, id).and_then(|facts| facts.context_window);
                        facts.context_window = window.or(facts.context_window);
                    }
                }
                Err(failure) => {
                    tracing::debug!(error = %endpoint.explain(&failure), "no loaded models")
                }
            }
        }
        let models = Listing::from(models);
        self.note(endpoint, Some(models.clone()));
        Ok(models)
    }

    /// Asks again in the background if the listing is old, whether or not the last try worked.
    pub fn refresh(&self, endpoint: &Arc<Endpoint>) {
        let (old, false) = self.get(endpoint) else { return };
        self.note(endpoint, old);
        let (listings, endpoint) = (self.clone(), endpoint.clone());
        tokio::spawn(async move {
            if let Err(failure) = listings.fetch(&endpoint).await {
                tracing::debug!(error = %endpoint.explain(&failure), "no list of models");
            }
        });
    }

    fn note(&self, endpoint: &Endpoint, models: Option<Listing>) {
        let mut known = self.lock();
        if known.len() >= MAX_LISTINGS {
            known.retain(|_, known| known.asked_at.elapsed() < HOSTED_LIFE);
        }
        known.insert(endpoint.identity(), Known { asked_at: Instant::now(), models });
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<u128, Known>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A model's facts. Ollama lists "name:latest" for a model that is asked for as "name".
pub(crate) fn find<'a>(models: &'a [(String, ModelFacts)], id: &str) -> Option<&'a ModelFacts> {
    models
        .iter()
        .find(|(listed, _)| listed == id || listed.strip_suffix(":latest") == Some(id))
        .map(|model| &model.1)
}

async fn ask(
    endpoint: &Endpoint,
    url: impl Fn(&Url) -> Url,
) -> Result<Vec<(String, ModelFacts)>, Failure> {
    let response = endpoint
        .send(endpoint.format, |client, base| client.get(url(base)).timeout(SMALL_REQUEST_LIMIT));
    parse(&http::read(response.await?).await?)
}

fn parse(body: &[u8]) -> Result<Vec<(String, ModelFacts)>, Failure> {
    // One model is parsed at a time, as OpenRouter's list is megabytes long.
    #[derive(Deserialize)]
    struct Page<'a> {
        #[serde(borrow)]
        data: Option<Vec<&'a RawValue>>,
        models: Option<Vec<&'a RawValue>>,
    }
    let page: Page = serde_json::from_slice(body)?;
    let mut models = Vec::new();
    for model in page.data.or(page.models).into_iter().flatten() {
        models.extend(describe(&serde_json::from_str(model.get())?));
    }
    Ok(models)
}

/// A listed model, unless it is of no use in a chat.
fn describe(model: &Value) -> Option<(String, ModelFacts)> {
    let id = model["id"]
        .as_str()
        .or(model["name"].as_str().map(|name| name.trim_start_matches("models/")))?;
    let lists = |pointer: &str, wanted: &str| {
        Some(model.pointer(pointer)?.as_array()?.iter().any(|item| item == wanted))
    };
    if id.contains("embed")
        || lists("/supportedGenerationMethods", "generateContent") == Some(false)
    {
        return None;
    }
    let number = |fields: &[&str]| {
        fields.iter().find_map(|at| model.pointer(at)?.as_u64().filter(|&n| n > 0))
    };
    // OpenRouter gives dollars per token as text, and -1 where the price varies.
    let rate = |name: &str| {
        let per_token: f64 = model["pricing"][name].as_str()?.parse().ok()?;
        (per_token >= 0.0).then_some((per_token * 1e12).round() / 1e6)
    };
    let price = rate("prompt").zip(rate("completion")).map(|(input, output)| Price {
        input,
        output,
        cache_read: rate("input_cache_read"),
        cache_write: rate("input_cache_write"),
        surcharge: None,
    });
    let format =
        ENDPOINTS.iter().find(|(path, _)| lists("/supported_endpoints", path) == Some(true));
    let facts = ModelFacts {
        context_window: number(WINDOW_FIELDS),
        max_output: number(OUTPUT_FIELDS).and_then(|limit| limit.try_into().ok()),
        price,
        format: format.map(|found| found.1),
        images: lists("/architecture/input_modalities", "image")
            .or(model["capabilities"]["supports"]["vision"].as_bool()),
        ..ModelFacts::default()
    };
    Some((id.into(), facts))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn listed(page: Value) -> Vec<(String, ModelFacts)> {
        parse(page.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn each_server_names_the_window_in_its_own_way() {
        for model in [
            json!({"id": "m", "meta": {"n_ctx": 4096, "n_ctx_train": 9}}),
            json!({"id": "m", "max_model_len": 4096}),
            json!({"id": "m", "loaded_context_length": 4096, "max_context_length": 9}),
            json!({"id": "m", "capabilities": {"limits": {"max_prompt_tokens": 4096, "max_context_window_tokens": 9}}}),
            json!({"name": "models/m", "inputTokenLimit": 4096}),
            json!({"name": "m:latest", "context_length": 4096}),
        ] {
            let models = listed(json!({"models": [model]}));
            assert_eq!(find(&models, "m").unwrap().context_window, Some(4096), "{model}");
        }
    }

    #[test]
    fn prices_are_per_million_tokens_and_a_varying_one_is_unknown() {
        let models = listed(json!({"data": [
            {"id": "fixed", "pricing": {"prompt": "0.0000003", "completion": "0.000015"}},
            {"id": "varies", "pricing": {"prompt": "-1", "completion": "-1"}},
        ]}));
        assert_eq!(models[0].1.price, Some(Price { input: 0.3, output: 15.0, ..Price::default() }));
        assert_eq!(models[1].1.price, None);
    }

    #[test]
    fn models_that_cannot_chat_are_left_out() {
        let models = listed(json!({"data": [
            {"id": "nomic-embed-text"},
            {"name": "models/veo", "supportedGenerationMethods": ["predict"]},
            7,
            {"id": "coder"},
        ]}));
        assert_eq!(models, [("coder".into(), ModelFacts::default())]);
    }
}
