//! The files that a command is given.

use std::path::{Path, PathBuf};

use crate::paths::follow_links;

/// Picks out the files that a search must not print unasked.
pub type IsGuarded<'a> = &'a dyn Fn(&Path) -> bool;

/// The files that these operands name.
pub fn resolve(cwd: &Path, names: Vec<&str>) -> Option<Vec<PathBuf>> {
    let names = names.into_iter().filter(|name| *name != "/dev/null");
    names.map(|name| follow_links(&cwd.join(name)).ok()).collect()
}
