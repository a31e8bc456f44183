//! Works out what taking changes back would do to the files as they are now. It touches none.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use super::error::{Reason, Result};
use super::history::Runs;
use super::node::{Change, File, Node, RawPath, is_directory, is_unkept};
use super::objects::Objects;
use super::stat::Stat;

/// For a directory that someone else removed, and that a returning file needs.
const NEW_DIRECTORY: Node = Node::Directory { mode: 0o755 };

#[derive(Default)]
pub struct Plan {
    /// From what each path holds now to what it should.
    pub steps: BTreeMap<RawPath, Change>,
    pub left: Vec<(RawPath, Reason)>,
}

/// A path that stays as it is.
#[derive(Debug)]
pub struct Left {
    pub name: String,
    pub reason: Reason,
}

impl Plan {
    pub fn new(runs: &Runs, objects: &Objects, include_unsure: bool) -> Result<Self> {
        let mut plan = Self::default();
        let recased = recased(runs);
        // A directory comes before what it holds, so its fate is known by then.
        for (path, run) in runs {
            let now = objects.look(path)?;
            let has_no_copy = run.iter().any(|change| is_unkept(&change.after));
            match reverse(run, now.clone(), objects, include_unsure)? {
                _ if recased.contains(path) => plan.left.push((path.clone(), Reason::Recased)),
                Ok(wanted) => plan.add(path, now, wanted),
                Err(_) if has_no_copy => plan.left.push((path.clone(), Reason::Unkept)),
                Err(reason) => plan.left.push((path.clone(), reason)),
            }
        }
        plan.spare_full_directories();
        Ok(plan)
    }

    fn add(&mut self, path: &Path, now: Option<Node>, wanted: Option<Node>) {
        let Some(step) = Change::between(path, now, wanted) else { return };
        if is_unkept(&step.before) || is_unkept(&step.after) {
            self.left.push((step.path, Reason::Unkept));
        } else if step.after.is_some() && !self.make_way(path) {
            self.left.push((step.path, Reason::Blocked));
        } else {
            self.steps.insert(step.path.clone(), step);
        }
    }

    /// Makes sure that the directories above `path` will be there. False if a file or link is.
    fn make_way(&mut self, path: &Path) -> bool {
        let mut missing = Vec::new();
        for above in path.ancestors().skip(1) {
            let will_be_directory = match self.steps.get(above) {
                Some(step) => step.after.is_some().then(|| is_directory(&step.after)),
                None => Stat::of(above).map(|stat| stat.kind().is_dir()),
            };
            match will_be_directory {
                Some(true) => break,
                Some(false) => return false,
                None => missing.push(above),
            }
        }
        for directory in missing {
            let now = self.steps.remove(directory).and_then(|step| step.before);
            if !is_directory(&now) {
                let step = Change::between(directory, now, Some(NEW_DIRECTORY));
                self.steps.extend(step.map(|step| (directory.into(), step)));
            }
        }
        true
    }

    fn spare_full_directories(&mut self) {
        let removed = self.steps.values().rev();
        let removed =
            removed.filter(|step| is_directory(&step.before) && !is_directory(&step.after));
        for step in removed.cloned().collect::<Vec<_>>() {
            let goes = |entry: fs::DirEntry| {
                self.steps.get(entry.path().as_path()).is_some_and(|step| step.after.is_none())
            };
            let empties = |mut entries: fs::ReadDir| entries.all(|entry| entry.is_ok_and(goes));
            if !fs::read_dir(&*step.path).is_ok_and(empties) {
                self.steps.remove(&step.path);
                let reason = if step.after.is_some() { Reason::Blocked } else { Reason::NotEmpty };
                // The deepest directory that stays explains those above it.
                let is_told =
                    self.left.iter().rev().take(1).any(|(at, _)| at.starts_with(&*step.path));
                if reason.is_conflict() || !is_told {
                    self.left.push((step.path, reason));
                }
            }
        }
    }
}

/// Where case does not count, a file's old name and its new one are one file, and removing the new
/// would leave neither.
fn recased(runs: &Runs) -> BTreeSet<&RawPath> {
    let (mut by_name, mut recased) = (HashMap::new(), BTreeSet::new());
    for path in runs.keys() {
        let inode = |path: &Path| Stat::of(path).map(|stat| stat.inode());
        if let Some(twin) = by_name.insert(path.to_string_lossy().to_lowercase(), path)
            && inode(path).is_some_and(|own| inode(twin) == Some(own))
        {
            recased.extend([twin, path]);
        }
    }
    recased
}

/// What a path that holds `now` would hold without `run`.
pub fn reverse(
    run: &[Change],
    mut now: Option<Node>,
    objects: &Objects,
    include_unsure: bool,
) -> Result<std::result::Result<Option<Node>, Reason>> {
    for change in run.iter().rev() {
        now = match (&change.before, &change.after, now) {
            (before, _, now) if *before == now => now,
            _ if change.unsure && !include_unsure => return Ok(Err(Reason::Unsure)),
            (before, after, now) if *after == now => before.clone(),
            (Some(Node::File(before)), Some(Node::File(after)), Some(Node::File(now))) => {
                match merge(*before, *after, now, objects)? {
                    Some(merged) => Some(Node::File(merged)),
                    None => return Ok(Err(Reason::Changed)),
                }
            }
            _ => return Ok(Err(Reason::Changed)),
        };
    }
    Ok(Ok(now))
}

fn merge(before: File, after: File, now: File, objects: &Objects) -> Result<Option<File>> {
    let content = if now.content == after.content {
        Some(before.content)
    } else if before.content == after.content || before.content == now.content {
        Some(now.content)
    } else {
        objects.merge(after.content, now.content, before.content)?
    };
    let mode = if now.mode == after.mode { before.mode } else { now.mode };
    Ok(content.map(|content| File { content, mode, ..before }))
}
