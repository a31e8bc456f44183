//! One server's tokens, in a file that only its owner can read.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use oauth2::TokenResponse;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::mcp::Error;

/// Tokens belong to a URL, not to a name, so that no other entry of that name is sent them.
#[derive(Clone)]
pub struct Tokens {
    directory: PathBuf,
    path: PathBuf,
    url: String,
    client_secret: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    url: String,
    pub credentials: StoredCredentials,
    /// One that the server gave qcr when it registered.
    pub client_secret: Option<String>,
}

impl Tokens {
    pub fn new(qcr_home: &Path, url: &Url) -> Self {
        let (directory, url) = (qcr_home.join("mcp-tokens"), url.to_string());
        let path = directory.join(format!("{:032x}.json", xxh3_128(url.as_bytes())));
        Self { directory, path, url, client_secret: None }
    }

    /// Saves this secret along with the tokens.
    pub fn with_secret(self, client_secret: Option<String>) -> Self {
        Self { client_secret, ..self }
    }

    pub fn read(&self) -> Result<Option<Saved>, Error> {
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| self.failed(error))?,
        };
        // The parser's own words could quote a token.
        let saved: Saved =
            serde_json::from_slice(&bytes).map_err(|_| self.failed("it is damaged"))?;
        Ok(Some(saved).filter(|saved| saved.url == self.url))
    }

    /// Tells whether there were any.
    pub fn remove(&self) -> Result<bool, Error> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(|error| self.failed(error)),
        }
    }

    /// What must not show in a message. Tokens that cannot be read were not sent.
    pub fn secrets(&self) -> Vec<String> {
        let Ok(Some(saved)) = self.read() else { return Vec::new() };
        let tokens = saved.credentials.token_response.iter().flat_map(|tokens| {
            let refresh = tokens.refresh_token().map(|token| token.secret());
            refresh.into_iter().chain([tokens.access_token().secret()])
        });
        tokens.cloned().chain(saved.client_secret).collect()
    }

    fn write(&self, credentials: StoredCredentials) -> io::Result<()> {
        let Self { url, client_secret, .. } = self.clone();
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
        // It is made with mode 0600.
        let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
        file.write_all(&serde_json::to_vec(&Saved { url, credentials, client_secret })?)?;
        file.as_file().sync_all()?;
        Ok(file.persist(&self.path).map(drop)?)
    }

    fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::Tokens(format!("{}: {cause}", self.path.display()))
    }

    async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, AuthError> {
        let own = self.clone();
        let done = tokio::task::spawn_blocking(move || work(own)).await;
        done.unwrap_or_else(|crash| Err(crash.into())).map_err(|error| self.failed(error).into())
    }
}

#[async_trait::async_trait]
impl CredentialStore for Tokens {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read()?.map(|saved| saved.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.off_thread(move |own| own.write(credentials)).await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        Ok(self.remove().map(drop)?)
    }

    /// A refresh token may be good only once, and other projects and daemons share it.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let lock = self.off_thread(|own| {
            let file = File::create(own.path.with_extension("lock"))?;
            file.lock().map(|()| file)
        });
        Ok(Some(CredentialRefreshGuard::new(lock.await?)))
    }
}

impl From<Error> for AuthError {
    fn from(error: Error) -> Self {
        Self::CredentialStoreError(error.to_string())
    }
}
