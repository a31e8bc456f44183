//! How you are told that something waits in the inbox.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NotifySettings {
    /// Show a desktop notification, where notify-send or osascript is installed.
    pub desktop: bool,
    /// A shell command that gets each notification as JSON on standard input.
    pub command: Option<String>,
    /// A URL that each notification is posted to, as JSON that Slack, Discord and ntfy can show.
    pub webhook: Option<String>,
}

impl Default for NotifySettings {
    fn default() -> Self {
        Self { desktop: true, command: None, webhook: None }
    }
}
