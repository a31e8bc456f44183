//! A session's environment variables, held as a value.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

/// Names a directory whose project is trusted for as long as this environment is at work.
pub const TRUST_VARIABLE: &str = "QCR_TRUST_PROJECT";

/// Holds, as JSON, the MCP servers that a client gave the session. They carry secrets, and so live
/// where its keys do. No child process and no database gets it.
pub const MCP_VARIABLE: &str = "QCR_SESSION_MCP_SERVERS";

/// Variables that hold no secret and that commands need, so they may be stored on disk.
const STORABLE: &[&str] = &[
    "CARGO_HOME",
    "CARGO_TARGET_DIR",
    "CC",
    "CONDA_PREFIX",
    "CXX",
    "GOPATH",
    "GOROOT",
    "HOME",
    "JAVA_HOME",
    "LANG",
    "LANGUAGE",
    "LD_LIBRARY_PATH",
    "LOGNAME",
    "NODE_PATH",
    "NVM_DIR",
    "PATH",
    "PKG_CONFIG_PATH",
    "PYENV_ROOT",
    "PYTHONPATH",
    "QCR_APPROVAL_MODE",
    "QCR_CONTEXT_WINDOW",
    "QCR_DISABLE_CRON",
    "QCR_EXPERIMENTAL_AGENT_TEAMS",
    "QCR_MAX_TOKENS",
    "QCR_MAX_TURNS",
    "QCR_MODEL",
    "QCR_PLAN_APPROVAL",
    "QCR_PROVIDER",
    "QCR_TEMPERATURE",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "SHELL",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TMPDIR",
    "TZ",
    "USER",
    "VIRTUAL_ENV",
];

/// Storable unless they carry a password or a query. Without them, a saved key could go to the
/// provider's public host instead of the user's own.
const ENDPOINTS: &[&str] =
    &["AZURE_OPENAI_ENDPOINT", "OPENAI_API_BASE", "QCR_API_BASE", "QCR_MEMORIX_URL"];

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Env(BTreeMap<String, String>);

impl Env {
    /// A variable's value. Empty counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.into(), value.into());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn home(&self) -> Option<&Path> {
        self.get("HOME").map(Path::new)
    }

    /// The zone that `TZ` names, or else the machine's.
    pub fn time_zone(&self) -> TimeZone {
        let named = self.get("TZ").map(|name| name.trim_start_matches(':'));
        let zone =
            named.and_then(|name| TimeZone::get(name).or_else(|_| TimeZone::posix(name)).ok());
        zone.unwrap_or_else(TimeZone::system)
    }

    /// The variables whose names pass `keep`.
    pub fn filtered(&self, keep: impl Fn(&str) -> bool) -> Self {
        self.iter().filter(|(name, _)| keep(name)).collect()
    }

    /// The part that may be written to the database; `extra` is the `env.persist` setting.
    pub fn storable(&self, extra: &[String]) -> Self {
        self.filtered(|name| {
            STORABLE.contains(&name)
                || name.starts_with("LC_")
                || extra.iter().any(|listed| listed == name)
                || ENDPOINTS.contains(&name)
                    && self.get(name).is_some_and(|url| !url.contains(['@', '?']))
        })
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// Shows names only: the values hold keys.
impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
