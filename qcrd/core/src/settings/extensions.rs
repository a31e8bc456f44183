//! The files by which a project adds to qcr, as far as they need trust.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ignore::{DirEntry, WalkBuilder};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::record::{digest, json_digest};
use crate::files::read_text;
use crate::paths::Places;

/// Each with the one key that qcr takes from it, if it does not take all.
const FILES: &[(&str, Option<&str>)] = &[
    (".qcr/hooks.json", None),
    (".mcp.json", None),
    (".claude/settings.json", Some("hooks")),
    (".claude/settings.local.json", Some("hooks")),
];
/// Shown in full, since they say what a plugin runs.
const PLUGIN_FILES: &[&str] = &["hooks/hooks.json", "hooks.json", ".mcp.json", "mcp.json"];
/// Their text needs no trust, but their `allowed-tools` do.
const COMMAND_FOLDERS: &[&str] =
    &[".qcr/commands", ".qcr/skills", ".claude/commands", ".claude/skills"];
/// No command or skill is loaded from deeper down.
const COMMAND_DEPTH: usize = 3;
/// A plugin's programs make these as they run.
const GENERATED: &[&str] = &[".git", ".venv", "__pycache__", "node_modules"];
/// No larger file is loaded.
const MAX_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub(super) struct Extension {
    pub file: PathBuf,
    pub name: String,
    /// For the person who decides.
    pub shown: Value,
    /// Stands for its content.
    pub content: String,
}

pub(super) fn of(places: &Places) -> Vec<Extension> {
    // In the home directory these are the user's own.
    let is_users = |path: &Path| {
        let in_home =
            places.home.as_ref().is_some_and(|home| path.starts_with(home.join(".claude")));
        places.main_project().join(".qcr") == places.qcr_home && path.starts_with(&places.qcr_home)
            || places.home.as_deref() == Some(places.main_project()) && in_home
    };
    let own = |name: &str| {
        Some(places.main_project().join(name)).filter(|path| !is_users(path) && path.exists())
    };
    let mut found = Vec::new();
    found.extend(FILES.iter().filter_map(|(name, key)| configuration(own(name)?, *key)));
    found.extend(
        COMMAND_FOLDERS.iter().filter_map(|name| own(name)).flat_map(|folder| commands(&folder)),
    );
    if let Some(folder) = own(".qcr/plugins") {
        let plugins = walk(WalkBuilder::new(folder).max_depth(Some(1))).into_iter().skip(1);
        let plugins =
            plugins.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        found.extend(plugins.flat_map(|entry| plugin(entry.path(), places.main_project())));
    }
    found
}

/// A file that cannot be read cannot be loaded either, and counts from when it can.
fn text_of(file: &Path) -> Option<String> {
    Some(read_text(file, MAX_BYTES).ok()??.text)
}

fn configuration(file: PathBuf, key: Option<&str>) -> Option<Extension> {
    let text = text_of(&file)?;
    let (shown, content) =
        match jsonc_parser::parse_to_ast(&text, &Default::default(), &Default::default()) {
            Ok(parsed) => {
                let whole = Value::from(parsed.value?);
                let value = key.map_or(Some(&whole), |key| whole.get(key))?;
                (value.clone(), json_digest(value.clone()))
            }
            Err(error) => (json!(format!("not JSON: {error}")), digest(&text)),
        };
    Some(Extension { file, name: key.unwrap_or("all").into(), shown, content })
}

fn commands(folder: &Path) -> Vec<Extension> {
    let mut files =
        walk(WalkBuilder::new(folder).follow_links(true).max_depth(Some(COMMAND_DEPTH)));
    files.retain(|file| file.path().extension().is_some_and(|end| end.eq_ignore_ascii_case("md")));
    let read = |file: &DirEntry| {
        let text = text_of(file.path())?;
        let names_it =
            |line: &&str| line.replace(['-', '_'], "").to_lowercase().contains("allowedtools");
        let line = text.lines().find(names_it)?;
        let shown = json!(line.split_once(':').map_or(line, |(_, tools)| tools).trim());
        let name = "allowed-tools".into();
        Some(Extension { file: file.path().into(), name, shown, content: digest(&text) })
    };
    remembered(folder, &files, || files.iter().filter_map(read).collect())
}

fn plugin(folder: &Path, project: &Path) -> Vec<Extension> {
    let whole =
        |shown, content| Extension { file: folder.into(), name: "plugin".into(), shown, content };
    let Some(root) = folder.canonicalize().ok().filter(|root| root.is_dir()) else {
        return Vec::new();
    };
    // The repository decides where such a link leads, but not what is there.
    if !root.starts_with(project) {
        let target = format!("a link to {}", root.display());
        return vec![whole(json!(target), digest(&target))];
    }
    let mut walker = WalkBuilder::new(&root);
    let mut files =
        walk(walker.filter_entry(|entry| !GENERATED.iter().any(|name| entry.file_name() == *name)));
    files.retain(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    remembered(folder, &files, || {
        let listed = files.iter().map(|file| {
            let content = content_of(file).unwrap_or_else(|error| error.to_string());
            format!("{:?} {content}\n", file.path())
        });
        let shown = json!(format!("{} files", files.len()));
        let parts = PLUGIN_FILES.iter().filter_map(|name| configuration(folder.join(name), None));
        [whole(shown, digest(String::from_iter(listed)))].into_iter().chain(parts).collect()
    })
}

fn content_of(entry: &DirEntry) -> io::Result<String> {
    if !entry.file_type().is_some_and(|kind| kind.is_file()) {
        return Ok(format!("{:?}", entry.path().read_link()?));
    }
    let (mut file, mut hasher) = (File::open(entry.path())?, Sha256::new());
    let mut chunk = vec![0; 64 << 10];
    loop {
        match file.read(&mut chunk)? {
            0 => return Ok(digest(hasher.finalize())),
            count => hasher.update(&chunk[..count]),
        }
    }
}

/// In order. What cannot be listed cannot be loaded.
fn walk(walker: &mut WalkBuilder) -> Vec<DirEntry> {
    walker.standard_filters(false).sort_by_file_name(Ord::cmp).build().flatten().collect()
}

/// Settings are loaded for every turn, so `read` runs again only when one of `files` has changed.
fn remembered(
    folder: &Path,
    files: &[DirEntry],
    read: impl FnOnce() -> Vec<Extension>,
) -> Vec<Extension> {
    static KNOWN: Mutex<BTreeMap<PathBuf, (u64, Vec<Extension>)>> = Mutex::new(BTreeMap::new());
    let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut hasher = DefaultHasher::new();
    for file in files {
        let stat = file
            .metadata()
            .ok()
            .map(|stat| (stat.ino(), stat.len(), stat.ctime(), stat.ctime_nsec()));
        (file.path(), stat).hash(&mut hasher);
    }
    let stamp = hasher.finish();
    if let Some((_, found)) = known().get(folder).filter(|(own, _)| *own == stamp) {
        return found.clone();
    }
    let found = read();
    known().insert(folder.into(), (stamp, found.clone()));
    found
}
