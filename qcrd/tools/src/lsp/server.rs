//! One running language server: the handshake, and requests that end within a limit.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use lsp_types::Url;
use lsp_types::error_codes::{CONTENT_MODIFIED, SERVER_CANCELLED};
use qcr_core::tool::{Context, ToolError, blocking};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::connection::Connection;
use super::documents::{Audience, Documents};
use super::error::Error;
use super::launch::{self, Identity};
use super::listing::Listing;
use super::status::Status;
use super::typescript;

const RETRY_PAUSE: Duration = Duration::from_millis(100);
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(2);

pub struct Server {
    pub identity: Identity,
    pub connection: Arc<Connection>,
    pub documents: Arc<Mutex<Documents>>,
    pub started: Instant,
    /// It is still on a check that an edit gave up waiting for, so other edits do not wait.
    pub behind: AtomicBool,
    /// One request at a time: Pyright drops a search when it is sent another.
    turn: Mutex<()>,
    /// Its capabilities. Shared, so that a cancelled call leaves the handshake to the next.
    handshake: Shared<BoxFuture<'static, Result<Arc<Value>, Error>>>,
}

impl Server {
    pub fn start(identity: Identity, cx: &Context) -> Result<Self, ToolError> {
        let Identity { spec, project, .. } = &identity;
        let root = Url::from_file_path(project).ok();
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        let folders = json!([{"uri": root, "name": name}]);
        let greeting = json!({
            // In a sandbox the daemon's pid means nothing, and a server would exit on not finding it.
            "processId": null,
            "clientInfo": {"name": "qcr", "version": env!("CARGO_PKG_VERSION")},
            "rootUri": root,
            "workspaceFolders": folders,
            "initializationOptions": spec.initialization_options.as_ref().unwrap_or(&json!({})),
            "capabilities": client_capabilities(),
        });
        let status = Status::new(spec, folders);
        let connection = Arc::new(Connection::new(launch::command(spec, cx).spawn()?, status));
        let handshake = greet(connection.clone(), greeting, spec.settings.clone());
        Ok(Self {
            identity,
            connection,
            documents: Arc::default(),
            started: Instant::now(),
            behind: AtomicBool::new(false),
            turn: Mutex::new(()),
            handshake: handshake.boxed().shared(),
        })
    }

    pub fn is_running(&self) -> bool {
        self.connection.status().ended.is_none()
    }

    /// Null until [`Server::sync`] has succeeded.
    pub fn capabilities(&self) -> &Value {
        self.handshake.peek().and_then(|greeted| greeted.as_deref().ok()).unwrap_or(&Value::Null)
    }

    pub fn offers(&self, capability: &str) -> bool {
        is_on(&self.capabilities()[capability])
    }

    /// Brings the server up to date with the disk, and opens `wanted` in it.
    pub async fn sync(self: &Arc<Self>, wanted: &[PathBuf], limit: Duration) -> Result<(), Error> {
        let mut documents = self.documents.clone().lock_owned().await;
        let listing = match documents.too_large {
            true => None,
            false => Listing::take(&self.identity.project).await?,
        };
        match timeout(limit, self.handshake.clone()).await {
            Ok(greeted) => greeted?,
            Err(_) => return Err(self.give_up(limit).await),
        };
        let (this, wanted) = (self.clone(), wanted.to_vec());
        let tell = move || {
            // A bare number is the short form, in which saves are wanted.
            let kind = &this.capabilities()["textDocumentSync"];
            let wants_saves = kind.is_number() || is_on(&kind["save"]);
            let to =
                Audience { connection: &this.connection, identity: &this.identity, wants_saves };
            documents.sync(&to, listing, &wanted);
            Ok(())
        };
        Ok(blocking(tell).await?)
    }

    /// Waits until the server has indexed the project, or has been at it for `limit`. Counting from
    /// the start of its work means that work which never ends holds up only one call.
    pub async fn indexed(&self, limit: Duration) -> Result<bool, Error> {
        let deadline = self.connection.status().busy_since + limit;
        self.connection.until(deadline, Status::indexed_at).await
    }

    pub async fn request<T: DeserializeOwned>(
        &self,
        method: &str,
        params: &Value,
        limit: Duration,
    ) -> Result<T, Error> {
        // Longer than the holder may take, so a hung server is reported as that.
        let _turn = timeout(2 * limit, self.turn.lock()).await.map_err(|_| Error::Busy(limit))?;
        let deadline = Instant::now() + limit;
        loop {
            match timeout_at(deadline, self.connection.request(method, params.clone())).await {
                Ok(Err(Error::Refused { code: CONTENT_MODIFIED | SERVER_CANCELLED, .. })) => {
                    if Instant::now() + 2 * RETRY_PAUSE > deadline {
                        return Err(Error::Busy(limit));
                    }
                    sleep(RETRY_PAUSE).await;
                }
                Ok(answer) => return Ok(serde_json::from_value(answer?)?),
                // Starting again would only throw the indexing away.
                Err(_) if self.connection.status().shows_progress_within(limit) => {
                    return Err(Error::Busy(limit));
                }
                Err(_) => return Err(self.give_up(limit).await),
            }
        }
    }

    /// Lets the server save its caches and exit, and kills it if it does not.
    pub async fn stop(&self) {
        let politely = async {
            self.connection.request("shutdown", Value::Null).await?;
            self.connection.notify("exit", Value::Null);
            Ok::<_, Error>(self.connection.ended().await)
        };
        if !matches!(timeout(SHUTDOWN_LIMIT, politely).await, Ok(Ok(_))) {
            self.connection.end("was stopped");
        }
    }

    async fn give_up(&self, limit: Duration) -> Error {
        self.connection.end(&format!("gave no answer in {limit:?}, so it was stopped"));
        self.connection.ended().await
    }
}

async fn greet(
    connection: Arc<Connection>,
    greeting: Value,
    settings: Option<Value>,
) -> Result<Arc<Value>, Error> {
    let answer = connection.request("initialize", greeting).await;
    let answer = answer.inspect_err(|error| connection.end(&error.to_string()))?;
    let capabilities = answer["capabilities"].clone();
    connection.update(|status| {
        status.stir();
        status.pulls |= is_on(&capabilities["diagnosticProvider"]) || typescript::is(&capabilities);
    });
    connection.notify("initialized", json!({}));
    if let Some(settings) = settings {
        connection.notify("workspace/didChangeConfiguration", json!({ "settings": settings }));
    }
    Ok(Arc::new(capabilities))
}

fn is_on(capability: &Value) -> bool {
    capability.as_bool().unwrap_or(!capability.is_null())
}

fn client_capabilities() -> Value {
    let kinds = json!({"valueSet": (1..=26).collect::<Vec<_>>()});
    json!({
        "general": {"positionEncodings": ["utf-16"]},
        "window": {"workDoneProgress": true},
        "workspace": {
            "configuration": true,
            "workspaceFolders": true,
            "didChangeWatchedFiles": {"dynamicRegistration": true},
            "symbol": {"symbolKind": kinds},
        },
        "textDocument": {
            "synchronization": {"didSave": true},
            "hover": {"contentFormat": ["markdown", "plaintext"]},
            "definition": {"linkSupport": true},
            "references": {},
            "documentSymbol": {"hierarchicalDocumentSymbolSupport": true, "symbolKind": kinds},
            "publishDiagnostics": {"versionSupport": true, "relatedInformation": true},
            "diagnostic": {"dynamicRegistration": true},
        },
        "experimental": {"serverStatusNotification": true},
    })
}
