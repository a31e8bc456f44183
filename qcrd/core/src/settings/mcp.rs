//! MCP servers as people write them down, in settings and in a project's `.mcp.json`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::SettingsError;
use super::file::{in_plain_words, read_object, remove_nulls};
use crate::conceal::HIDDEN;
use crate::env::{Env, MCP_VARIABLE};
use crate::paths::MCP_FILE;

/// One server: a command to start, or a URL. Text may hold ${VAR} and ${VAR:-default}.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct McpServer {
    /// "stdio" or "http". When unset, it follows from `command` or `url`.
    pub r#type: Option<String>,
    /// The program to start.
    pub command: Option<String>,
    /// Its arguments. No shell reads them.
    pub args: Vec<String>,
    /// Variables to add to the session's.
    pub env: BTreeMap<String, String>,
    /// Where it runs, from the project's root.
    pub cwd: Option<String>,
    /// The endpoint of a streamable HTTP server.
    #[serde(alias = "httpUrl")]
    pub url: Option<String>,
    /// Sent with each request to `url`.
    pub headers: BTreeMap<String, String>,
    /// For `qcr mcp login`, where the server does not let qcr register itself.
    pub oauth: McpOAuth,
    /// Give each session a server of its own. By default a project's sessions share one.
    pub per_session: bool,
    /// Keep the entry, but do not use it.
    pub disabled: bool,
    /// How long it may take to start. Default: 60.
    pub startup_seconds: Option<NonZeroU32>,
    /// How long one call may take. Default: 300.
    pub timeout_seconds: Option<NonZeroU32>,
    /// Stop it after this long without a prompt or a call. Default: 900.
    pub idle_seconds: Option<NonZeroU32>,
}

#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct McpOAuth {
    /// A client that is registered already.
    pub client_id: Option<String>,
    /// That client's secret, best given as ${VAR}.
    pub client_secret: Option<String>,
    /// The HTTPS address of a client metadata document, for servers that take one as the client's id.
    pub client_metadata_url: Option<String>,
    /// The port in the redirect URL, http://127.0.0.1:PORT/callback. When unset, any free one.
    pub callback_port: Option<u16>,
    /// When empty, those that the server asks for.
    pub scopes: Vec<String>,
}

impl McpServer {
    /// Entries stay JSON until they are used, so that a wrong one fails alone.
    pub fn parse(entry: &Value) -> Result<Self, String> {
        let mut entry = entry.as_object().ok_or("it must be an object, in { }")?.clone();
        remove_nulls(&mut entry);
        // People write a port or a flag without quotes, and a time with them.
        for key in ["args", "env", "headers"] {
            let values: Vec<_> = match entry.get_mut(key) {
                Some(Value::Array(values)) => values.iter_mut().collect(),
                Some(Value::Object(values)) => values.values_mut().collect(),
                _ => continue,
            };
            for value in values.into_iter().filter(|value| value.is_number() || value.is_boolean())
            {
                *value = value.to_string().into();
            }
        }
        for (_, value) in entry.iter_mut().filter(|(key, _)| key.ends_with("Seconds")) {
            let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
            if let Some(whole) = number.filter(|number| number.fract() == 0.0) {
                *value = (whole as i64).into();
            }
        }
        serde_path_to_error::deserialize(Value::Object(entry))
            .map_err(|error| in_plain_words(&error.to_string()))
    }
}

/// Settings are written out only to be shown, and the model is among those who see them.
pub(super) fn without_secrets<S: Serializer>(
    servers: &Map<String, Value>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut servers = servers.clone();
    for entry in servers.values_mut() {
        for place in ["/env", "/headers", "/oauth/clientSecret"] {
            match entry.pointer_mut(place) {
                Some(Value::Object(all)) => all.values_mut().for_each(|one| *one = HIDDEN.into()),
                Some(value) => *value = HIDDEN.into(),
                None => {}
            }
        }
    }
    servers.serialize(serializer)
}

/// The servers that a client gave the session. qcrd itself wrote them down.
pub(super) fn of_session(env: &Env) -> Map<String, Value> {
    env.get(MCP_VARIABLE).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// A project's `.mcp.json`. It counts only while the project is trusted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct McpFile {
    pub path: PathBuf,
    pub servers: Map<String, Value>,
    /// Why it could not be read.
    pub problem: Option<String>,
}

impl McpFile {
    pub(super) fn read(project: &Path) -> Self {
        let path = project.join(MCP_FILE);
        match servers_in(&path) {
            Ok(servers) => Self { path, servers, problem: None },
            Err(error) => Self { path, servers: Map::new(), problem: Some(error.to_string()) },
        }
    }
}

/// Editors differ in the key around the servers, and many files have none.
fn servers_in(path: &Path) -> Result<Map<String, Value>, SettingsError> {
    let mut all = read_object(path)?;
    Ok(match all.remove("mcpServers").or_else(|| all.remove("servers")) {
        Some(Value::Object(servers)) => servers,
        Some(_) => {
            let problem = "\"mcpServers\" must be an object, in { }".into();
            return Err(SettingsError::Invalid { path: path.into(), line: 1, problem });
        }
        None => all,
    })
}
