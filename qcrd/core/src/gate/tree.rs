//! Looking through a directory before a call is judged.

use std::path::PathBuf;

use ignore::{DirEntry, WalkBuilder};

/// About a fifth of a second, during which the session does nothing else.
const MAX_ENTRIES: usize = 200_000;

/// The paths of the entries that `wanted` picks; `None` if there are too many to look through.
/// What cannot be read is left out, since the call could not read it either.
pub fn find(walk: &WalkBuilder, wanted: impl Fn(&DirEntry) -> bool) -> Option<Vec<PathBuf>> {
    let mut entries = walk.build().flatten();
    let found =
        entries.by_ref().take(MAX_ENTRIES).filter(wanted).map(DirEntry::into_path).collect();
    entries.next().is_none().then_some(found)
}
