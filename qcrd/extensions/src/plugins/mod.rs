//! Plugins: folders of commands, agents, skills, hooks, MCP servers and programs.
//!
//! They are looked for once a turn, so a change counts from the next. With no plugin a look costs
//! two system calls, and it never reads a plugin's Markdown.

mod copy;
mod error;
mod install;
mod manifest;
mod marketplace;
mod source;

use std::path::PathBuf;
use std::sync::Arc;

use qcr_core::env::Env;
use qcr_core::paths::Places;
use qcr_core::settings::Settings;
use serde_json::Value;

pub use self::error::InstallError;
pub use self::install::Installer;
use self::install::Receipt;
use crate::files::children;
use crate::problem::{Problem, noting};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Project,
    User,
}

impl Scope {
    /// In order of precedence. In the home directory the two folders are one, and it is the user's.
    pub(crate) fn all(places: &Places) -> Vec<Self> {
        match Self::Project.folder(places) == Self::User.folder(places) {
            true => vec![Self::User],
            false => vec![Self::Project, Self::User],
        }
    }

    pub fn folder(self, places: &Places) -> PathBuf {
        match self {
            Self::Project => places.main_project().join(".qcr/plugins"),
            Self::User => places.qcr_home.join("plugins"),
        }
    }
}

/// Its paths are real, and all but `data` lie in `root`.
#[derive(Clone, Debug)]
pub struct Plugin {
    pub name: String,
    pub version: Option<String>,
    pub description: String,
    pub scope: Scope,
    /// `CLAUDE_PLUGIN_ROOT`.
    pub root: PathBuf,
    /// `CLAUDE_PLUGIN_DATA`, which outlasts updates. Whoever starts a program of the plugin's makes it.
    pub data: PathBuf,
    pub bin: Option<PathBuf>,
    /// Each is an object with the key `hooks`, which is added where the file leaves it out.
    pub hooks: Vec<Config>,
    /// Each is an object with the key `mcpServers`, likewise.
    pub mcp: Vec<Config>,
    pub(crate) commands: Vec<PathBuf>,
    pub(crate) agents: Vec<PathBuf>,
    pub(crate) skills: Vec<PathBuf>,
}

impl Plugin {
    /// Where it was installed from; `None` if it was put in place by hand.
    pub(crate) fn source(&self) -> Result<Option<String>, Problem> {
        Ok(Receipt::read(&self.root)?.map(|receipt| receipt.source.to_string()))
    }
}

/// JSON with no variable expanded, and the file that it came from.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub file: PathBuf,
    pub value: Value,
}

impl Config {
    fn text(&self, key: &str) -> Option<String> {
        let text = self.value[key].as_str()?.trim();
        (!text.is_empty()).then(|| text.into())
    }
}

#[derive(Debug, Default)]
pub struct Discovered {
    /// The project's, then the user's. No two have one name.
    pub plugins: Vec<Arc<Plugin>>,
    pub problems: Vec<Problem>,
}

/// The plugins of a session: the project's once it is trusted, and the user's.
pub fn discover(places: &Places, settings: &Settings) -> Arc<Discovered> {
    settings.plugins.get(|| {
        let mut found = Discovered::default();
        for scope in Scope::all(places) {
            if scope == Scope::User || settings.project_trusted {
                found.add(places, scope);
            }
        }
        found
    })
}

/// Whether or not they may be used.
pub(crate) fn discover_in(places: &Places, scope: Scope) -> Discovered {
    let mut found = Discovered::default();
    found.add(places, scope);
    found
}

/// Says so if the project has plugins that [`discover`] leaves out.
pub(crate) fn awaiting_trust(places: &Places, settings: &Settings) -> Option<Problem> {
    let folder = Scope::Project.folder(places);
    let waits = !settings.project_trusted
        && Scope::all(places).contains(&Scope::Project)
        && children(&folder).is_ok_and(|all| !all.is_empty());
    waits.then(|| Problem::new(&folder, "the project is not trusted as it is now; see `qcr trust`"))
}

impl Discovered {
    fn add(&mut self, places: &Places, scope: Scope) {
        let Self { plugins, problems } = self;
        let folders = noting(problems, children(&scope.folder(places))).unwrap_or_default();
        for folder in folders.iter().filter(|folder| !folder.is_file()) {
            let loaded = manifest::load(folder, scope, &places.qcr_home, problems);
            let Some(plugin) = noting(problems, loaded) else { continue };
            match plugins.iter().find(|earlier| earlier.name == plugin.name) {
                None => plugins.push(Arc::new(plugin)),
                Some(earlier) if earlier.scope == scope => {
                    let other = earlier.root.display();
                    let cause = format!("{other} has the same name; rename or remove one of them");
                    problems.push(Problem::new(folder, cause));
                }
                Some(_) => {}
            }
        }
    }

    /// Puts each `bin` at the end of `PATH`, where it cannot stand in for a command that a rule allows.
    pub fn extend_path(&self, env: &mut Env) {
        let bins = self.plugins.iter().filter_map(|plugin| plugin.bin.as_ref()?.to_str());
        let mut bins = bins.filter(|bin| !bin.contains(':')).peekable();
        if bins.peek().is_some() {
            let usual = env.get("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin");
            let path = [usual].into_iter().chain(bins).collect::<Vec<_>>().join(":");
            env.set("PATH", &path);
        }
    }
}
