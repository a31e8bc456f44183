//! What the next daemon needs to go on serving. It holds the token, so it lies beside the saved
//! keys, where no tool or sandbox reads, and only its owner can open it.

use std::fs;
use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use qcr_core::budget::Budget;
use qcr_core::env::Env;
use qcr_core::gate::Mode;
use qcr_core::settings::ServeSettings;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::ServeError;

#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    /// When it is off, the token is kept for the next time that this project is served.
    pub on: bool,
    pub token: Token,
    pub directory: PathBuf,
    pub project: PathBuf,
    /// The part of the shell's that may lie on disk.
    pub env: Env,
    pub flags: Flags,
    /// With the flags applied, and the port that was picked.
    pub settings: ServeSettings,
}

/// What a person chose in place of the settings.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Flags {
    pub port: Option<u16>,
    pub bind: Option<IpAddr>,
    pub allowed_hosts: Option<Vec<String>>,
    pub web: Option<PathBuf>,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub mode: Option<Mode>,
    pub system_prompt: Option<String>,
    pub budget: Option<Budget>,
}

/// It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Serialize, Deserialize)]
pub struct Token(String);

impl Saved {
    pub fn read(path: &Path) -> Result<Option<Self>, ServeError> {
        // The parser's own words could quote the token.
        let parse = |bytes: Vec<u8>| {
            serde_json::from_slice(&bytes).map_err(|_| io::Error::other("it is damaged"))
        };
        match fs::read(path).and_then(parse) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map_err(ServeError::at(path)),
        }
    }

    pub fn write(&self, path: &Path) -> Result<(), ServeError> {
        let write = || {
            // It is made with mode 0600.
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            file.as_file().sync_all()?;
            Ok(file.persist(path).map(drop)?)
        };
        write().map_err(ServeError::at(path))
    }

    pub fn address(&self) -> SocketAddr {
        (self.settings.bind, self.settings.port).into()
    }

    pub fn url(&self) -> String {
        match self.settings.allowed_hosts.first() {
            Some(host) if !self.settings.bind.is_loopback() => {
                format!("http://{host}:{}", self.settings.port)
            }
            _ => format!("http://{}", self.address()),
        }
    }
}

impl Flags {
    /// What is not chosen again stays as it was.
    pub fn or(self, before: Self) -> Self {
        let chose_model = self.provider.is_some() || self.model.is_some();
        let (provider, model) =
            if chose_model { (self.provider, self.model) } else { (before.provider, before.model) };
        Self {
            port: self.port.or(before.port),
            bind: self.bind.or(before.bind),
            allowed_hosts: self.allowed_hosts.or(before.allowed_hosts),
            web: self.web.or(before.web),
            provider,
            model,
            mode: self.mode.or(before.mode),
            system_prompt: self.system_prompt.or(before.system_prompt),
            budget: self.budget.or(before.budget),
        }
    }
}

impl Token {
    pub fn random() -> Result<Self, ServeError> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(ServeError::Random)?;
        Ok(Self(format!("qcr_{}", BASE64_URL_SAFE_NO_PAD.encode(bytes))))
    }

    pub fn is(&self, given: &str) -> bool {
        self.0.as_bytes().ct_eq(given.as_bytes()).into()
    }

    pub fn reveal(self) -> String {
        self.0
    }
}
