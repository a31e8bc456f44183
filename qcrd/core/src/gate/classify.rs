//! Which kind of effect it is to read, change or remove a path.

use std::path::{Path, PathBuf};

use super::case::{below, fold, is_within, passes_through};
use super::effect::Effect;
use super::secrets::{Stores, has_secret_name};
use super::verdict::Class;
use crate::paths::{MCP_FILE, Places, follow_links};

/// System directories that no file tool may change, unless the project itself lies in one.
const PROTECTED_TREES: &[&str] = &[
    "/Applications",
    "/Library",
    "/System",
    "/bin",
    "/boot",
    "/dev",
    "/etc",
    "/lib",
    "/lib64",
    "/private/etc",
    "/proc",
    "/sbin",
    "/sys",
    "/usr",
];
const PROTECTED_IN_HOME: &[&str] =
    &[".bashrc", ".config", ".gitconfig", ".gnupg", ".ssh", ".zshrc"];
/// What qcr loads from outside its own folders, in the project and the home directory.
const EXTENSIONS: &[&str] = &[
    ".claude/agents",
    ".claude/commands",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills",
    ".mcp.json",
];
/// What is in these may change, but they must stay.
const PERMANENT: &[&str] = &["/private/tmp", "/private/var", "/root", "/tmp", "/var", "/var/tmp"];

#[derive(Clone, Copy)]
pub struct Classifier<'a> {
    pub places: &'a Places,
    pub stores: &'a Stores,
}

impl Classifier<'_> {
    /// Goes by the effect alone: neither what a directory holds nor what a command says counts.
    pub fn of(self, effect: &Effect) -> Class {
        match effect {
            Effect::Read(path) => self.read(path),
            Effect::Write(path) => self.write(path),
            Effect::MakeDirectory(path) => match self.write(path) {
                // `.env` is a common name for a virtual environment.
                Class::WriteProject | Class::WriteSecret
                    if path.starts_with(&self.places.project) =>
                {
                    Class::MakeDirectory
                }
                class => class,
            },
            Effect::Remove(path) if self.must_stay(path) => Class::WriteProtected,
            Effect::Remove(path) => self.write(path),
            Effect::Command { sandboxed: true, .. } => Class::SandboxedCommand,
            Effect::Command { sandboxed: false, .. } => Class::Command,
            Effect::Network { private: true, .. } => Class::PrivateNetwork,
            Effect::Network { private: false, .. } => Class::Network,
            Effect::Mcp { .. } => Class::Mcp,
            Effect::Team => Class::Team,
            Effect::Schedule => Class::Schedule,
            Effect::Setting { sensitive: true, .. } => Class::WriteSettings,
            Effect::Setting { sensitive: false, .. } => Class::WriteElsewhere,
        }
    }

    /// Touches no file, so a search can afford it for each of its own.
    pub fn read(self, path: &Path) -> Class {
        let (places, folded) = (self.places, fold(path));
        let is_ours = self.is_in_qcr_home(&folded);
        // A plugin's list of MCP servers may hold their keys.
        let is_skill = || {
            !has_secret_name(&folded)
                && !folded.ends_with("mcp.json")
                && places.skill_folders().any(|folder| lies_in(path, &folder))
        };
        if lies_in(path, &places.outputs) || is_ours && path == places.user_memory() {
            Class::ReadProject
        } else if is_ours || self.is_secret(&folded) {
            if is_skill() { Class::ReadProject } else { Class::ReadSecret }
        } else if lies_in(path, &places.project) || is_skill() {
            Class::ReadProject
        } else {
            Class::ReadElsewhere
        }
    }

    fn write(self, path: &Path) -> Class {
        let (places, folded) = (self.places, fold(path));
        // Dotfiles are often links, and `path` is the file behind the link.
        let leads_here = |known: PathBuf| is_within(&folded, &fold(real(known)));
        let inner = below(&folded, &fold(&places.project)).unwrap_or(&folded);
        if path == places.project_memory() || path == real(places.user_memory()) {
            Class::WriteMemory
        } else if self.protected().any(|tree| self.is_protected_by(&tree, &folded)) {
            Class::WriteProtected
        } else if self.is_in_qcr_home(&folded)
            || passes_through(inner, &[".qcr"])
            || self.is_extension(&folded)
            || leads_here(places.user_settings())
            || leads_here(places.project_settings())
            || leads_here(places.main_project().join(MCP_FILE))
            || leads_here(places.main_project().join(".qcr"))
        {
            Class::WriteSettings
        } else if passes_through(inner, &[".git"]) || leads_here(places.project.join(".git")) {
            Class::WriteGit
        } else if self.is_secret(&folded) {
            Class::WriteSecret
        } else if lies_in(path, &places.project) {
            Class::WriteProject
        } else {
            Class::WriteElsewhere
        }
    }

    fn is_extension(self, folded: &str) -> bool {
        let Places { project, source, home, .. } = self.places;
        let mut tops = [project].into_iter().chain(source).chain(home);
        tops.any(|top| EXTENSIONS.iter().any(|name| is_within(folded, &fold(top.join(name)))))
    }

    /// Whether removing `path` would take the project, a home or something protected with it.
    fn must_stay(self, path: &Path) -> bool {
        let Places { project, source, home, qcr_home, .. } = self.places;
        let folded = fold(path);
        let own = [project, qcr_home].into_iter().chain(source).chain(home).map(fold);
        let mut kept = own.chain(PERMANENT.iter().map(fold)).chain(self.protected());
        kept.any(|kept| is_within(&kept, &folded))
    }

    /// The protected trees, folded.
    fn protected(self) -> impl Iterator<Item = String> {
        let Places { project, home, .. } = self.places;
        let in_home = home.iter().flat_map(move |home| {
            PROTECTED_IN_HOME.iter().flat_map(move |name| {
                // Someone who works in their dotfiles means to edit them.
                let is_the_work =
                    |real: &PathBuf| real.starts_with(project) && !home.starts_with(project);
                let behind = Some(real(home.join(name))).filter(|real| !is_the_work(real));
                behind.into_iter().chain([home.join(name)])
            })
        });
        PROTECTED_TREES.iter().map(fold).chain(in_home.map(fold))
    }

    /// A project in /usr/src or ~/.config/nvim is the user's own to edit.
    fn is_protected_by(self, tree: &str, folded: &str) -> bool {
        is_within(folded, tree) && {
            let project = fold(&self.places.project);
            !(is_within(&project, tree) && is_within(folded, &project))
        }
    }

    fn is_secret(self, folded: &str) -> bool {
        has_secret_name(folded) || self.stores.hold(folded, self.places)
    }

    fn is_in_qcr_home(self, folded: &str) -> bool {
        let Places { qcr_home, project, .. } = self.places;
        is_within(folded, &fold(qcr_home)) && {
            let own_project = project != qcr_home && project.starts_with(qcr_home);
            !(own_project && is_within(folded, &fold(project)))
        }
    }
}

/// Like `Path::starts_with` for resolved paths, at a fraction of its cost.
fn lies_in(path: &Path, tree: &Path) -> bool {
    let [path, tree] = [path, tree].map(|path| path.as_os_str().as_encoded_bytes());
    path.strip_prefix(tree.strip_suffix(b"/").unwrap_or(tree))
        .is_some_and(|rest| rest.first().is_none_or(|next| *next == b'/'))
}

/// A loop of links leads to no other file.
fn real(path: PathBuf) -> PathBuf {
    follow_links(&path).unwrap_or(path)
}
