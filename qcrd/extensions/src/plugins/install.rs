//! Installing, updating and removing plugins.
//!
//! A plugin is put together in a hidden folder beside the others, loaded from there as a test, and
//! then given its place by one rename. So a session sees all of it or none.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcr_core::env::Env;
use qcr_core::paths::{Places, follow_links};
use qcr_core::text::head;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tempfile::TempDir;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::copy::copy;
use super::manifest::{self, MANIFESTS};
use super::marketplace::Marketplace;
use super::source::Source;
use super::{InstallError, Scope};
use crate::files::{children, file_name, inside, read_json};
use crate::problem::Problem;

const RECEIPT: &str = ".qcr-install.json";
const STAGING_PREFIX: &str = ".staging-";

/// Where a plugin came from. It lies in the plugin's folder, so that the two change together.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Receipt {
    pub source: Source,
    /// Its name in the marketplace at `source`.
    entry: Option<String>,
}

impl Receipt {
    pub fn read(root: &Path) -> Result<Option<Self>, Problem> {
        let file = root.join(RECEIPT);
        let parse = |value| serde_json::from_value(value).map_err(Problem::unreadable(&file));
        read_json(&file)?.map(parse).transpose()
    }
}

/// Makes one change at a time.
#[derive(Default)]
pub struct Installer(Arc<Mutex<()>>);

impl Installer {
    /// Gives the new plugin's folder. `entry` picks a plugin from a marketplace.
    pub async fn install(
        &self,
        places: &Places,
        env: &Env,
        scope: Scope,
        source: &str,
        entry: Option<&str>,
    ) -> Result<PathBuf, InstallError> {
        let receipt =
            Receipt { source: Source::parse(source, places)?, entry: entry.map(String::from) };
        let site = self.site(places, scope).await?;
        let found = site.fetch(receipt, env).await?;
        site.finish(move |site| {
            let (name, staged) = site.stage(found)?;
            if site.find(&name)?.is_some() {
                return Err(InstallError::Installed(name));
            }
            let target = site.folder.join(name);
            fs::rename(staged, &target).map_err(InstallError::at(&target))?;
            Ok(target)
        })
        .await
    }

    /// Gives the plugin's folder.
    pub async fn update(
        &self,
        places: &Places,
        env: &Env,
        scope: Scope,
        name: &str,
    ) -> Result<PathBuf, InstallError> {
        let (site, name) = (self.site(places, scope).await?, name.to_owned());
        let target = site.installed(&name)?;
        let receipt =
            Receipt::read(&target)?.ok_or_else(|| InstallError::NoSource(name.clone()))?;
        let found = site.fetch(receipt, env).await?;
        site.finish(move |site| match site.stage(found)? {
            (new_name, _) if new_name != name => Err(InstallError::Renamed(new_name)),
            (_, staged) => {
                renameat_with(CWD, &staged, CWD, &target, RenameFlags::EXCHANGE)
                    .map_err(InstallError::at(&target))?;
                Ok(target)
            }
        })
        .await
    }

    /// Gives the folder that is gone. Of a plugin that is a link, only the link goes.
    pub async fn remove(
        &self,
        places: &Places,
        scope: Scope,
        name: &str,
    ) -> Result<PathBuf, InstallError> {
        let site = self.site(places, scope).await?;
        let target = site.installed(name)?;
        site.finish(move |site| {
            fs::rename(&target, site.staging.path().join("removed"))
                .map_err(InstallError::at(&target))?;
            Ok(target)
        })
        .await
    }

    async fn site(&self, places: &Places, scope: Scope) -> Result<Site, InstallError> {
        let turn = self.0.clone().lock_owned().await;
        let folder = scope.folder(places);
        let real = follow_links(&folder).map_err(InstallError::at(&folder))?;
        if scope == Scope::Project && !real.starts_with(places.main_project()) {
            let cause = "it leads out of the project; replace the link with a folder";
            return Err(Problem::new(&folder, cause).into());
        }
        let staging = fs::create_dir_all(&real)
            .and_then(|()| clear_leftovers(&real))
            .and_then(|()| tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(&real));
        let staging = staging.map_err(InstallError::at(&folder))?;
        Ok(Site { folder: real, staging, _turn: turn })
    }
}

/// Removes what a daemon that was killed had half made.
fn clear_leftovers(folder: &Path) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if file_name(&path).starts_with(STAGING_PREFIX) {
            fs::remove_dir_all(path)?;
        }
    }
    Ok(())
}

/// A folder of plugins while one change is made to it.
struct Site {
    folder: PathBuf,
    staging: TempDir,
    _turn: OwnedMutexGuard<()>,
}

