//! A project as it was last seen. It is stored, so that it outlives a daemon that dies mid-command.

use std::path::{Path, PathBuf};

use super::error::Result;
use super::log;
use super::node::{Change, Content, RawPath, Seen};
use super::objects::Objects;
use super::rules::Compiled;
use super::scan::{Finding, Folders, Now, Scan, Top};

/// The stored log is rewritten once it holds this many updates, and twice as many as there are paths.
const MIN_TO_COMPACT: usize = 10_000;

/// `None` for a path that is gone.
type Update = (RawPath, Option<Seen>);

pub struct Tree {
    file: PathBuf,
    folders: Folders,
    top: Top,
    compiled: Compiled,
    paths: usize,
    logged: usize,
}

/// What a scan found. The tree stays as it was until it accepts this.
pub struct Survey {
    pub changes: Vec<Change>,
    updates: Vec<Update>,
    top: Top,
}

impl Tree {
    pub fn load(file: PathBuf) -> Result<Self> {
        let records = log::read(&file)?;
        let (folders, top, compiled) = Default::default();
        let mut tree = Self { file, folders, top, compiled, paths: 0, logged: 0 };
        records.into_iter().for_each(|updates| tree.apply(updates));
        Ok(tree)
    }

    pub fn survey(
        &mut self,
        root: &Path,
        skipped: &[PathBuf],
        objects: &Objects,
    ) -> Result<Survey> {
        let scan = Scan::new(&self.folders, &mut self.compiled, skipped);
        let (findings, top) = scan.run(root, self.top)?;
        let present = findings.iter().filter_map(|finding| match finding.now {
            Now::Present(stat) => Some((finding.path.as_path(), stat)),
            Now::Gone | Now::Ignored => None,
        });
        let mut nodes = objects.keep_all(&present.collect::<Vec<_>>())?.into_iter();
        let mut survey = Survey { changes: Vec::new(), updates: Vec::new(), top };
        for Finding { path, now, mark, quiet } in findings {
            let now = match now {
                Now::Gone => None,
                Now::Ignored => Some(Seen { mark, node: None }),
                Now::Present(_) => {
                    nodes.next().flatten().map(|node| Seen { mark, node: Some(node) })
                }
            };
            let last = self.seen(&path);
            if last != now.as_ref() {
                let [before, after] = [last, now.as_ref()].map(|seen| seen?.node.clone());
                survey.changes.extend(Change::between(&path, before, after).filter(|_| !quiet));
                survey.updates.push((RawPath(path), now));
            }
        }
        Ok(survey)
    }

    pub fn accept(&mut self, Survey { updates, top, .. }: Survey) -> Result {
        if !updates.is_empty() {
            log::append(&self.file, &updates)?;
        }
        self.apply(updates);
        self.top = top;
        if self.logged > MIN_TO_COMPACT.max(self.paths * 2) {
            let whole = self.folders.iter().flat_map(|(directory, folder)| {
                folder.iter().map(|(name, seen)| (RawPath(directory.join(name)), Some(seen)))
            });
            log::replace(&self.file, &[whole.collect::<Vec<_>>()])?;
            self.logged = self.paths;
        }
        Ok(())
    }

    pub fn contents(&self) -> impl Iterator<Item = Content> {
        let all = self.folders.values().flat_map(|folder| folder.values());
        all.filter_map(|seen| seen.node.as_ref()?.content())
    }

    pub fn seen(&self, path: &Path) -> Option<&Seen> {
        self.folders.get(path.parent()?)?.get(path.file_name()?)
    }

    fn apply(&mut self, updates: Vec<Update>) {
        self.logged += updates.len();
        for (path, seen) in updates {
            let Some((directory, name)) = path.parent().zip(path.file_name()) else { continue };
            let folder = self.folders.entry(directory.into()).or_default();
            self.paths -= folder.len();
            match seen {
                Some(seen) => folder.insert(name.into(), seen),
                None => folder.remove(name),
            };
            self.paths += folder.len();
            if folder.is_empty() {
                self.folders.remove(directory);
            }
        }
    }
}
