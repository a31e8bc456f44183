//! All that lies at and under a path, hidden and ignored files too, with no link followed.

use std::fs::{self, FileType};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use qcr_core::tool::{Context, Stamp, ToolError};
use rustix::fs::{Access, access};
use walkdir::WalkDir;

use super::cancel::Cancel;
use super::entry::directory_of;
use super::file;
use super::limits::Limit;
use super::report::{count, unchanged};

const MAX_ENTRIES: usize = 500_000;
const LISTED_ENTRIES: usize = 100;

pub struct Tree {
    pub top: PathBuf,
    pub kind: FileType,
    /// The top comes first, and each directory before what it holds.
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub path: PathBuf,
    pub kind: FileType,
}

impl Tree {
    pub fn read(top: PathBuf, cancel: &Cancel) -> Result<Self, ToolError> {
        let kind = top.symlink_metadata().map_err(file::failure(&top))?.file_type();
        let mut entries = vec![Entry { path: top.clone(), kind }];
        let walk = kind.is_dir().then(|| WalkDir::new(&top).min_depth(1).sort_by_file_name());
        for entry in walk.into_iter().flatten() {
            cancel.check().map_err(ToolError::at(&top))?;
            let entry = entry.map_err(|error| unchanged(error.to_string()))?;
            if entries.len() > MAX_ENTRIES {
                let top = top.display();
                return Err(unchanged(format!("{top} holds over {MAX_ENTRIES} items. Use Shell")));
            }
            entries.push(Entry { kind: entry.file_type(), path: entry.into_path() });
        }
        Ok(Self { top, kind, entries })
    }

    /// Like [`Self::read`], for a tree that is to be deleted or moved away.
    pub fn read_to_remove(top: PathBuf, cx: &Context, cancel: &Cancel) -> Result<Self, ToolError> {
        let places = &cx.places;
        let mut needed = [&places.cwd, &places.qcr_home].into_iter().chain(&places.home);
        if top.iter().count() <= 2 || needed.any(|path| path.starts_with(&top)) {
            return Err(unchanged(format!(
                "{} is protected: it is at the top of the file system, or holds this session's \
                 directory, the home directory or qcr's own",
                top.display()
            )));
        }
        let (tree, removal) = (Self::read(top.clone(), cancel)?, Limit::of_removal(&top, cx));
        match tree.entries.iter().find(|entry| !removal.covers(&entry.path)) {
            Some(entry) => Err(needs_own_call(&entry.path, cx)),
            None => Ok(tree),
        }
    }

    /// Where `entry` would be if the top were at `top`.
    pub fn moved(&self, entry: &Entry, top: &Path) -> PathBuf {
        top.iter().chain(self.below_top(entry)).collect()
    }

    fn below_top<'e>(&self, entry: &'e Entry) -> &'e Path {
        entry.path.strip_prefix(&self.top).unwrap_or(&entry.path)
    }

    /// ` (3 items)` for a directory, and nothing for anything else.
    pub fn size_note(&self) -> String {
        match self.kind.is_dir() {
            true => format!(" ({})", count(self.entries.len() - 1, "item")),
            false => String::new(),
        }
    }

    /// The first names inside, each after `sign`, as lines of a diff.
    pub fn listing(&self, sign: char) -> String {
        let (shown, rest) = self.entries.split_at(self.entries.len().min(LISTED_ENTRIES + 1));
        let line = |entry: &Entry| {
            let name = self.below_top(entry).to_string_lossy().replace('\n', "\\n");
            format!("{sign}{name}{}\n", if entry.kind.is_dir() { "/" } else { "" })
        };
        let mut text: String = shown.iter().skip(1).map(line).collect();
        if !rest.is_empty() {
            // The hash makes the text differ whenever the part that is left out does.
            let names: Vec<_> =
                rest.iter().map(|entry| entry.path.as_os_str().as_bytes()).collect();
            let (more, hash) = (count(rest.len(), "more item"), Stamp::of(&names.join(&0)).hash);
            text += &format!("\\ Not shown: {more} ({hash:016x})\n");
        }
        text
    }

    /// Finds beforehand what would stop a deletion halfway, or take it into another file system.
    pub fn require_deletable(&self) -> Result<(), ToolError> {
        let mut directories: Vec<_> =
            self.entries.iter().map(|entry| directory_of(&entry.path)).collect();
        directories.dedup();
        let device = |path: &Path| path.metadata().map(|it| it.dev()).map_err(ToolError::at(path));
        let own_device = device(directory_of(&self.top))?;
        for directory in directories {
            let name = directory.display();
            access(directory, Access::WRITE_OK | Access::EXEC_OK)
                .map_err(|error| unchanged(format!("{name} cannot be changed: {error}")))?;
            if device(directory)? != own_device {
                return Err(unchanged(format!("another file system is mounted at {name}")));
            }
        }
        Ok(())
    }

    /// It cannot be cancelled, since half a tree is of no use to anyone.
    pub fn delete(&self) -> io::Result<()> {
        if !self.kind.is_dir() {
            return fs::remove_file(&self.top);
        }
        if self.entries.len() == 1 {
            return fs::remove_dir(&self.top);
        }
        fs::remove_dir_all(&self.top)
            .map_err(|error| io::Error::other(format!("{error}; it may be partly deleted")))
    }
}

pub fn needs_own_call(path: &Path, cx: &Context) -> ToolError {
    unchanged(format!(
        "{} is guarded more closely than the directory that holds it. Name it in a call of its \
         own, or use Shell",
        cx.places.show(path)
    ))
}
