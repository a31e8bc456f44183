//! Which language servers run, and how long qcr waits for them.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LspSettings {
    /// Your own servers, and changes to the well-known ones, by name.
    pub servers: BTreeMap<String, LspServerSettings>,
    /// How long a call waits for indexing, and then for each answer. Default: 30.
    pub timeout_seconds: Option<NonZeroU16>,
    /// How long an edit waits for a server's errors, both before and after. 0 turns that off. Default: 3000.
    pub edit_wait_ms: Option<u16>,
    /// A server that nothing has used for this long is stopped. Default: 900.
    pub idle_seconds: Option<NonZeroU32>,
    /// The most servers that run at once, over all projects. Default: 6.
    pub max_servers: Option<NonZeroU16>,
}

impl LspSettings {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.map_or(30, NonZeroU16::get).into())
    }

    pub fn edit_wait(&self) -> Duration {
        Duration::from_millis(self.edit_wait_ms.unwrap_or(3_000).into())
    }

    pub fn idle(&self) -> Duration {
        Duration::from_secs(self.idle_seconds.map_or(900, NonZeroU32::get).into())
    }

    pub fn max_servers(&self) -> usize {
        self.max_servers.map_or(6, NonZeroU16::get).into()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LspServerSettings {
    /// The shell command that starts the server on its standard input and output.
    pub command: Option<String>,
    /// The file name extensions that it serves, such as "zig".
    pub extensions: Option<Vec<String>>,
    /// The protocol's name for the language. When unset, it follows from the extension.
    pub language_id: Option<String>,
    /// Sent to the server when it starts.
    pub initialization_options: Option<Value>,
    /// What the server gets when it asks for its configuration, by section.
    pub settings: Option<Value>,
    /// For a server that reports no progress while it indexes: how the log messages start by which it says that it is done.
    pub ready_messages: Option<Vec<String>>,
    /// When false, this server is never chosen for a file.
    pub enabled: Option<bool>,
}
