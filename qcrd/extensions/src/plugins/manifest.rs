//! Loading one plugin from its folder.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Config, Plugin, Scope};
use crate::files::{file_name, inside, read_json};
use crate::problem::{Problem, noting};

/// The first of these that exists is the manifest. A plugin need not have one.
pub(super) const MANIFESTS: [&str; 3] =
    [".qcr-plugin/plugin.json", ".claude-plugin/plugin.json", "plugin.json"];
const HOOKS: &[&str] = &["hooks/hooks.json", "hooks.json"];
const SERVERS: &[&str] = &[".mcp.json", "mcp.json"];

/// An error disables the plugin; what is added to `problems` disables only a part.
pub(super) fn load(
    folder: &Path,
    scope: Scope,
    qcr_home: &Path,
    problems: &mut Vec<Problem>,
) -> Result<Plugin, Problem> {
    let root = folder.canonicalize().map_err(Problem::unreadable(folder))?;
    let manifest = read(&root)?;
    let name = manifest.text("name").unwrap_or_else(|| file_name(folder));
    check_name(&name).map_err(|cause| Problem::new(&manifest.file, cause))?;
    let mut parts = Parts { root: &root, manifest: &manifest, problems };
    Ok(Plugin {
        version: manifest.text("version"),
        description: manifest.text("description").unwrap_or_default(),
        scope,
        data: qcr_home.join("plugin-data").join(&name),
        bin: parts.usual("bin"),
        hooks: parts.configs("hooks", HOOKS),
        mcp: parts.configs("mcpServers", SERVERS),
        commands: parts.named_or_usual("commands"),
        agents: parts.named_or_usual("agents"),
        skills: parts.skills(),
        name,
        root,
    })
}

pub(super) fn read(root: &Path) -> Result<Config, Problem> {
    let Some(name) = MANIFESTS.iter().find(|name| root.join(name).exists()) else {
        return Ok(Config { file: root.into(), value: json!({}) });
    };
    let file = inside(root, name)?;
    Ok(Config { value: read_json(&file)?.unwrap_or_else(|| json!({})), file })
}

pub(super) fn exists(root: &Path) -> bool {
    MANIFESTS.iter().any(|name| root.join(name).exists())
}

/// Whether a folder without a manifest looks like a plugin. Too many others have a `bin`.
pub(super) fn has_parts(root: &Path) -> bool {
    let mut parts = ["commands", "agents", "skills", "SKILL.md"].iter().chain(HOOKS).chain(SERVERS);
    parts.any(|name| root.join(name).exists())
}

/// The name becomes a folder's, and part of each command's.
pub(super) fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.len() <= 100
        && name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    is_plain.then_some(()).ok_or_else(|| {
        let name = qcr_core::text::head(name, 100);
        format!("{name:?} cannot name a plugin; use up to 100 letters, digits and - _ .")
    })
}

struct Parts<'a> {
    root: &'a Path,
    manifest: &'a Config,
    problems: &'a mut Vec<Problem>,
}

impl<'a> Parts<'a> {
    /// A part in its usual place, which may be absent.
    fn usual(&mut self, name: &str) -> Option<PathBuf> {
        self.root.join(name).exists().then(|| noting(self.problems, inside(self.root, name)))?
    }

    /// The manifest's value for `key`, which may be one or a list.
    fn values(&self, key: &str) -> &'a [Value] {
        match &self.manifest.value[key] {
            Value::Null => &[],
            Value::Array(values) => values,
            value => std::slice::from_ref(value),
        }
    }

    fn path(&mut self, key: &str, value: &Value) -> Option<PathBuf> {
        let path = match value.as_str() {
            Some(path) => inside(self.root, path.replace('\\', "/")),
            None => Err(Problem::new(
                &self.manifest.file,
                format!("{key:?} must hold paths such as \"./{key}\"; fix it"),
            )),
        };
        noting(self.problems, path)
    }

    fn named(&mut self, key: &str) -> Vec<PathBuf> {
        self.values(key).iter().filter_map(|value| self.path(key, value)).collect()
    }

    fn named_or_usual(&mut self, key: &str) -> Vec<PathBuf> {
        if self.values(key).is_empty() { Vec::from_iter(self.usual(key)) } else { self.named(key) }
    }

    fn skills(&mut self) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(self.usual("skills").or_else(|| self.usual("SKILL.md")));
        for path in self.named("skills") {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        paths
    }

    /// The usual files, then what the manifest names or holds itself. A file counts once.
    fn configs(&mut self, key: &str, usual: &[&str]) -> Vec<Config> {
        let mut files = Vec::from_iter(usual.iter().find_map(|name| self.usual(name)));
        let (inline, named): (Vec<_>, Vec<_>) =
            self.values(key).iter().partition(|value| value.is_object());
        for value in named {
            let file = self.path(key, value);
            files.extend(file.filter(|file| !files.contains(file)));
        }
        let read = files.into_iter().filter_map(|file| {
            Some(Config { value: noting(self.problems, read_json(&file))??, file })
        });
        let inline = inline
            .into_iter()
            .map(|value| Config { file: self.manifest.file.clone(), value: value.clone() });
        let wrap = |Config { file, value }| {
            let value = if value.get(key).is_some() { value } else { json!({ key: value }) };
            Config { file, value }
        };
        read.chain(inline).map(wrap).collect()
    }
}
