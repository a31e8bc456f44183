//! Changes as people see them.

use qcr_core::paths::Places;

use super::error::Result;
use super::node::{Change, File, Node, is_directory, is_unkept};
use super::objects::Objects;
use crate::support::diff;

/// Past this, files are still named but their diffs are left out.
const MAX_TOTAL_DIFF_BYTES: usize = 8 << 20;

#[derive(Debug)]
pub struct FileChange {
    pub name: String,
    pub kind: ChangeKind,
    pub diff: String,
    /// What a diff cannot show.
    pub note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// `changes` are in the order of their paths. With `objects`, each comes with its diff.
pub fn describe<'a>(
    changes: impl IntoIterator<Item = &'a Change>,
    places: &Places,
    objects: Option<&Objects>,
) -> Result<Vec<FileChange>> {
    let (mut changes, mut files, mut total) = (changes.into_iter().peekable(), Vec::new(), 0);
    while let Some(change) = changes.next() {
        let kind = match (&change.before, &change.after) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        // A directory that comes or goes with its files needs no mention.
        let has_files = changes.peek().is_some_and(|next| next.path.starts_with(&*change.path));
        let is_dir = is_directory(&change.before) || is_directory(&change.after);
        if is_dir && has_files && kind != ChangeKind::Modified {
            continue;
        }
        let (name, mut notes) = (places.show(&change.path), notes(change));
        let diff = match objects {
            Some(_) if total > MAX_TOTAL_DIFF_BYTES => Err("diff left out for size"),
            Some(objects) => compare(change, &name, objects)?.ok_or("binary"),
            None => Ok(String::new()),
        };
        notes.extend(diff.as_ref().err().map(ToString::to_string));
        let diff = diff.unwrap_or_default();
        total += diff.len();
        files.push(FileChange { name, kind, diff, note: notes.join(", ") });
    }
    Ok(files)
}

fn notes(change: &Change) -> Vec<String> {
    let what = |node: &Option<Node>| match node.as_ref()? {
        Node::File(_) => Some("file".to_owned()),
        Node::Link(target) => Some(format!("link to {}", target.display())),
        Node::Directory { .. } => Some("directory".into()),
        Node::Unkept { .. } => Some("file with no saved copy".into()),
    };
    let mode = |node: &Option<Node>| match node.as_ref()? {
        Node::File(File { mode, .. }) | Node::Directory { mode } => Some(*mode),
        _ => None,
    };
    let kind = match (what(&change.before), what(&change.after)) {
        (Some(old), Some(new)) if old != new => Some(format!("{old}, then {new}")),
        (old, new) => old.or(new).filter(|kind| kind != "file"),
    };
    let modes = mode(&change.before).zip(mode(&change.after)).filter(|(old, new)| old != new);
    let modes = modes.map(|(old, new)| format!("mode {old:o} to {new:o}"));
    let unsure = change.unsure.then(|| "may be someone else's change".into());
    [kind, modes, unsure].into_iter().flatten().collect()
}

/// `None` if either side is binary.
fn compare(change: &Change, name: &str, objects: &Objects) -> Result<Option<String>> {
    let sides = [&change.before, &change.after];
    let [old, new] = sides.map(|node| node.as_ref().and_then(Node::content));
    if old == new || sides.into_iter().any(is_unkept) {
        return Ok(Some(String::new()));
    }
    let [old, new] = [old, new].map(|content| content.map(|id| objects.read(id)).transpose());
    let (old, new) = (old?, new?);
    let is_binary = old.iter().chain(&new).any(|bytes| bytes.contains(&0));
    Ok((!is_binary).then(|| match new {
        Some(new) => diff::unified(name, old.as_deref(), &new),
        None => diff::removal(name, &old.unwrap_or_default()),
    }))
}