/// A plugin's files, not yet copied or checked.
struct Found {
    root: PathBuf,
    receipt: Receipt,
    /// What its marketplace says of it.
    fields: Option<Map<String, Value>>,
}

impl Site {
    async fn fetch(&self, mut receipt: Receipt, env: &Env) -> Result<Found, InstallError> {
        let root = receipt.source.fetch(self.staging.path().join("source"), env).await?;
        // A plugin's repository often holds a marketplace too.
        if receipt.entry.is_none() && manifest::exists(&root) {
            return Ok(Found { root, receipt, fields: None });
        }
        let Some(marketplace) = Marketplace::read(&root)? else {
            return match receipt.entry {
                Some(_) => Err(InstallError::NoMarketplace(receipt.source.to_string())),
                None => Ok(Found { root, receipt, fields: None }),
            };
        };
        let offer = marketplace.offer(receipt.entry.as_deref(), &receipt.source)?;
        let top = match offer.repository {
            Some(repository) => repository.fetch(self.staging.path().join("offer"), env).await?,
            None => root,
        };
        receipt.entry = Some(offer.name);
        Ok(Found { root: inside(&top, offer.path)?, receipt, fields: Some(offer.fields) })
    }

    /// Does the file work off the async threads, and to its end even if the caller leaves.
    async fn finish(
        self,
        work: impl FnOnce(&Self) -> Result<PathBuf, InstallError> + Send + 'static,
    ) -> Result<PathBuf, InstallError> {
        let folder = self.folder.clone();
        tokio::task::spawn_blocking(move || work(&self)).await.map_err(InstallError::at(&folder))?
    }

    /// Gives the plugin's name, and a copy of it that loads.
    fn stage(
        &self,
        Found { root, receipt, fields }: Found,
    ) -> Result<(String, PathBuf), InstallError> {
        let no_plugin = || InstallError::NoPlugin(receipt.source.to_string());
        if !root.is_dir() {
            return Err(no_plugin());
        }
        let own = manifest::read(&root)?;
        let has_manifest = manifest::exists(&root) || fields.is_some();
        let name = receipt.entry.clone().or_else(|| own.text("name"));
        let name = name.unwrap_or_else(|| receipt.source.last_name());
        manifest::check_name(&name).map_err(|cause| Problem::new(&own.file, cause))?;
        if !has_manifest && !manifest::has_parts(&root) {
            return Err(no_plugin());
        }

        let staged = self.staging.path().join("plugin").join(&name);
        copy(&root, &staged, self.staging.path())?;
        if let Some(mut fields) = fields {
            let is_strict = fields.get("strict") != Some(&Value::Bool(false));
            fields.extend(own.value.as_object().filter(|_| is_strict).cloned().unwrap_or_default());
            fields.insert("name".into(), name.clone().into());
            write_json(&staged.join(MANIFESTS[0]), &fields)?;
        }
        write_json(&staged.join(RECEIPT), &receipt)?;

        let mut problems = Vec::new();
        let loaded = manifest::load(&staged, Scope::User, &self.folder, &mut problems);
        match loaded.err().or(problems.into_iter().next()) {
            None => Ok((name, staged)),
            // The copy is about to go, so the file is named as its author knows it.
            Some(Problem { file, cause }) => {
                let file = file.strip_prefix(self.staging.path().join("plugin")).unwrap_or(&file);
                Err(Problem::new(file, cause).into())
            }
        }
    }

    /// By its manifest's name or its folder's, so that a broken plugin can be found too.
    fn find(&self, name: &str) -> Result<Option<PathBuf>, Problem> {
        let is_named = |folder: &&PathBuf| {
            let own = folder.canonicalize().ok().and_then(|root| manifest::read(&root).ok());
            own.and_then(|own| own.text("name")).is_some_and(|own| own == name)
        };
        let all = children(&self.folder)?;
        Ok(all
            .iter()
            .find(is_named)
            .or(all.iter().find(|folder| file_name(folder) == name))
            .cloned())
    }

    fn installed(&self, name: &str) -> Result<PathBuf, InstallError> {
        let (shown, folder) = (head(name, 100).into(), self.folder.clone());
        self.find(name)?.ok_or(InstallError::NotInstalled { name: shown, folder })
    }
}

fn write_json(file: &Path, value: &impl Serialize) -> Result<(), InstallError> {
    let text = serde_json::to_string_pretty(value).map_err(InstallError::at(file))?;
    let written =
        fs::create_dir_all(file.parent().unwrap_or(file)).and_then(|()| fs::write(file, text));
    written.map_err(InstallError::at(file))
}
