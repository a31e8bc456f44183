//! Finds where a project may differ from what was last seen of it.
//!
//! It makes one `stat` for each file. Unlike a general walker, it lists a directory and matches its
//! names against ignore rules only if that directory, or those rules, have changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::Errno;

use super::error::{CheckpointError, MAX_ENTRIES, Result, at};
use super::node::{Seen, is_directory};
use super::rules::{Compiled, Rules};
use super::stat::{Stat, unchanged};

const GITIGNORE: &str = ".gitignore";
const EXCLUDE: &str = ".git/info/exclude";
/// Bounds the stack. A directory below this counts as unreadable.
const MAX_DEPTH: usize = 128;

pub type Folder = BTreeMap<OsString, Seen>;
pub type Folders = HashMap<PathBuf, Folder>;

/// The marks of the project's own directory and of its repository's list of exclusions.
#[derive(Clone, Copy, Default)]
pub struct Top {
    root: Option<u64>,
    exclude: Option<u64>,
}

pub struct Finding {
    pub path: PathBuf,
    pub now: Now,
    pub mark: Option<u64>,
    /// It only came into view or went out of it, which is no change to the file.
    pub quiet: bool,
}

pub enum Now {
    Gone,
    Ignored,
    Present(Stat),
}

pub struct Scan<'a> {
    known: &'a Folders,
    compiled: &'a mut Compiled,
    skipped: &'a [PathBuf],
    began: SystemTime,
    entries: usize,
    findings: Vec<Finding>,
}

/// A directory that is being looked through.
#[derive(Clone, Copy)]
struct Visit<'a> {
    path: &'a Path,
    rules: &'a Rules<'a>,
    rules_changed: bool,
    quiet: bool,
    depth: usize,
}

/// An open directory, with its names if they had to be read again.
struct Listing {
    descriptor: OwnedFd,
    names: Option<BTreeSet<OsString>>,
}

impl<'a> Scan<'a> {
    pub fn new(known: &'a Folders, compiled: &'a mut Compiled, skipped: &'a [PathBuf]) -> Self {
        let began = SystemTime::now();
        Self { known, compiled, skipped, began, entries: 0, findings: Vec::new() }
    }

    pub fn run(mut self, root: &Path, last: Top) -> Result<(Vec<Finding>, Top)> {
        let mark_of = |path: &Path| Stat::of(path).map_or(Some(0), |stat| stat.mark(self.began));
        let top = Top { root: mark_of(root), exclude: mark_of(&root.join(EXCLUDE)) };
        let visit = Visit {
            path: root,
            rules: &Rules::new(None, root, EXCLUDE),
            rules_changed: !unchanged(last.exclude, top.exclude),
            quiet: false,
            depth: 0,
        };
        match Listing::open(root, !unchanged(last.root, top.root)) {
            Ok(listing) => self.directory(visit, &listing)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.all_gone(root, false),
            Err(error) => return Err(at(root)(error)),
        }
        Ok((self.findings, top))
    }

    fn directory(&mut self, visit: Visit, listing: &Listing) -> Result {
        let (empty, gitignore) = (Folder::new(), OsStr::new(GITIGNORE));
        let known = self.known.get(visit.path).unwrap_or(&empty);
        let had_rules = known.get(gitignore);
        let has_rules =
            listing.names.as_ref().map_or(had_rules.is_some(), |n| n.contains(gitignore));
        let rules_changed = match (had_rules, has_rules) {
            (Some(seen), true) => !Stat::within(&listing.descriptor, gitignore)
                .is_ok_and(|stat| unchanged(seen.mark, stat.mark(self.began))),
            (had, has) => had.is_some() != has,
        };
        let own = Rules::new(Some(visit.rules), visit.path, GITIGNORE);
        let visit = Visit {
            rules: if has_rules { &own } else { visit.rules },
            rules_changed: visit.rules_changed || rules_changed,
            ..visit
        };
        let Some(names) = &listing.names else {
            let mut known = known.iter();
            return known.try_for_each(|(name, seen)| self.entry(visit, listing, name, Some(seen)));
        };
        for name in known.keys().filter(|name| !names.contains(*name)) {
            self.gone(visit.path.join(name), visit.quiet);
        }
        names.iter().try_for_each(|name| self.entry(visit, listing, name, known.get(name)))
    }

