//! The settings that choose a model and describe its provider.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelSettings {
    /// A built-in provider or one under `providers`. When unset, the first whose key is found.
    pub provider: Option<String>,
    /// The model's id at that provider. When unset, the provider's default.
    pub model_id: Option<String>,
    /// The most tokens in one reply.
    pub max_tokens: Option<u32>,
    /// Sampling temperature, from 0 to 2. Sent only when set.
    pub temperature: Option<f64>,
    /// The model's context window in tokens, where qcr does not know it or has it wrong.
    pub context_window: Option<u64>,
    /// The model to go on with when retries run out, as "model" or "provider:model".
    pub fallback: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProviderSettings {
    /// The API's base URL, with its version segment.
    pub api_base: Option<String>,
    /// The environment variable that holds the key.
    pub api_key_env: Option<String>,
}
