//! Carries out a plan.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;

use super::error::Reason;
use super::node::{Change, File, Node, RawPath, is_directory};
use super::objects::Objects;
use super::plan::Plan;
use super::stat::Stat;
use crate::support::{file, save};

type Pass = fn(&Change, &Objects) -> io::Result<()>;

/// A step that fails moves to [`Plan::left`], and the others go on.
pub fn apply(plan: &mut Plan, objects: &Objects) {
    let passes: [(Pass, bool); 4] =
        [(prepare, false), (remove, true), (write, false), (set_mode, true)];
    for (pass, deepest_first) in passes {
        let mut steps: Vec<_> = plan.steps.values().collect();
        if deepest_first {
            steps.reverse();
        }
        let failure = |step: &Change| {
            let error = pass(step, objects).err()?;
            Some((step.path.clone(), Reason::Failed(error.to_string())))
        };
        let failed: BTreeMap<RawPath, Reason> = steps.into_iter().filter_map(failure).collect();
        plan.steps.retain(|path, _| !failed.contains_key(path));
        plan.left.extend(failed);
    }
}

/// Checks the step once more before anything is removed for it, and lets its owner into a directory.
fn prepare(step: &Change, objects: &Objects) -> io::Result<()> {
    if objects.look(&step.path).map_err(io::Error::other)? != step.before {
        return Err(io::Error::other("it changed just now"));
    }
    if let Some(content) = step.after.as_ref().and_then(Node::content) {
        objects.read(content).map_err(io::Error::other)?;
    }
    match step.before {
        Some(Node::Directory { mode }) if mode & 0o700 != 0o700 => chmod(&step.path, mode | 0o700),
        _ => Ok(()),
    }
}

fn remove(step: &Change, _: &Objects) -> io::Result<()> {
    match &step.before {
        None => Ok(()),
        Some(Node::Directory { .. }) if is_directory(&step.after) => Ok(()),
        Some(Node::Directory { .. }) => fs::remove_dir(&*step.path),
        Some(_) if rewritten(step).is_some() => Ok(()),
        Some(_) => fs::remove_file(&*step.path),
    }
}

fn write(step: &Change, objects: &Objects) -> io::Result<()> {
    let read = |file: &File| objects.read(file.content).map_err(io::Error::other);
    let path = &*step.path;
    // If a link could not be removed, writing below it would reach some other place.
    let in_directory = path.parent().and_then(Stat::of).is_some_and(|stat| stat.kind().is_dir());
    if step.after.is_some() && !in_directory {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    match (&step.after, rewritten(step)) {
        (Some(Node::File(wanted)), Some(now)) if wanted.content == now.content => Ok(()),
        (Some(Node::File(wanted)), Some(now)) => {
            if now.mode & 0o200 == 0 {
                chmod(path, now.mode | 0o200)?;
            }
            let (opened, _) = file::open(path, file::options().write(true))?;
            save::replace(path, &opened, &read(now)?, &read(wanted)?)
        }
        (Some(Node::File(wanted)), None) => create(path, &read(wanted)?),
        (Some(Node::Link(target)), _) => symlink(&**target, path),
        (Some(Node::Directory { .. }), _) if !is_directory(&step.before) => {
            DirBuilder::new().mode(0o700).create(path)
        }
        _ => Ok(()),
    }
}

fn set_mode(step: &Change, _: &Objects) -> io::Result<()> {
    match step.after {
        Some(Node::File(File { mode, .. }) | Node::Directory { mode }) => chmod(&step.path, mode),
        _ => Ok(()),
    }
}

/// The file that is there, if the step changes it rather than puts another in its place.
///
/// Writing through a hard link that was not there before would change another file too.
fn rewritten(step: &Change) -> Option<&File> {
    let (Some(Node::File(now)), Some(Node::File(wanted))) = (&step.before, &step.after) else {
        return None;
    };
    (now.shared_inode.is_none() || now.shared_inode == wanted.shared_inode).then_some(now)
}

/// The file is private until it gets its own mode, since it may hold secrets.
fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = fs::File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(bytes).or_else(|error| fs::remove_file(path).and(Err(error)))
}

fn chmod(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}
