//! The paths that a call declared, and what they held before it. Ignore rules do not apply here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use qcr_core::gate::Effect;
use serde::{Deserialize, Serialize};

use super::error::{CheckpointError, MAX_ENTRIES, Result, at};
use super::node::{Change, Content, Node, RawPath, Seen};
use super::objects::Objects;
use super::scan::names_in;
use super::stat::{Stat, unchanged};

#[derive(Default, Serialize, Deserialize)]
pub struct Cover {
    /// Each with all that lies under it.
    trees: BTreeSet<RawPath>,
    single: BTreeSet<RawPath>,
    before: BTreeMap<RawPath, Seen>,
}

impl Cover {
    pub fn declared<'a>(effects: impl IntoIterator<Item = &'a Effect>) -> Self {
        let mut cover = Self::default();
        for effect in effects {
            let (set, path) = match effect {
                Effect::Write(path) | Effect::Remove(path) => (&mut cover.trees, path),
                Effect::MakeDirectory(path) => (&mut cover.single, path),
                _ => continue,
            };
            if !path.iter().any(|name| name == ".git") {
                set.insert(path.as_path().into());
                // Tools make the directories that a new file needs.
                let missing = path.ancestors().skip(1).take_while(|above| !above.exists());
                cover.single.extend(missing.map(RawPath::from));
            }
        }
        cover
    }

    pub fn exactly(paths: impl Iterator<Item = RawPath>) -> Self {
        Self { single: paths.collect(), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.trees.is_empty() && self.single.is_empty()
    }

    pub fn includes(&self, path: &Path) -> bool {
        self.single.contains(path) || path.ancestors().any(|above| self.trees.contains(above))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let reaches = |from: &Self, into: &Self| from.trees.iter().any(|path| into.includes(path));
        reaches(self, other) || reaches(other, self)
    }

    /// Keeps what the paths hold now. It does not enter `skipped` from above.
    pub fn remember(&mut self, objects: &Objects, skipped: &[PathBuf]) -> Result {
        self.before = self.look(objects, skipped)?;
        Ok(())
    }

    pub fn changes(&self, objects: &Objects, skipped: &[PathBuf]) -> Result<Vec<Change>> {
        let after = self.look(objects, skipped)?;
        let change = |path: &RawPath| {
            let [before, after] = [&self.before, &after].map(|all| all.get(path)?.node.clone());
            Change::between(path, before, after)
        };
        let paths: BTreeSet<_> = self.before.keys().chain(after.keys()).collect();
        Ok(paths.into_iter().filter_map(change).collect())
    }

    pub fn contents(&self) -> impl Iterator<Item = Content> {
        self.before.values().filter_map(|seen| seen.node.as_ref()?.content())
    }

    fn look(&self, objects: &Objects, skipped: &[PathBuf]) -> Result<BTreeMap<RawPath, Seen>> {
        let began = SystemTime::now();
        let (mut seen, mut unread) = (BTreeMap::new(), Vec::new());
        let found = self.find(skipped)?;
        for (path, stat) in &found {
            // A repository is not copied, but an undo must know if one was deleted or moved.
            let git = stat.kind().is_dir().then(|| path.join(".git"));
            if let Some(git) = git.filter(|git| self.includes(git) && git.exists()) {
                let node = Some(Node::Unkept { fingerprint: 0 });
                seen.insert(RawPath(git), Seen { mark: None, node });
            }
            match self.before.get(path).filter(|last| unchanged(last.mark, stat.mark(began))) {
                Some(last) => drop(seen.insert(path.clone(), last.clone())),
                None => unread.push((&**path, *stat)),
            }
        }
        for (node, (path, stat)) in objects.keep_all(&unread)?.into_iter().zip(unread) {
            seen.insert(path.into(), Seen { mark: stat.mark(began), node });
        }
        Ok(seen)
    }

    fn find(&self, skipped: &[PathBuf]) -> Result<BTreeMap<RawPath, Stat>> {
        let single = self.single.iter().filter_map(|path| Some((path.clone(), Stat::of(path)?)));
        let mut found: BTreeMap<_, _> = single.collect();
        let mut waiting: Vec<_> = self.trees.iter().cloned().collect();
        while let Some(path) = waiting.pop() {
            let Some(stat) = Stat::of(&path) else { continue };
            if stat.kind().is_dir() && !skipped.contains(&path.0) {
                let names = names_in(&path).map_err(at(&path))?;
                waiting.extend(names.iter().map(|name| RawPath(path.join(name))));
            }
            found.insert(path, stat);
            if found.len() + waiting.len() > MAX_ENTRIES {
                return Err(CheckpointError::TooMany);
            }
        }
        Ok(found)
    }
}
