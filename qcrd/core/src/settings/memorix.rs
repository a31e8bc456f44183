//! The settings for memorix, a service that keeps memories between sessions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MemorixSettings {
    /// Use memorix. It is then sent parts of prompts, each turn's answer and the todos.
    pub enabled: bool,
    /// The server's base URL. QCR_MEMORIX_URL overrides it.
    pub url: String,
    /// Whose memories these are.
    pub tenant: String,
    /// The name under which qcr reads and writes them.
    pub agent: String,
    /// The project's name there. When unset, the name of its directory.
    pub project: Option<String>,
    /// How many memories to ask for.
    #[schemars(range(min = 1, max = 100))]
    pub top_k: u32,
    /// Put recalled memories in the system prompt.
    pub auto_recall: bool,
    /// Store each turn's last answer as the day's summary.
    pub auto_store: bool,
    /// Mirror the todo list as tasks.
    pub sync_todos: bool,
}

impl Default for MemorixSettings {
    fn default() -> Self {
        Self {
            enabled: false,
            url: "http://localhost:8420".into(),
            tenant: "default".into(),
            agent: "qcr".into(),
            project: None,
            top_k: 5,
            auto_recall: true,
            auto_store: true,
            sync_todos: true,
        }
    }
}
