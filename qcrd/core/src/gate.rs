//! The one gate that every tool call passes. It judges effects, never a tool's name.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::paths::{Places, follow_links};
use crate::settings::Settings;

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
const SECRET_DIRECTORIES: &[&str] = &[".aws", ".gnupg", ".kube", ".ssh"];
const SECRET_FILES: &[&str] = &[
    ".envrc",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    "credentials.json",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
];
const SECRET_EXTENSIONS: &[&str] = &["env", "jks", "key", "p12", "pem", "pfx"];
const TEMPLATE_EXTENSIONS: &[&str] = &["dist", "example", "sample", "template"];

/// What a session may do without asking, from the strictest to the loosest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Reads the project; refuses changes and commands. `always` is another name for it.
    #[serde(alias = "always")]
    ReadOnly,
    /// Reads the project; asks before changes and commands.
    #[default]
    Suggest,
    /// Changes the project and runs commands in a sandbox; asks before anything that reaches further.
    Workspace,
    /// Asks only before changes to qcr's own settings. `never` is another name for it.
    #[serde(alias = "never")]
    Auto,
}

impl std::str::FromStr for Mode {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(name.to_ascii_lowercase().into())
    }
}

/// Something that a call would do. Paths come from [`Places::resolve`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Reads a file, or lists or searches a directory.
    Read(PathBuf),
    /// Creates or changes a file.
    Write(PathBuf),
    MakeDirectory(PathBuf),
    /// Deletes or moves away a file, a link, or a directory with all that it holds.
    Remove(PathBuf),
    /// Runs a shell command, or a program that the model or an untrusted project names.
    Command {
        line: String,
        cwd: PathBuf,
        sandboxed: bool,
    },
    /// Reaches a host, which is `private` if it is on this machine or a local network.
    Network {
        host: String,
        private: bool,
    },
    /// Changes a setting, which is `sensitive` if that could loosen approvals, redirect requests
    /// or run a program.
    Setting {
        key: String,
        sensitive: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Run,
    Ask(Class),
    Refuse(Class),
}

/// The kinds of effect that the modes tell apart, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    ReadProject,
    ReadElsewhere,
    ReadSecret,
    Network,
    WriteProject,
    Command,
    WriteElsewhere,
    WriteMemory,
    WriteGit,
    WriteSettings,
    WriteProtected,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReadProject => "reads in the project",
            Self::ReadElsewhere => "reads outside the project",
            Self::ReadSecret => "reads a file that may hold secrets",
            Self::Network => "reaches a host",
            Self::WriteProject => "changes a file in the project",
            Self::Command => "runs a command",
            Self::WriteElsewhere => "changes a file outside the project",
            Self::WriteMemory => "changes qcr's memory",
            Self::WriteGit => "changes git's own files",
            Self::WriteSettings => "changes qcr's settings",
            Self::WriteProtected => "changes a protected path",
        })
    }
}

impl Class {
    /// What the model is told when a call is refused for this reason.
    pub fn refusal(self) -> String {
        match self {
            Self::WriteProtected => format!("Refused: this call {self}, which no mode allows."),
            _ => format!("Refused: this call {self}, and this turn is read-only."),
        }
    }
}

/// Judges effects for one session.
#[derive(Clone, Copy)]
pub struct Gate<'a> {
    pub places: &'a Places,
    pub mode: Mode,
    /// Effects that a person allowed for the rest of the session.
    pub granted: &'a [Effect],
    pub settings: &'a Settings,
    /// The tool that is called. Its name can only make a verdict stricter.
    pub tool: &'a str,
}

