//! A marketplace: a list of plugins, each with where to get it.

use std::path::Path;

use qcr_core::text::{head, nearest, one_line};
use serde_json::{Map, Value};

use super::InstallError;
use super::source::Source;
use crate::files::{inside, read_json};
use crate::problem::Problem;

const FILES: [&str; 3] =
    [".qcr-plugin/marketplace.json", ".claude-plugin/marketplace.json", "marketplace.json"];

pub(super) struct Marketplace(Value);

/// One plugin in it.
pub(super) struct Offer {
    pub name: String,
    /// `None` if the plugin lies in the marketplace's own folder.
    pub repository: Option<Source>,
    /// From the top of that repository or folder.
    pub path: String,
    /// What it adds to the plugin's manifest.
    pub fields: Map<String, Value>,
}

impl Marketplace {
    pub fn read(root: &Path) -> Result<Option<Self>, Problem> {
        let Some(name) = FILES.iter().find(|name| root.join(name).exists()) else {
            return Ok(None);
        };
        let file = inside(root, name)?;
        match read_json(&file)? {
            Some(value) if value["plugins"].is_array() => Ok(Some(Self(value))),
            _ => Err(Problem::new(&file, "it has no list called \"plugins\"; add one")),
        }
    }

    /// The plugin called `name`, or the only one. `from` is where the marketplace itself is.
    pub fn offer(&self, name: Option<&str>, from: &Source) -> Result<Offer, InstallError> {
        let entries = self.0["plugins"].as_array().into_iter().flatten();
        let entries: Vec<_> =
            entries.filter_map(|entry| Some((entry["name"].as_str()?, entry))).collect();
        let names = || entries.iter().map(|(name, _)| *name);
        let all = || one_line(&names().collect::<Vec<_>>().join(", "), 700);
        let &(name, entry) = match (name, &entries[..]) {
            (None, [only]) => only,
            (None, _) => return Err(InstallError::Ambiguous(all())),
            (Some(name), _) => entries.iter().find(|(own, _)| *own == name).ok_or_else(|| {
                let hint = nearest(name, names()).map(|near| format!("did you mean {near:?}?"));
                let hint = hint.unwrap_or_else(|| format!("it has {}", all()));
                InstallError::NotListed { name: head(name, 100).into(), hint }
            })?,
        };

        let source = &entry["source"];
        let (repository, path) = match source.as_str() {
            Some(path) if path.starts_with('.') => (None, path.into()),
            Some(path) => {
                let base = self.0["metadata"]["pluginRoot"].as_str().unwrap_or(".");
                (None, format!("{base}/{path}"))
            }
            None => {
                let path = source["path"].as_str().unwrap_or(".");
                (Some(repository(name, source, from)?), path.to_owned())
            }
        };
        let mut fields = entry.as_object().cloned().unwrap_or_default();
        fields.remove("source");
        Ok(Offer { name: name.into(), repository, path: path.replace('\\', "/"), fields })
    }
}

fn repository(name: &str, source: &Value, from: &Source) -> Result<Source, InstallError> {
    let unusable = |problem| InstallError::Entry { name: name.into(), problem };
    let address = match source["source"].as_str() {
        Some("github") => &source["repo"],
        Some("url" | "git" | "git-subdir") => &source["url"],
        _ => return Err(unusable("is neither a path nor a git repository")),
    };
    let address = address.as_str().ok_or_else(|| unusable("has no address"))?;
    let url = match address.contains(':') {
        true => address.into(),
        false => format!("https://github.com/{}.git", address.trim_end_matches(".git")),
    };
    let repository = Source::git(&url, source["sha"].as_str().or(source["ref"].as_str()))?;
    if repository.is_local() && !from.is_local() {
        return Err(unusable("is on this machine, which a remote list may not name"));
    }
    Ok(repository)
}
