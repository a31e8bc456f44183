//! Limits on spending.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whichever limit is reached first counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Budget {
    /// US dollars.
    pub cost: Option<f64>,
    /// Input and output tokens together.
    pub tokens: Option<u64>,
}
