//! Exceptions to the sandbox of the workspace mode.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A path is absolute, starts with `~`, or starts at the project's root.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SandboxSettings {
    /// More places that commands may write, such as "~/.cache/ccache". They must exist.
    pub writable: Vec<String>,
    /// Secret files that commands may read all the same, such as ".env.test".
    pub readable: Vec<String>,
    /// More places that commands may not read.
    pub hidden: Vec<String>,
}
