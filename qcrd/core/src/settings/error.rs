//! Why settings cannot be read or changed.

use std::path::PathBuf;

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("cannot read {}: {source}; fix or remove it", path.display())]
    Unreadable { path: PathBuf, source: std::io::Error },
    #[error("{}:{line}: {problem}; fix that line", path.display())]
    Invalid { path: PathBuf, line: usize, problem: String },
    #[error("{name} is {value:?}, but must be {expected}; change or unset it")]
    Variable { name: &'static str, value: String, expected: &'static str },
    #[error("{0} (`qcr config list` shows them all)")]
    UnknownKey(String),
    #[error("{problem}; nothing was changed")]
    BadValue { problem: String },
    #[error("cannot change {}: {source}", path.display())]
    Unwritable { path: PathBuf, source: std::io::Error },
}
