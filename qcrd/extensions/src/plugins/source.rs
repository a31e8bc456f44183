//! Where a plugin or a marketplace comes from, and fetching it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qcr_core::env::Env;
use qcr_core::paths::Places;
use qcr_core::text::{head, one_line};
use qcr_exec::{Ending, Script};
use serde::{Deserialize, Serialize};

use super::InstallError;

/// The URL and the revision are variables, so no shell reads them. A fetch, unlike a clone, takes
/// a commit as well as a branch or a tag.
const FETCH: &str = r#"git init -q . &&
    git fetch -q --depth 1 -- "$QCR_URL" "$QCR_REVISION" &&
    git -c core.hooksPath=/dev/null checkout -q FETCH_HEAD"#;
const FETCH_LIMIT: Duration = Duration::from_secs(600);
const MAX_OUTPUT_BYTES: usize = 4_096;
/// They would aim git at the repository that the caller is in.
const REPOSITORY_VARIABLES: &[&str] =
    &["GIT_COMMON_DIR", "GIT_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_WORK_TREE"];
const SCHEMES: &[&str] = &["file", "git", "http", "https", "ssh"];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Source {
    Folder(PathBuf),
    Git { url: String, revision: Option<String> },
}

impl Source {
    /// As a person gives it.
    pub fn parse(text: &str, places: &Places) -> Result<Self, InstallError> {
        let folder = places.resolve(text).ok().filter(|folder| !text.is_empty() && folder.is_dir());
        match folder {
            Some(bare) if bare.join("HEAD").is_file() && bare.join("objects").is_dir() => {
                Self::git(&format!("file://{}", bare.display()), None)
            }
            Some(folder) => Ok(Self::Folder(folder)),
            None => match text.split_once('#') {
                Some((url, revision)) => Self::git(url, Some(revision)),
                None => Self::git(text, None),
            },
        }
    }

    pub fn git(url: &str, revision: Option<&str>) -> Result<Self, InstallError> {
        let is_url = match url.split_once("://") {
            Some((scheme, rest)) => {
                let user = rest.split('/').next().and_then(|host| host.rsplit_once('@'));
                if user.is_some_and(|(user, _)| user.contains(':')) {
                    return Err(InstallError::Password);
                }
                SCHEMES.contains(&scheme)
            }
            // `git@host:path`, but not `helper::address`, which names a program.
            None => url.split_once(':').is_some_and(|(host, path)| {
                host.starts_with(char::is_alphanumeric)
                    && !host.contains('/')
                    && !path.starts_with(':')
            }),
        };
        if !is_url || url.contains(char::is_control) {
            return Err(InstallError::UnknownSource(head(url, 200).into()));
        }
        let revision = revision.filter(|revision| !revision.is_empty()).map(String::from);
        Ok(Self::Git { url: url.into(), revision })
    }

    pub fn is_local(&self) -> bool {
        match self {
            Self::Folder(_) => true,
            Self::Git { url, .. } => url.starts_with("file://"),
        }
    }

    /// What a plugin without a manifest is called.
    pub fn last_name(&self) -> String {
        match self {
            Self::Folder(folder) => crate::files::file_name(folder),
            Self::Git { url, .. } => {
                let path = url.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
                path.rsplit(['/', ':']).next().unwrap_or_default().into()
            }
        }
    }

    /// The real path of a folder that holds it, which may be the new folder `scratch`.
    pub async fn fetch(&self, scratch: PathBuf, env: &Env) -> Result<PathBuf, InstallError> {
        let folder = match self {
            Self::Folder(folder) => folder,
            Self::Git { url, revision } => {
                std::fs::create_dir(&scratch).map_err(InstallError::at(&scratch))?;
                let fetched =
                    run_git(url, revision.as_deref().unwrap_or("HEAD"), &scratch, env).await;
                fetched.map_err(|cause| InstallError::Git { url: self.to_string(), cause })?;
                &scratch
            }
        };
        folder.canonicalize().map_err(InstallError::at(folder))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Git { url, revision: None } => f.write_str(url),
            Self::Git { url, revision: Some(revision) } => write!(f, "{url}#{revision}"),
        }
    }
}

/// The user's own git knows their keys, proxies and rewrites. The error is what it said.
async fn run_git(url: &str, revision: &str, cwd: &Path, env: &Env) -> Result<(), String> {
    let env = env.iter().filter(|(name, _)| !REPOSITORY_VARIABLES.contains(name));
    let env = env.chain([("QCR_URL", url), ("QCR_REVISION", revision)]).collect();
    let script = Script { line: FETCH, cwd, env, confinement: None };
    let mut git = script.start().map_err(|error| error.to_string())?;
    let mut output = Vec::new();
    let mut keep = |bytes: &[u8]| output.extend(bytes.iter().take(MAX_OUTPUT_BYTES - output.len()));
    let ending = tokio::time::timeout(FETCH_LIMIT, git.until_exit(&mut keep)).await;
    match ending.map_err(|_| format!("it took over {FETCH_LIMIT:?}"))? {
        Ok(Ending::Exited(0)) => Ok(()),
        Ok(_) => Err(one_line(&String::from_utf8_lossy(&output), 400)),
        Err(error) => Err(error.to_string()),
    }
}
