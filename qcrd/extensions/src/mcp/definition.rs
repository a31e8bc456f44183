//! The servers that are written down for a session: by its client, and in plugins, settings and `.mcp.json`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use qcr_core::settings::McpServer;
use qcr_core::tool::Context;
use serde_json::Value;

use super::{Error, names};
use crate::plugins;

const CLIENT: &str = "the session's client";

/// One entry, with no variable filled in.
#[derive(Clone, PartialEq)]
pub struct Definition {
    pub name: String,
    /// "settings", [`CLIENT`] or a file.
    pub origin: String,
    pub entry: Value,
    pub plugin: Option<PluginFolders>,
    trusted: bool,
}

#[derive(Clone, PartialEq)]
pub struct PluginFolders {
    pub root: PathBuf,
    pub data: PathBuf,
}

/// In order of name. Of two with one name, the later source wins.
pub fn all(cx: &Context) -> Vec<Definition> {
    let (settings, mut found) = (&cx.settings, BTreeMap::new());
    let mut add = |name: &str, origin: &str, entry: &Value, plugin, trusted| {
        let (name, origin, entry) = (names::server(name), origin.into(), entry.clone());
        if trusted || !found.contains_key(&name) {
            found.insert(name.clone(), Definition { name, origin, entry, plugin, trusted });
        }
    };
    for (name, entry) in &settings.session_mcp_servers {
        add(name, CLIENT, entry, None, true);
    }
    for plugin in &plugins::discover(&cx.places, settings).plugins {
        let folders = PluginFolders { root: plugin.root.clone(), data: plugin.data.clone() };
        for config in &plugin.mcp {
            let origin = config.file.to_string_lossy();
            for (name, entry) in config.value["mcpServers"].as_object().into_iter().flatten() {
                let name = format!("plugin_{}_{name}", plugin.name);
                add(&name, &origin, entry, Some(folders.clone()), true);
            }
        }
    }
    for (name, entry) in &settings.mcp_servers {
        add(name, "settings", entry, None, true);
    }
    let file = &settings.mcp_file;
    for (name, entry) in &file.servers {
        add(name, &file.path.to_string_lossy(), entry, None, settings.project_trusted);
    }
    found.into_values().collect()
}

pub fn named(name: &str, cx: &Context) -> Result<Definition, Error> {
    let name = names::server(name);
    all(cx).into_iter().find(|definition| definition.name == name).ok_or(Error::Unknown)
}

impl Definition {
    /// The entry, if it is to be used.
    pub fn settings(&self) -> Result<McpServer, Error> {
        match McpServer::parse(&self.entry) {
            _ if !self.trusted => Err(Error::Untrusted),
            Ok(settings) if settings.disabled => Err(Error::Disabled),
            parsed => parsed.map_err(|problem| self.wrong(problem)),
        }
    }

    /// Such a server is that session's alone, and its text stands for no variable.
    pub fn is_from_client(&self) -> bool {
        self.origin == CLIENT
    }

    /// Its command line or URL.
    pub fn target(&self) -> String {
        let McpServer { command, args, url, .. } =
            McpServer::parse(&self.entry).unwrap_or_default();
        let words = url.map_or_else(|| command.into_iter().chain(args).collect(), |url| vec![url]);
        Vec::from_iter(words.iter().map(|word| qcr_core::conceal::concealed_word(word))).join(" ")
    }

    pub fn wrong(&self, problem: impl Into<String>) -> Error {
        Error::Entry { origin: self.origin.clone(), problem: problem.into() }
    }
}
