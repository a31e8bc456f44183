//! Finds what a confined command must not read.

use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, Repository};
use ignore::{DirEntry, WalkBuilder};
use qcr_core::gate::stores_in_home;
use qcr_core::tool::Context;
use rustix::fs::{Access, access};

/// Root can read these.
const STORES_ELSEWHERE: &[&str] =
    &["/etc/gshadow", "/etc/shadow", "/etc/ssl/private", "/run/secrets", "/run/user"];
const STORE_VARIABLES: &[&str] = &[
    "AWS_SHARED_CREDENTIALS_FILE",
    "DOCKER_CONFIG",
    "GH_CONFIG_DIR",
    "GNUPGHOME",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "KUBECONFIG",
    "XDG_RUNTIME_DIR",
];
/// Large, and full of certificates that are no secret and that programs need.
pub const NOT_SEARCHED: &[&str] = &[".git", ".venv", "node_modules", "site-packages", "target"];

/// Real paths, all of which exist.
pub fn find(cx: &Context) -> Vec<PathBuf> {
    let (gate, project) = (cx.gate(), &cx.places.project);
    let is_secret = |entry: &DirEntry| !gate.may_search(entry.path());
    let mut stores: Vec<PathBuf> = STORES_ELSEWHERE.iter().map(PathBuf::from).collect();
    let named = STORE_VARIABLES.iter().filter_map(|name| cx.env.get(name));
    stores.extend(named.flat_map(std::env::split_paths).filter(|path| path.is_absolute()));
    let cargo_home = cx.env.get("CARGO_HOME").map(Path::new).filter(|path| path.is_absolute());
    stores.extend(cargo_home.map(|home| home.join("credentials.toml")));
    if let Some(home) = &cx.places.home {
        stores.extend(stores_in_home().chain([".qcr"]).map(|store| home.join(store)));
        stores.extend(walk(home, Some(1)).skip(1).filter(is_secret).map(DirEntry::into_path));
    }

    let mut secrets = Vec::new();
    // A worktree's `.env` is in the project that it came from.
    for checkout in [project].into_iter().chain(&cx.places.source) {
        let mut files = Vec::new();
        for entry in walk(checkout, None) {
            match entry.file_type() {
                Some(kind) if kind.is_file() && is_secret(&entry) => files.push(entry.into_path()),
                // A command could lock a directory to keep it from this search, and the next unlock it.
                Some(kind) if kind.is_dir() && !can_list(entry.path()) => {
                    stores.push(entry.into_path())
                }
                _ => {}
            }
        }
        drop_committed(&mut files, checkout);
        secrets.append(&mut files);
    }

    let stores = stores.into_iter().filter_map(|store| store.canonicalize().ok());
    stores.chain(secrets).collect()
}

fn can_list(directory: &Path) -> bool {
    access(directory, Access::READ_OK | Access::EXEC_OK).is_ok()
}

fn walk(root: &Path, depth: Option<usize>) -> impl Iterator<Item = DirEntry> {
    let mut walk = WalkBuilder::new(root);
    walk.standard_filters(false).max_depth(depth);
    walk.filter_entry(|entry| !NOT_SEARCHED.iter().any(|name| entry.file_name() == *name));
    walk.build().flatten()
}

/// `git show` gives a tracked file away in any case, tests need their fixtures, and git would take
/// a hidden one for changed. The content must match, since a command can write the index.
fn drop_committed(files: &mut Vec<PathBuf>, project: &Path) {
    if files.is_empty() {
        return;
    }
    let Ok(index) = Repository::open(project).and_then(|repository| repository.index()) else {
        return;
    };
    files.retain(|file| {
        let tracked = file.strip_prefix(project).ok().and_then(|inner| index.get_path(inner, 0));
        tracked.is_none_or(|tracked| Oid::hash_file(ObjectType::Blob, file) != Ok(tracked.id))
    });
}
