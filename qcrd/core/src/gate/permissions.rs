//! The rules that refine the approval mode.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Rule, Stores};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
// A misspelt "deny" must not pass with a warning.
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    /// Calls that need not ask, such as "Shell(cargo test:*)" or "WebFetch(domain:docs.rs)".
    pub allow: Vec<Rule>,
    /// Calls that ask in every mode, such as "Shell(git push:*)". These win over `allow`.
    pub ask: Vec<Rule>,
    /// Calls that are refused in every mode, such as "Read(secrets/**)". These win over all others.
    pub deny: Vec<Rule>,
    /// What the user said "always" to in this project.
    #[serde(skip)]
    pub saved: Vec<Rule>,
    #[serde(skip)]
    pub stores: Stores,
}

impl Permissions {
    pub fn allowing(&self) -> impl Iterator<Item = &Rule> {
        self.allow.iter().chain(&self.saved)
    }

    pub fn restricts(&self) -> bool {
        !(self.deny.is_empty() && self.ask.is_empty())
    }
}
