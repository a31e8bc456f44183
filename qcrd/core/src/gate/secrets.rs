//! Which files may hold secrets.

use std::sync::OnceLock;

use super::case::{fold, is_within, passes_through};
use crate::paths::{Places, follow_links};

const DIRECTORIES: &[&str] = &[".aws", ".azure", ".gnupg", ".kube", ".password-store", ".ssh"];
const FILES: &[&str] = &[
    ".envrc",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".vault-token",
    "credentials.json",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
];
const EXTENSIONS: &[&str] = &["env", "jks", "key", "keystore", "p12", "pem", "pfx"];
const TEMPLATE_EXTENSIONS: &[&str] = &["dist", "example", "sample", "template"];
/// Credential stores whose names are too ordinary to count anywhere but in the home directory.
const IN_HOME: &[&str] = &[
    ".bash_history",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude",
    ".claude.json",
    ".codex",
    ".config/BraveSoftware",
    ".config/chromium",
    ".config/containers/auth.json",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/glab-cli",
    ".config/google-chrome",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    ".docker",
    ".gem/credentials",
    ".gemini",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    ".mozilla",
    ".terraform.d/credentials.tfrc.json",
    ".zsh_history",
    "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome",
    "Library/Cookies",
    "Library/Keychains",
];
const IN_PROJECT: &[&str] = &[".env", ".env.local", ".envrc"];

/// Where a session's credential stores really are. They are often links, and the gate is shown
/// only the file behind a link. Looked up once a turn, since a search asks about every file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stores(OnceLock<Located>);

/// Folded paths, apart so that a file in the project, which is the usual case, meets next to none.
#[derive(Clone, Debug, PartialEq)]
struct Located {
    project: String,
    in_project: Vec<String>,
    elsewhere: Vec<String>,
}

impl Stores {
    /// `path` is folded.
    pub(super) fn hold(&self, path: &str, places: &Places) -> bool {
        let Located { project, in_project, elsewhere } = self.0.get_or_init(|| locate(places));
        let stores = if is_within(path, project) { in_project } else { elsewhere };
        stores.iter().any(|store| is_within(path, store))
    }
}

/// The credential stores, as paths from the home directory.
pub fn stores_in_home() -> impl Iterator<Item = &'static str> {
    [DIRECTORIES, FILES, IN_HOME].into_iter().flatten().copied()
}

fn locate(places: &Places) -> Located {
    let in_home = places.home.iter().flat_map(|home| stores_in_home().map(|name| home.join(name)));
    let checkouts = [&places.project].into_iter().chain(&places.source);
    let in_project = checkouts.flat_map(|top| IN_PROJECT.iter().map(|name| top.join(name)));
    // A loop of links leads to no file.
    let real = in_home.chain(in_project).filter_map(|path| follow_links(&path).ok());
    let project = fold(&places.project);
    let unnamed = real.map(fold).filter(|path| !has_secret_name(path));
    let (in_project, elsewhere) = unnamed.partition(|path| is_within(path, &project));
    Located { project, in_project, elsewhere }
}

/// `path` is folded.
pub fn has_secret_name(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    name.starts_with(".env.") && !TEMPLATE_EXTENSIONS.contains(&extension)
        || FILES.contains(&name)
        || EXTENSIONS.contains(&extension)
        || name == "environ" && path.starts_with("/proc/")
        || path.contains("/.") && passes_through(path, DIRECTORIES)
}