impl Gate<'_> {
    /// The strictest verdict on any of `effects`.
    pub fn judge(&self, effects: &[Effect]) -> Verdict {
        effects.iter().map(|effect| self.judge_one(effect)).max().unwrap_or(Verdict::Run)
    }

    /// What allowing `effects` for the session would cover, in words; `None` if it cannot be done.
    pub fn session_scope(&self, effects: &[Effect]) -> Option<&'static str> {
        match self.judge(effects) {
            Verdict::Ask(Class::WriteProject) => Some("edits in this project"),
            Verdict::Ask(Class::Command) => Some("this command"),
            Verdict::Ask(Class::WriteSettings) | Verdict::Run | Verdict::Refuse(_) => None,
            Verdict::Ask(_) => Some("this path"),
        }
    }

    /// Whether a search of a directory, already allowed, may show what this file in it holds.
    pub fn may_search(&self, file: &Path) -> bool {
        self.judge(&[Effect::Read(file.into())]) < Verdict::Ask(Class::ReadSecret)
    }

    /// Whether the call leaves every file as it is.
    pub fn changes_no_file(&self, effects: &[Effect]) -> bool {
        effects.iter().all(|effect| matches!(effect, Effect::Read(_) | Effect::Network { .. }))
    }

    /// The rules that would allow calls like this one from now on; none if no rule can.
    pub fn suggest_rules(&self, _effects: &[Effect]) -> Vec<String> {
        Vec::new()
    }

    fn judge_one(&self, effect: &Effect) -> Verdict {
        use Class::{ReadElsewhere, ReadProject, ReadSecret, WriteProtected, WriteSettings};
        let class = self.classify(effect);
        match (class, self.mode) {
            (ReadProject, _) => Verdict::Run,
            (WriteProtected, _) => Verdict::Refuse(class),
            (_, Mode::ReadOnly)
                if !matches!(class, ReadElsewhere | ReadSecret | Class::Network) =>
            {
                Verdict::Refuse(class)
            }
            (WriteSettings, _) => Verdict::Ask(class),
            (_, Mode::Auto) | (Class::WriteProject, Mode::Workspace) => Verdict::Run,
            (_, Mode::Workspace) if matches!(effect, Effect::Command { sandboxed: true, .. }) => {
                Verdict::Run
            }
            _ if self.is_granted(effect, class) => Verdict::Run,
            _ => Verdict::Ask(class),
        }
    }

    fn is_granted(&self, effect: &Effect, class: Class) -> bool {
        self.granted.iter().any(|granted| {
            granted == effect || class == Class::WriteProject && self.classify(granted) == class
        })
    }

    fn classify(&self, effect: &Effect) -> Class {
        match effect {
            Effect::Command { .. } => Class::Command,
            Effect::Read(path) => self.classify_read(path),
            Effect::Write(path) | Effect::MakeDirectory(path) | Effect::Remove(path) => {
                self.classify_write(path)
            }
            Effect::Network { .. } => Class::Network,
            Effect::Setting { sensitive: true, .. } => Class::WriteSettings,
            Effect::Setting { sensitive: false, .. } => Class::WriteElsewhere,
        }
    }

    fn classify_read(&self, path: &Path) -> Class {
        let places = self.places;
        if path.starts_with(&places.outputs) || path == places.user_memory() {
            Class::ReadProject
        } else if is_secret(path) || self.is_in_qcr_home(path) {
            Class::ReadSecret
        } else if path.starts_with(&places.project) {
            Class::ReadProject
        } else {
            Class::ReadElsewhere
        }
    }

    fn classify_write(&self, path: &Path) -> Class {
        let places = self.places;
        // Dotfiles are often links, and `path` is the file behind the link.
        let leads_here = |known: PathBuf| follow_links(&known).is_ok_and(|k| path.starts_with(k));
        let inner = path.strip_prefix(&places.project).unwrap_or(path);
        if path == places.project_memory() || leads_here(places.user_memory()) {
            Class::WriteMemory
        } else if self.is_protected(path) {
            Class::WriteProtected
        } else if self.is_in_qcr_home(path)
            || passes_through(inner, &[".qcr"])
            || leads_here(places.user_settings())
            || leads_here(places.project_settings())
        {
            Class::WriteSettings
        } else if passes_through(inner, &[".git"]) {
            Class::WriteGit
        } else if path.starts_with(&places.project) {
            Class::WriteProject
        } else {
            Class::WriteElsewhere
        }
    }

    fn is_in_qcr_home(&self, path: &Path) -> bool {
        let Places { qcr_home, project, .. } = self.places;
        let own_project = project != qcr_home && project.starts_with(qcr_home);
        path.starts_with(qcr_home) && !(own_project && path.starts_with(project))
    }

    fn is_protected(&self, path: &Path) -> bool {
        let Places { project, home, .. } = self.places;
        let in_home = home.iter().flat_map(|home| PROTECTED_IN_HOME.iter().map(|p| home.join(p)));
        let trees = PROTECTED_TREES.iter().map(PathBuf::from).chain(in_home);
        // A project in /usr/src or ~/.config/nvim is the user's own to edit.
        let holds_project = |tree: &Path| project.starts_with(tree) && path.starts_with(project);
        trees.into_iter().any(|tree| path.starts_with(&tree) && !holds_project(&tree))
    }
}

/// Ignores case, as some file systems do.
fn is_any(name: &str, names: &[&str]) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

fn passes_through(path: &Path, names: &[&str]) -> bool {
    path.iter().filter_map(|part| part.to_str()).any(|part| is_any(part, names))
}

fn is_secret(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let dotenv = name.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(".env."));
    dotenv && !is_any(extension, TEMPLATE_EXTENSIONS)
        || is_any(name, SECRET_FILES)
        || is_any(extension, SECRET_EXTENSIONS)
        || passes_through(path, SECRET_DIRECTORIES)
}