    fn entry(&mut self, visit: Visit, from: &Listing, name: &OsStr, seen: Option<&Seen>) -> Result {
        let must_judge = from.names.is_some() || visit.rules_changed;
        let was_ignored = seen.is_some_and(|seen| seen.node.is_none());
        if was_ignored && !must_judge && name != GITIGNORE {
            return Ok(());
        }
        let stat = match Stat::within(&from.descriptor, name) {
            Ok(stat) => stat,
            Err(Errno::NOENT) => {
                self.gone(visit.path.join(name), visit.quiet);
                return Ok(());
            }
            // Such as a dead mount. It stays as it was last seen, or else out of view.
            Err(_) => {
                let path = visit.path.join(name);
                let hidden = Finding { path, now: Now::Ignored, mark: None, quiet: true };
                self.findings.extend(seen.is_none().then_some(hidden));
                return Ok(());
            }
        };
        let (mut mark, is_dir) = (stat.mark(self.began), stat.kind().is_dir());
        let is_same = seen.is_some_and(|seen| unchanged(seen.mark, mark));
        if is_same && !is_dir && !must_judge {
            self.entries += 1;
            return Ok(());
        }

        let path = visit.path.join(name);
        let quiet = visit.quiet || was_ignored;
        let mut ignored =
            if must_judge { self.is_ignored(&path, &stat, visit.rules) } else { was_ignored };
        self.entries += usize::from(!ignored);
        if self.entries > MAX_ENTRIES {
            return Err(CheckpointError::TooMany);
        }
        let was_dir = seen.is_some_and(|seen| is_directory(&seen.node));
        if is_dir && !ignored {
            match Listing::open(&path, !is_same || was_ignored) {
                Ok(listing) if visit.depth < MAX_DEPTH => {
                    let depth = visit.depth + 1;
                    self.directory(Visit { path: &path, quiet, depth, ..visit }, &listing)?;
                }
                // What it holds was never seen, and must not look new once it can be read.
                _ if !was_dir => ignored = true,
                _ => mark = None,
            }
        } else if was_dir {
            self.all_gone(&path, quiet || ignored);
        }
        if ignored != was_ignored || !is_same && (!ignored || name == GITIGNORE) {
            let now = if ignored { Now::Ignored } else { Now::Present(stat) };
            self.findings.push(Finding { path, now, mark, quiet: quiet || ignored });
        }
        Ok(())
    }

    fn is_ignored(&mut self, path: &Path, stat: &Stat, rules: &Rules) -> bool {
        match stat.kind() {
            FileType::Directory if self.skipped.iter().any(|skipped| skipped == path) => true,
            kind @ (FileType::Directory | FileType::RegularFile | FileType::Symlink) => {
                rules.ignore(path, kind.is_dir(), self.compiled)
            }
            _ => true,
        }
    }

    fn gone(&mut self, path: PathBuf, quiet: bool) {
        self.all_gone(&path, quiet);
        self.findings.push(Finding { path, now: Now::Gone, mark: None, quiet });
    }

    fn all_gone(&mut self, directory: &Path, quiet: bool) {
        for name in self.known.get(directory).into_iter().flat_map(Folder::keys) {
            self.gone(directory.join(name), quiet);
        }
    }
}

impl Listing {
    fn open(path: &Path, read_names: bool) -> io::Result<Self> {
        // The dot makes a directory that can be listed but not entered fail here.
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let descriptor = rustix::fs::open(path.join("."), flags, Mode::empty())?;
        Ok(Self { descriptor, names: read_names.then(|| names_in(path)).transpose()? })
    }
}

/// What a directory holds, but for `.git`, which checkpoints neither read nor write.
pub fn names_in(directory: &Path) -> io::Result<BTreeSet<OsString>> {
    let names = fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name()));
    names.filter(|name| !name.as_ref().is_ok_and(|name| name == ".git")).collect()
}
