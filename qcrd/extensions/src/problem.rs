//! A file that could not be used. It disables only itself.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}: {cause}", file.display())]
pub struct Problem {
    pub file: PathBuf,
    /// What is wrong, and what to do about it.
    pub cause: String,
}

impl Problem {
    pub fn new(file: &Path, cause: impl ToString) -> Self {
        Self { file: file.into(), cause: cause.to_string() }
    }

    /// For `map_err`.
    pub fn unreadable<E: ToString>(file: &Path) -> impl FnOnce(E) -> Self {
        move |error| Self::new(file, format!("{}; fix or remove it", error.to_string()))
    }
}

/// The value, or else `None` with the problem added to `problems`.
pub(crate) fn noting<T>(problems: &mut Vec<Problem>, result: Result<T, Problem>) -> Option<T> {
    result.map_err(|problem| problems.push(problem)).ok()
}
