//! A project's own settings file, taken apart into what is harmless and what needs trust.

use serde_json::{Map, Value};

use super::file::SettingsFile;
use super::{Key, SettingsError};
use crate::gate::Mode;
use crate::paths::Places;

/// None of these can loosen approvals, send requests elsewhere or run a program.
const HARMLESS: &[&[&str]] = &[
    &["auto_compress_threshold"],
    &["custom_instructions"],
    &["language"],
    &["max_retries"],
    &["max_turns"],
    &["model", "context_window"],
    &["model", "key"],
    &["model", "max_tokens"],
    &["model", "model_id"],
    &["model", "reasoning_effort"],
    &["model", "temperature"],
    &["telemetry_enabled"],
];

/// One value in the file.
pub(super) struct Entry {
    pub key: Key,
    pub value: Value,
}

pub(super) struct ProjectFile {
    pub file: SettingsFile,
    pub entries: Vec<Entry>,
}

impl Key {
    /// Whether no value of it could loosen approvals, redirect requests or run a program. A new
    /// setting is not, until it is listed.
    pub fn is_harmless(&self) -> bool {
        HARMLESS.iter().any(|parts| self.parts() == *parts)
    }
}

impl ProjectFile {
    pub fn read(places: &Places) -> Result<Option<Self>, SettingsError> {
        let path = places.project_settings();
        // In the home directory it is the user's own file.
        if path == places.user_settings() {
            return Ok(None);
        }
        Ok(SettingsFile::read(&path)?.map(|file| {
            let mut entries = Vec::new();
            flatten(&Key::default(), &file.values, &mut entries);
            Self { file, entries }
        }))
    }
}

impl Entry {
    /// Whether it can only make things stricter, or is harmless, whatever the user's own settings.
    pub fn is_safe(&self) -> bool {
        self.key.is_harmless()
            || self.mode() == Some(Mode::ReadOnly)
            || self.is_rules()
                && (self.key.parts()[1] != "allow" || self.value == Value::Array(Vec::new()))
    }

    /// Whether it counts in a project that is not trusted.
    pub fn applies_untrusted(&self, user_mode: Mode) -> bool {
        self.is_safe() || self.mode().is_some_and(|mode| mode <= user_mode)
    }

    /// Lays it over `values`. Rules add up, and anything else replaces.
    pub fn apply(&self, values: &mut Value) {
        let slot = self.key.parts().iter().fold(values, |node, part| {
            if !node.is_object() {
                *node = Map::new().into();
            }
            &mut node[part]
        });
        match (slot, &self.value) {
            (Value::Array(rules), Value::Array(more)) if self.is_rules() => {
                rules.extend_from_slice(more)
            }
            (slot, value) => *slot = value.clone(),
        }
    }

    fn is_rules(&self) -> bool {
        matches!(self.key.parts(), [section, _] if section == "permissions")
    }

    fn mode(&self) -> Option<Mode> {
        self.value.as_str().filter(|_| self.key.parts() == ["approval_mode"])?.parse().ok()
    }
}

/// Unknown keys are left out: they have their own warning.
fn flatten(parent: &Key, values: &Map<String, Value>, entries: &mut Vec<Entry>) {
    for (name, value) in values {
        let key = parent.child(name);
        let Some(schema) = key.schema() else { continue };
        // Free-form JSON is one value.
        let is_section = schema.get("properties").or(schema.get("additionalProperties")).is_some();
        match value {
            // Half of the user's entry for a server, with its keys, must not join half of the project's.
            _ if parent.parts() == ["mcpServers"] || parent.parts() == ["a2a", "agents"] => {
                entries.push(Entry { key, value: value.clone() })
            }
            Value::Object(inner) if is_section => flatten(&key, inner, entries),
            _ => entries.push(Entry { key, value: value.clone() }),
        }
    }
}
