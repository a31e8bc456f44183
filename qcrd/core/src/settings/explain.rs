//! Each setting's value, and the layer that decided it.
//!
//! The layers are loaded one on top of another and compared, so no rule of theirs is repeated here.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::file::SettingsFile;
use super::{Key, SettingsError, load, load_user};
use crate::conceal::concealed;
use crate::env::Env;
use crate::paths::Places;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Default,
    User(PathBuf),
    Project(PathBuf),
    Variable(String),
}

#[derive(Debug)]
pub struct Setting {
    pub key: Key,
    /// Null when it has none.
    pub value: Value,
    pub source: Source,
    pub description: &'static str,
}

/// The settings for a session, with their history.
pub struct Explained {
    /// Keys that had no effect, each with its file and line.
    pub warnings: Vec<String>,
    values: Value,
    /// What the user's file says, which may be the same as a default.
    written: Value,
    user_path: PathBuf,
    /// All values before and after each layer above the user's file, the highest first.
    layers: Vec<(Source, Value, Value)>,
}

impl Explained {
    pub fn load(places: &Places, env: &Env) -> Result<Self, SettingsError> {
        let (user_path, loaded) = (places.user_settings(), load(places, env)?);
        let is_ours = |name: &str| name.starts_with("QCR_");
        let with = |only: &str| {
            let env = env.filtered(|name| name == only || !is_ours(name));
            load(places, &env).map(|loaded| json!(loaded.settings))
        };
        let (user, files) = (json!(load_user(&user_path)?), with("")?);
        let mut layers = Vec::new();
        // QCR_MODEL comes before QCR_PROVIDER, which also changes the model: it clears it.
        for (name, _) in env.iter().filter(|(name, _)| is_ours(name)) {
            layers.push((Source::Variable(name.into()), files.clone(), with(name)?));
        }
        layers.push((Source::Project(places.project_settings()), user, files));
        let written = SettingsFile::read(&user_path)?.map(|file| file.values).unwrap_or_default();
        let values = json!(loaded.settings);
        Ok(Self { warnings: loaded.warnings, values, written: written.into(), user_path, layers })
    }

    /// One setting, or a whole section.
    pub fn get(&self, key: &Key) -> Result<Setting, SettingsError> {
        key.check().map(|()| self.setting(key.clone()))
    }

    /// Every setting. Of the entries that users name, such as providers, only what is set.
    /// Secrets are hidden, since such a list ends up in bug reports.
    pub fn list(&self) -> Vec<Setting> {
        let mut keys = Vec::new();
        leaves(&Key::default(), &self.values, false, &mut keys);
        let shown = concealed(self.values.clone());
        let setting = |key: Key| Setting {
            value: key.within(&shown).cloned().unwrap_or_default(),
            ..self.setting(key)
        };
        keys.into_iter().map(setting).collect()
    }

    fn setting(&self, key: Key) -> Setting {
        let at = |values| key.within(values).unwrap_or(&Value::Null);
        let source = match self.layers.iter().find(|(_, before, after)| at(before) != at(after)) {
            Some((source, ..)) => source.clone(),
            None if !at(&self.written).is_null() => Source::User(self.user_path.clone()),
            None => Source::Default,
        };
        Setting { value: at(&self.values).clone(), source, description: key.description(), key }
    }
}

fn leaves(key: &Key, value: &Value, in_entry: bool, keys: &mut Vec<Key>) {
    match value.as_object() {
        Some(values) if in_entry || !values.is_empty() => {
            let is_map = key.schema().is_some_and(|schema| schema.get("properties").is_none());
            for (name, value) in values {
                leaves(&key.child(name), value, in_entry || is_map, keys);
            }
        }
        _ if in_entry && value.is_null() => {}
        _ => keys.push(key.clone()),
    }
}
