//! Keeps a server's view of the files equal to what is on disk.

use std::io;
use std::path::{Path, PathBuf};

use lsp_types::{FileChangeType, FileEvent, Url};
use qcr_core::tool::{Stamp, ToolError};
use serde_json::{Value, json};

use super::connection::Connection;
use super::launch::Identity;
use super::listing::Listing;
use crate::support::file;

const MAX_SOURCE_BYTES: u64 = 4 << 20;
const MAX_OPEN: usize = 24;
/// How many changed files are opened unasked. Some servers notice nothing else, or only later.
const MAX_OPENED_ON_CHANGE: usize = 8;

#[derive(Default)]
pub struct Documents {
    /// The files that the server holds a copy of, the most recently wanted last.
    open: Vec<(PathBuf, Stamp)>,
    /// One count for all files, so a late report never matches a file that was opened again.
    version: i32,
    listing: Option<Listing>,
    /// The project is past the limits of a [`Listing`], so only open files are kept current.
    pub too_large: bool,
}

/// The server that is told.
pub struct Audience<'a> {
    pub connection: &'a Connection,
    pub identity: &'a Identity,
    pub wants_saves: bool,
}

impl Documents {
    /// Open files, the most recently wanted first.
    pub fn recent(&self) -> impl Iterator<Item = &PathBuf> {
        self.open.iter().rev().map(|(file, _)| file)
    }

    /// Tells the server what has changed, and opens those of `wanted` that can be read. Blocks.
    pub fn sync(&mut self, to: &Audience, listing: Option<Listing>, wanted: &[PathBuf]) {
        let lists = listing.as_ref().zip(self.listing.as_ref());
        let changes = lists.map(|(now, earlier)| now.changes_since(earlier)).unwrap_or_default();
        (self.too_large, self.listing) = (listing.is_none(), listing);
        announce(to, &changes);

        let is_source = |file: &&PathBuf| {
            to.identity.spec.serves(file)
                || wanted.iter().any(|w| w.extension() == file.extension())
        };
        let changed = changes.iter().filter(|(_, kind)| *kind != FileChangeType::DELETED);
        let changed = changed.map(|(file, _)| file).filter(is_source).take(MAX_OPENED_ON_CHANGE);
        let mut files: Vec<_> = self.open.iter().map(|(file, _)| file.clone()).collect();
        for file in changed.chain(wanted) {
            files.retain(|other| other != file);
            files.push(file.clone());
        }

        let (mut was_open, surplus) =
            (std::mem::take(&mut self.open), files.len().saturating_sub(MAX_OPEN));
        let mut saved = Vec::new();
        for file in files.into_iter().skip(surplus) {
            // What can no longer be read is closed below, and its caller reports why.
            let Ok(text) = read_source(&file) else { continue };
            let stamp = Stamp::of(text.as_bytes());
            let held = was_open.extract_if(.., |(open, _)| *open == file).next();
            if held.as_ref().is_none_or(|(_, held)| *held != stamp) {
                self.send(to, &file, text, held.is_some());
                if held.is_some() || changes.iter().any(|(changed, _)| *changed == file) {
                    saved.push(file.clone());
                }
            }
            self.open.push((file, stamp));
        }
        was_open.iter().for_each(|(file, _)| close(to, file));
        // A save is what makes some servers run their compiler, or look at a file's users again.
        for file in saved.iter().filter(|_| to.wants_saves) {
            to.connection.notify("textDocument/didSave", naming(file));
        }
    }

    fn send(&mut self, to: &Audience, file: &Path, text: String, is_open: bool) {
        self.version += 1;
        to.connection.update(|status| {
            status.stir();
            status.unreported.insert(file.into(), (self.version, tokio::time::Instant::now()));
        });
        let mut params = naming(file);
        params["textDocument"]["version"] = self.version.into();
        if is_open {
            params["contentChanges"] = json!([{ "text": text }]);
            to.connection.notify("textDocument/didChange", params);
        } else {
            params["textDocument"]["languageId"] = to.identity.spec.language_of(file).into();
            params["textDocument"]["text"] = text.into();
            to.connection.notify("textDocument/didOpen", params);
        }
    }
}

fn announce(to: &Audience, changes: &[(PathBuf, FileChangeType)]) {
    let watched = |(file, typ): &(PathBuf, FileChangeType)| {
        let wanted = to.connection.status().watches(file, &to.identity.project);
        Some(FileEvent { uri: Url::from_file_path(file).ok().filter(|_| wanted)?, typ: *typ })
    };
    let events: Vec<_> = changes.iter().filter_map(watched).collect();
    if !events.is_empty() {
        to.connection.update(|status| status.stir());
        to.connection.notify("workspace/didChangeWatchedFiles", json!({ "changes": events }));
    }
}

fn close(to: &Audience, file: &Path) {
    to.connection.update(|status| {
        status.stir();
        status.unreported.remove(file);
    });
    to.connection.notify("textDocument/didClose", naming(file));
}

/// The parameters that name a file, whose path is absolute.
pub fn naming(file: &Path) -> Value {
    json!({"textDocument": {"uri": Url::from_file_path(file).ok()}})
}

/// A file's text, without its byte order mark.
pub fn read_source(path: &Path) -> Result<String, ToolError> {
    let read = || {
        let (file, metadata) = file::open(path, &file::options())?;
        if metadata.len() > MAX_SOURCE_BYTES {
            let limit = MAX_SOURCE_BYTES >> 20;
            let problem =
                format!("it is over the {limit} MiB limit for language servers; use Grep");
            return Err(io::Error::other(problem));
        }
        let bytes = file::read_start(&file, &metadata, MAX_SOURCE_BYTES)?;
        if file::is_binary(&bytes) {
            return Err(io::Error::other("this is a binary file, not source code"));
        }
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    };
    read().map_err(file::failure(path))
}
