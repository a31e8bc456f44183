//! Comparing paths as a file system that ignores case would.
//!
//! Whatever makes a verdict stricter compares this way on every system. Whatever makes it looser
//! compares exactly.

use std::path::Path;

/// `path` in the one spelling that all its cases share.
pub fn fold(path: impl AsRef<Path>) -> String {
    let text = path.as_ref().to_string_lossy();
    // By way of upper case, so that the long s and the like become plain letters.
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.to_uppercase().to_lowercase() }
}

/// What follows `tree` in `path`, if `path` is `tree` or lies in it.
pub fn below<'a>(path: &'a str, tree: &str) -> Option<&'a str> {
    match path.strip_prefix(tree.trim_end_matches('/'))? {
        "" => Some(""),
        rest => rest.strip_prefix('/'),
    }
}

pub fn is_within(path: &str, tree: &str) -> bool {
    below(path, tree).is_some()
}

pub fn passes_through(path: &str, names: &[&str]) -> bool {
    path.split('/').any(|part| names.contains(&part))
}
