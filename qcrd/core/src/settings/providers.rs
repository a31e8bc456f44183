//! The settings that choose a model and describe its provider.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelSettings {
    /// A built-in provider or one under `providers`. When unset, the first whose key is found.
    pub provider: Option<String>,
    /// The model's id at that provider. When unset, the provider's default.
    pub model_id: Option<String>,
    /// The name of a key saved with `qcr auth login --name`, to use in place of the usual one.
    pub key: Option<String>,
    /// The most tokens in one reply.
    #[schemars(range(min = 1))]
    pub max_tokens: Option<u32>,
    /// Sampling temperature, from 0 to 2. Sent only when set, and only to models that take it.
    #[schemars(range(min = 0, max = 2))]
    pub temperature: Option<f64>,
    /// How hard the model thinks, in its provider's words: "low", "medium", "high" and so on.
    pub reasoning_effort: Option<String>,
    /// The model's context window in tokens, where qcr does not know it or has it wrong.
    #[schemars(range(min = 1))]
    pub context_window: Option<u64>,
    /// The model to go on with when retries run out, as "model" or "provider:model".
    pub fallback: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProviderSettings {
    /// The API's base URL, with its version segment.
    pub api_base: Option<String>,
    /// The wire format. Default for your own providers: "chat".
    pub format: Option<WireFormat>,
    /// The environment variable that holds the key.
    pub api_key_env: Option<String>,
    /// The header that carries the key, where it is not the format's usual one.
    pub api_key_header: Option<String>,
    /// The model to use when none is named. "auto" is the first that the server lists.
    pub default_model: Option<String>,
    /// How long the server may be silent before a reply's first token.
    pub first_token_seconds: Option<NonZeroU32>,
    /// How long the server may be silent in the middle of a reply.
    pub idle_seconds: Option<NonZeroU32>,
    /// Chat only: the field for the output limit. Default: "max_tokens".
    pub max_tokens_field: Option<String>,
    /// Chat only: mark the prompt for caching with `cache_control`.
    pub cache_marks: Option<bool>,
    /// More headers for each request. Never put a key here.
    pub headers: BTreeMap<String, String>,
    /// More top-level fields for each request's body. A null removes a field.
    pub body: BTreeMap<String, serde_json::Value>,
    /// Signing in with a device code.
    pub oauth: OAuthSettings,
    /// What qcr should know of this provider's models, by id.
    pub models: BTreeMap<String, ModelFacts>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WireFormat {
    /// OpenAI's Chat Completions, which most servers speak.
    #[default]
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Anthropic,
    /// Google's generateContent.
    Gemini,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OAuthSettings {
    /// The id of your OAuth app. qcr ships none.
    pub client_id: Option<String>,
    /// Where a device code is asked for.
    pub device_url: Option<String>,
    /// Where tokens are issued and refreshed.
    pub token_url: Option<String>,
    /// The scopes to ask for, with spaces between them.
    pub scope: Option<String>,
    /// Where the account's token is exchanged for a short-lived one, as Copilot does it.
    pub exchange_url: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelFacts {
    /// The context window in tokens.
    #[schemars(range(min = 1))]
    pub context_window: Option<u64>,
    /// The most tokens that the model can write in one reply.
    pub max_output: Option<u32>,
    /// US dollars per million tokens.
    pub price: Option<Price>,
    /// The wire format, where it is not the provider's.
    pub format: Option<WireFormat>,
    /// Whether the model reads images. When false, it is told that one was left out.
    pub images: Option<bool>,
    /// Whether the model accepts a temperature.
    pub temperature: Option<bool>,
    /// Whether the model reasons. When true, qcr asks to see its reasoning.
    pub reasoning: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    /// For input that no cache held.
    pub input: f64,
    /// For output, reasoning included.
    pub output: f64,
    /// For input read from the cache.
    pub cache_read: Option<f64>,
    /// For input written to the cache.
    pub cache_write: Option<f64>,
    /// What a long request costs more.
    pub surcharge: Option<Surcharge>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Surcharge {
    /// It applies to the whole of a request with more input tokens than this.
    pub above: u64,
    /// The factor on the prices of input, cached or not.
    pub input: f64,
    /// The factor on the price of output.
    pub output: f64,
}
