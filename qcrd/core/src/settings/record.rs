//! What the user has decided about one project. It is kept in qcr's home, out of the project's reach.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::SettingsError;
use super::edit::replace;
use super::file::read_whole;
use crate::gate::Rule;
use crate::paths::Places;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// For someone who looks through these files.
    project: String,
    /// The digest of each thing that the user trusted. `None` until they trust the project.
    pub(super) trusted: Option<BTreeSet<String>>,
    /// The rules saved with "always".
    pub allow: Vec<Rule>,
}

impl Record {
    pub fn read(places: &Places) -> Result<Self, SettingsError> {
        let path = path(places);
        let Some(text) = read_whole(&path)? else { return Ok(Self::default()) };
        serde_json::from_str(&text).map_err(|error| SettingsError::Invalid {
            path,
            line: error.line(),
            problem: error.to_string(),
        })
    }

    /// Returns whether `change` changed anything. It waits for the disk.
    pub fn update(places: &Places, change: impl FnOnce(&mut Self)) -> Result<bool, SettingsError> {
        let (directory, path) = (directory(places), path(places));
        let unwritable = |source| SettingsError::Unwritable { path: path.clone(), source };
        let lock = fs::create_dir_all(&directory).and_then(|()| File::open(&directory));
        let lock = lock.and_then(|lock| lock.lock().map(|()| lock)).map_err(unwritable)?;
        let old = Self::read(places)?;
        let mut new = old.clone();
        change(&mut new);
        if new == old {
            return Ok(false);
        }
        new.project = places.main_project().display().to_string();
        let text = serde_json::to_string_pretty(&new).map_err(io::Error::from);
        let written = text.and_then(|text| replace(&path, &directory, &text));
        written.and_then(|()| lock.sync_all()).map(|()| true).map_err(unwritable)
    }

    pub fn add_rules(&mut self, rules: impl IntoIterator<Item = Rule>) {
        for rule in rules {
            if !self.allow.contains(&rule) {
                self.allow.push(rule);
            }
        }
    }

    pub fn revoke_trust(&mut self) {
        self.trusted = None;
    }
}

/// A repository's author must not be able to make two things share one.
pub(super) fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The order of keys does not count.
pub(super) fn json_digest(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    digest(value.to_string())
}

fn directory(places: &Places) -> PathBuf {
    places.qcr_home.join("projects")
}

fn path(places: &Places) -> PathBuf {
    directory(places).join(digest(places.main_project().as_os_str().as_encoded_bytes()) + ".json")
}
