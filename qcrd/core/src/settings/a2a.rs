//! Other agents that can be given work over A2A, and how long served tasks are kept.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct A2aSettings {
    /// Agents that the Task tool can give work to, by name.
    pub agents: BTreeMap<String, RemoteAgent>,
    /// How many finished tasks of the served project callers can still look up.
    pub keep_tasks: NonZeroU32,
    /// For how many days they can. A task's session stays.
    pub keep_days: NonZeroU32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RemoteAgent {
    /// Its base URL, such as "http://127.0.0.1:4200", or the URL of its card.
    pub url: String,
    /// Tells the model what to use it for.
    pub description: String,
    /// The environment variable that holds its bearer token. Commands do not see that variable.
    pub token_env: Option<String>,
}

impl Default for A2aSettings {
    fn default() -> Self {
        Self {
            agents: BTreeMap::new(),
            keep_tasks: NonZeroU32::MIN.saturating_add(999),
            keep_days: NonZeroU32::MIN.saturating_add(29),
        }
    }
}
