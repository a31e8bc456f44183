//! The approval modes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a session may do without asking, from the strictest to the loosest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Reads the project; refuses changes and commands. `always` is another name for it.
    #[serde(alias = "always")]
    ReadOnly,
    /// Reads the project; asks before changes and commands.
    #[default]
    Suggest,
    /// Changes the project and runs commands in a sandbox; asks before anything that reaches further.
    Workspace,
    /// Asks only before changes to qcr's own settings, and for private addresses. `never` is another name for it.
    #[serde(alias = "never")]
    Auto,
}

impl std::str::FromStr for Mode {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(name.to_ascii_lowercase().into())
    }
}
