//! Reaching a server, as a child process or over HTTP, and agreeing on a revision with it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use qcr_core::env::Env;
use qcr_exec::{Ending, Piped, Process, Script};
use qcr_http::Network;
use reqwest::header::AUTHORIZATION;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, Peer, RoleClient, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::Error;
use super::handler::Handler;
use super::launch::{Endpoint, Launch, Program, Target};
use super::log::Log;
use super::oauth::{self, Tokens};

/// How long a server has to end by itself.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(500);
/// Shorter values are not keys, and hiding them would garble messages.
const MIN_SECRET_BYTES: usize = 8;

type Service = RunningService<RoleClient, Handler>;

/// All that it takes to reach one server, as often as need be.
pub struct Dialer {
    pub launch: Launch,
    /// That of the session which first wanted the server.
    pub env: Arc<Env>,
    pub network: Network,
    pub qcr_home: PathBuf,
    pub log: Log,
}

/// Dropping it kills the server's process, and all that it started.
pub struct Link {
    service: Service,
    child: Option<Child>,
}

struct Child {
    process: Process,
    last_words: JoinHandle<String>,
}

impl Dialer {
    pub async fn dial(&self, handler: &Handler) -> Result<Link, Error> {
        let newest = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        // Some older servers crash or hang up at anything but `initialize`.
        match self.dial_with(handler.clone(), newest).await {
            Err(first @ Error::Start(_)) => {
                self.log.remark(self.presentable(first));
                self.dial_with(handler.clone(), ClientLifecycleMode::Initialize).await
            }
            other => other,
        }
    }

    /// `error` as people and the model may see it.
    pub fn presentable(&self, error: Error) -> Error {
        // A sign-in would not help, since the header is sent in the place of any token.
        if let Target::Endpoint(Endpoint { headers, .. }) = &self.launch.target
            && matches!(error, Error::Unauthorized(_))
            && headers.contains_key(&AUTHORIZATION)
        {
            return self.launch.definition.wrong("the server refuses its Authorization header");
        }
        error.without(&self.secrets())
    }

    /// What the server is given, and may quote in a complaint.
    fn secrets(&self) -> Vec<String> {
        let mut secrets: Vec<_> = match &self.launch.target {
            Target::Program(Program { env, .. }) => {
                env.values().filter(|value| !value.starts_with('/')).cloned().collect()
            }
            Target::Endpoint(Endpoint { url, headers, .. }) => {
                let values =
                    headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
                let given = values.chain(url.query()).map(String::from);
                given.chain(Tokens::new(&self.qcr_home, url).secrets()).collect()
            }
        };
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        secrets
    }

    async fn dial_with(&self, handler: Handler, mode: ClientLifecycleMode) -> Result<Link, Error> {
        match &self.launch.target {
            Target::Program(program) => {
                let Piped { stdin, stdout, stderr, process } = self.spawn(program)?;
                let last_words = tokio::spawn(self.log.clone().follow(stderr, self.secrets()));
                let mut child = Child { process, last_words };
                let served = tokio::select! {
                    served = handler.serve_with_lifecycle((stdout, stdin), mode) => served.map_err(Error::from),
                    // What it started may keep its output open.
                    _ = child.process.wait() => Err(Error::Start("it exited".into())),
                };
                match served {
                    Ok(service) => Ok(Link { service, child: Some(child) }),
                    Err(error) => Err(child.ending().await.map_or(error, Error::Start)),
                }
            }
            Target::Endpoint(endpoint) => {
                Ok(Link { service: self.connect(endpoint, handler, mode).await?, child: None })
            }
        }
    }

    fn spawn(&self, Program { words, env, cwd }: &Program) -> Result<Piped, Error> {
        if let Some(plugin) = &self.launch.definition.plugin {
            std::fs::create_dir_all(&plugin.data)
                .map_err(|error| Error::Start(format!("{}: {error}", plugin.data.display())))?;
        }
        let line = shlex::try_join(words.iter().map(String::as_str))
            .map_err(|_| self.launch.definition.wrong("the command holds a NUL character"))?;
        let added = env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let (line, env) = (&format!("exec {line}"), self.env.iter().chain(added).collect());
        let script = Script { line, cwd, env, confinement: None };
        script.pipe().map_err(|error| Error::Start(error.to_string()))
    }

    async fn connect(
        &self,
        endpoint: &Endpoint,
        handler: Handler,
        mode: ClientLifecycleMode,
    ) -> Result<Service, Error> {
        let client = self.network.client(&endpoint.url).await;
        let client = client.map_err(|error| Error::Start(error.to_string()))?;
        let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str())
            .custom_headers(endpoint.headers.clone());
        Ok(match oauth::restore(endpoint, &self.network, &self.qcr_home).await? {
            Some(manager) => {
                let client = AuthClient::new(client, manager);
                let transport = StreamableHttpClientTransport::with_client(client, config);
                handler.serve_with_lifecycle(transport, mode).await?
            }
            None => {
                let transport = StreamableHttpClientTransport::with_client(client, config);
                handler.serve_with_lifecycle(transport, mode).await?
            }
        })
    }
}

impl Link {
    pub fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    /// Waits until the server is gone.
    pub async fn lost(&mut self) {
        let peer = self.service.peer();
        let closed = async {
            while !peer.is_transport_closed() {
                tokio::time::sleep(POLL).await;
            }
        };
        match &mut self.child {
            Some(child) => tokio::select! {
                _ = child.process.wait() => {}
                () = closed => {}
            },
            None => closed.await,
        }
    }

    /// Hangs up, which asks a child to exit and ends an HTTP session. Tells how a child ended.
    pub async fn close(mut self) -> Option<String> {
        if let Err(error) = self.service.close_with_timeout(GRACE).await {
            tracing::warn!(%error, "the connection to an MCP server crashed");
        }
        self.child?.ending().await
    }
}

impl Child {
    /// How it ended, unless it had to be killed.
    async fn ending(mut self) -> Option<String> {
        let how = match timeout(GRACE, self.process.wait()).await.ok()? {
            Ok(Ending::Exited(status)) => format!("it exited with status {status}"),
            Ok(Ending::Signalled(signal)) => format!("it was killed by signal {signal}"),
            Ok(Ending::TimedOut) => return None,
            Err(error) => error.to_string(),
        };
        drop(self.process);
        Some(match timeout(GRACE, self.last_words).await {
            Ok(Ok(words)) if !words.is_empty() => format!("{how} ({words})"),
            _ => how,
        })
    }
}
