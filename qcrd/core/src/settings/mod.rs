//! Settings: defaults, then the user's file, the project's file and the environment.
//!
//! The doc comments on fields are what users read in the JSON Schema.

mod a2a;
mod budget;
mod edit;
mod error;
mod explain;
mod extensions;
mod file;
mod key;
mod layers;
mod lsp;
mod mcp;
mod memo;
mod memorix;
mod notify;
mod project;
mod providers;
mod record;
mod rules;
mod sandbox;
mod serve;
mod team;
mod tools;
mod trust;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::a2a::*;
pub use self::budget::*;
pub use self::edit::edit;
pub use self::error::SettingsError;
pub use self::explain::{Explained, Setting, Source};
pub use self::key::Key;
pub use self::layers::{Loaded, load, load_user};
pub use self::lsp::{LspServerSettings, LspSettings};
pub use self::mcp::{McpFile, McpOAuth, McpServer};
pub use self::memorix::MemorixSettings;
pub use self::notify::*;
pub use self::providers::*;
pub use self::record::Record;
pub use self::rules::parse_rule;
pub use self::sandbox::SandboxSettings;
pub use self::serve::*;
pub use self::team::*;
pub use self::tools::ToolSettings;
pub use self::trust::{Item, Trust, TrustState};
use crate::gate::{Mode, Permissions};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// The model for new sessions.
    pub model: ModelSettings,
    /// Your own providers, and changes to the built-in ones, by name.
    pub providers: std::collections::BTreeMap<String, ProviderSettings>,
    /// What the agent may do without asking.
    pub approval_mode: Mode,
    /// Rules that allow, ask about or refuse particular calls.
    pub permissions: Permissions,
    /// The most replies that the model may give in one turn. No limit when unset.
    pub max_turns: Option<std::num::NonZeroU32>,
    /// How often a failed model request is tried again. Default: 8.
    pub max_retries: Option<u32>,
    /// Added to the end of the system prompt.
    pub custom_instructions: Option<String>,
    /// Also compact when the history has more messages than this. 0 turns that off.
    pub auto_compress_threshold: u32,
    /// The language of the terminal interface: "en" or "zh-CN". Follows LANG when unset.
    pub language: Option<String>,
    /// Write how long each step took to logs/timings.jsonl in QCR_HOME. Nothing leaves the machine.
    pub telemetry_enabled: bool,
    /// Which environment variables are stored, and which reach commands.
    pub env: EnvSettings,
    /// Programs to run at points of a session, by event, in Claude Code's format.
    pub hooks: Option<serde_json::Value>,
    /// Language servers.
    pub lsp: LspSettings,
    /// A memorix server, to keep memories between sessions.
    pub memorix: MemorixSettings,
    /// Exceptions to the sandbox of the workspace mode.
    pub sandbox: SandboxSettings,
    /// How far back changes to files can be undone.
    pub checkpoints: CheckpointSettings,
    /// The daemon's own behaviour. Read when it starts.
    pub daemon: DaemonSettings,
    /// What WebSearch and FormatFile use.
    pub tools: ToolSettings,
    /// The model that the Oracle tool asks.
    pub oracle: OracleSettings,
    /// Limits on spending.
    pub budget: BudgetSettings,
    /// How you are told that something waits in the inbox.
    pub notify: NotifySettings,
    /// Teams of agents.
    pub team: TeamSettings,
    /// The HTTP listener for A2A, AG-UI and the web page.
    pub serve: ServeSettings,
    /// Other agents that can be given work over A2A.
    pub a2a: A2aSettings,
    /// MCP servers, by name.
    #[serde(rename = "mcpServers", serialize_with = "mcp::without_secrets")]
    #[schemars(with = "std::collections::BTreeMap<String, McpServer>")]
    pub mcp_servers: serde_json::Map<String, serde_json::Value>,
    #[serde(skip)]
    pub mcp_file: McpFile,
    /// The servers that a client gave the session.
    #[serde(skip)]
    pub session_mcp_servers: serde_json::Map<String, serde_json::Value>,
    #[serde(skip)]
    pub plugins: memo::Memo,
    /// Whether the user trusts the project's own configuration. No file can set it.
    #[serde(skip)]
    pub project_trusted: bool,
}

impl Settings {
    /// The JSON Schema of a settings file.
    pub fn schema() -> serde_json::Value {
        let settings =
            schemars::generate::SchemaSettings::draft07().with(|s| s.inline_subschemas = true);
        settings.into_generator().into_root_schema_for::<Self>().to_value()
    }

    /// Lays a choice over these settings. A model or key named for one provider is not carried to another.
    pub fn choose_model(&mut self, provider: Option<&str>, model_id: Option<&str>) {
        let model = &mut self.model;
        if let Some(provider) = provider
            && model.provider.replace(provider.into()).is_some_and(|earlier| earlier != provider)
        {
            (model.model_id, model.key) = (None, None);
        }
        model.model_id = model_id.map(String::from).or(model.model_id.take());
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EnvSettings {
    /// More variables to store in the database, so that they outlast a reboot. Never list a secret.
    pub persist: Vec<String>,
    /// Provider key variables that commands may see. By default they see none.
    pub pass_keys: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OracleSettings {
    /// When false, the session's own model answers, whatever else is set here.
    pub enabled: Option<bool>,
    /// When unset, the session's provider.
    pub provider: Option<String>,
    /// When unset, the session's model, or the default of another provider.
    pub model: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CheckpointSettings {
    /// A session keeps at least this many of its latest turns that changed files. Older ones go.
    pub keep: u32,
}

impl Default for CheckpointSettings {
    fn default() -> Self {
        Self { keep: 100 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DaemonSettings {
    /// Exit after this long with no client and no running turn. 0 means never.
    pub idle_exit_seconds: u64,
    /// A turn cut off less than this long ago goes on by itself; an older one waits in the inbox.
    pub auto_resume_seconds: u64,
}

impl Default for DaemonSettings {
    fn default() -> Self {
        Self { idle_exit_seconds: 30 * 60, auto_resume_seconds: 10 * 60 }
    }
}
