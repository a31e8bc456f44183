//! The file of saved keys, which only its owner can read.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::SetupError;

pub(crate) const DEFAULT_NAME: &str = "default";
const MAX_NAME_BYTES: usize = 64;
const MAX_KEY_BYTES: usize = 16 << 10;

/// By provider, then by name.
type Keys = BTreeMap<String, BTreeMap<String, Saved>>;

/// A key or a sign-in. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Saved {
    /// Empty for a server that needs none.
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_base: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_token: Option<String>,
    /// Seconds since the Unix epoch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<i64>,
}

#[derive(Clone)]
pub(crate) struct KeyFile(PathBuf);

/// One named key's place in the file.
#[derive(Clone)]
pub(crate) struct Slot {
    file: KeyFile,
    pub provider: String,
    pub name: String,
}

impl KeyFile {
    pub fn new(qcr_home: &Path) -> Self {
        Self(qcr_home.join("credentials.json"))
    }

    pub fn slot(&self, provider: &str, name: Option<&str>) -> Result<Slot, SetupError> {
        let name = name.unwrap_or(DEFAULT_NAME);
        let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(is_plain) {
            return Err(SetupError::BadKeyName {
                name: qcr_core::text::one_line(name, MAX_NAME_BYTES),
            });
        }
        Ok(Slot { file: self.clone(), provider: provider.into(), name: name.into() })
    }

    pub fn read(&self) -> Result<Keys, SetupError> {
        match fs::read(&self.0) {
            // The parser's own words could quote a key.
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| {
                SetupError::BrokenKeyFile { path: self.0.clone(), line: error.line() }
            }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Keys::new()),
            Err(error) => Err(self.failed(error)),
        }
    }

    /// Replaces the file in one step. One that cannot be read is left as it is.
    fn change<T>(&self, edit: impl FnOnce(&mut Keys) -> T) -> Result<T, SetupError> {
        let directory = self.0.parent().unwrap_or(Path::new("."));
        // A private daemon shares the file, so the lock is the system's.
        let lock =
            File::create(self.0.with_extension("lock")).and_then(|file| file.lock().map(|()| file));
        let _lock = lock.map_err(|error| self.failed(error))?;
        let mut keys = self.read()?;
        let outcome = edit(&mut keys);
        keys.retain(|_, named| !named.is_empty());
        let write = || {
            // It is made with mode 0600.
            let mut file = tempfile::NamedTempFile::new_in(directory)?;
            file.write_all(&serde_json::to_vec_pretty(&keys)?)?;
            file.as_file().sync_all()?;
            file.persist(&self.0)?;
            File::open(directory)?.sync_all()
        };
        write().map_err(|error| self.failed(error))?;
        Ok(outcome)
    }

    fn failed(&self, source: io::Error) -> SetupError {
        SetupError::KeyFile { path: self.0.clone(), source }
    }
}

impl Slot {
    pub fn get(&self) -> Result<Option<Saved>, SetupError> {
        Ok(self.file.read()?.get_mut(&self.provider).and_then(|named| named.remove(&self.name)))
    }

    pub async fn save(&self, saved: Saved) -> Result<(), SetupError> {
        self.change(|named, name| drop(named.insert(name, saved))).await
    }

    /// Saves renewed tokens, unless the user has logged out meanwhile.
    pub async fn renew(&self, saved: Saved) -> Result<(), SetupError> {
        self.change(|named, name| drop(named.entry(name).and_modify(|old| *old = saved))).await
    }

    pub async fn remove(&self) -> Result<(), SetupError> {
        let removed = self.change(|named, name| named.remove(&name)).await?;
        let missing =
            || SetupError::NotSaved { provider: self.provider.clone(), name: self.name.clone() };
        removed.map(drop).ok_or_else(missing)
    }

    /// The command that fills this slot.
    pub fn login_command(&self) -> String {
        match self.name.as_str() {
            DEFAULT_NAME => format!("qcr auth login {}", self.provider),
            name => format!("qcr auth login {} --name {name}", self.provider),
        }
    }

    async fn change<T: Send + 'static>(
        &self,
        edit: impl FnOnce(&mut BTreeMap<String, Saved>, String) -> T + Send + 'static,
    ) -> Result<T, SetupError> {
        let Self { file, provider, name } = self.clone();
        let work = move || file.change(|keys| edit(keys.entry(provider).or_default(), name));
        tokio::task::spawn_blocking(work).await.map_err(|error| self.file.failed(error.into()))?
    }
}

/// A key without the space around it, if it can go in a header.
pub(crate) fn checked_key<'a>(key: &'a str, origin: &str) -> Result<&'a str, SetupError> {
    let key = key.trim();
    if key.len() > MAX_KEY_BYTES || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(SetupError::BadKey { origin: origin.into() });
    }
    Ok(key)
}
