//! Whether the user trusts a project, as it is now.
//!
//! Trust is given to a list of [`Item`]s and ends when the list changes. Anything else that a
//! repository can configure joins by adding its items in [`Trust::of`].

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::extensions::{self, Extension};
use super::project::ProjectFile;
use super::record::{Record, digest, json_digest};
use crate::env::{Env, TRUST_VARIABLE};
use crate::gate::Mode;
use crate::paths::{Places, follow_links, project_root};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrustState {
    Untrusted,
    /// It was trusted, but what it configures has changed since.
    Changed,
    Trusted,
    /// By `--trust-project`.
    ForThisRun,
}

impl TrustState {
    pub fn holds(self) -> bool {
        matches!(self, Self::Trusted | Self::ForThisRun)
    }
}

/// Something of the project's that takes effect only with trust.
#[derive(Clone, Debug)]
pub struct Item {
    pub file: PathBuf,
    pub name: String,
    /// As JSON.
    pub value: String,
    /// It was not there, or was different, when the project was last trusted.
    pub is_new: bool,
    digest: String,
}

#[derive(Clone, Debug)]
pub struct Trust {
    pub state: TrustState,
    pub items: Vec<Item>,
    /// Something is being ignored for want of trust.
    pub needs_decision: bool,
}

impl Trust {
    pub(super) fn of(
        places: &Places,
        env: &Env,
        project: Option<&ProjectFile>,
        record: &Record,
        user_mode: Mode,
    ) -> Self {
        let is_new = |digest: &String| {
            record.trusted.as_ref().is_some_and(|trusted| !trusted.contains(digest))
        };
        let entries = || project.iter().flat_map(|project| &project.entries);
        let items = entries().filter(|entry| !entry.is_safe()).map(|entry| {
            let digest =
                json_digest(serde_json::json!(["setting", entry.key.parts(), entry.value]));
            Item {
                file: places.project_settings(),
                name: entry.key.to_string(),
                value: entry.value.to_string(),
                is_new: is_new(&digest),
                digest,
            }
        });
        let extensions = extensions::of(places);
        let has_extensions = !extensions.is_empty();
        let items =
            items.chain(extensions.into_iter().map(|Extension { file, name, shown, content }| {
                let digest = digest(format!("extension {file:?} {name} {content}"));
                Item { file, name, value: shown.to_string(), is_new: is_new(&digest), digest }
            }));
        let mut trust =
            Self { state: TrustState::Untrusted, items: items.collect(), needs_decision: false };
        let named =
            env.get(TRUST_VARIABLE).and_then(|directory| follow_links(Path::new(directory)).ok());
        trust.state = match &record.trusted {
            Some(trusted) if *trusted == trust.digests() => TrustState::Trusted,
            _ if named.is_some_and(|named| {
                [&places.project, places.main_project()].contains(&project_root(&named))
            }) =>
            {
                TrustState::ForThisRun
            }
            Some(_) => TrustState::Changed,
            None => TrustState::Untrusted,
        };
        trust.needs_decision = !trust.state.holds()
            && (has_extensions || entries().any(|entry| !entry.applies_untrusted(user_mode)));
        trust
    }

    /// Stands for exactly these items.
    pub fn digest(&self) -> String {
        digest(String::from_iter(self.digests()))
    }

    /// Trusts exactly these items from now on.
    pub fn grant(&self, record: &mut Record) {
        record.trusted = Some(self.digests());
    }

    fn digests(&self) -> BTreeSet<String> {
        self.items.iter().map(|item| item.digest.clone()).collect()
    }
}
