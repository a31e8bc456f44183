//! HTTP clients that follow a session's proxy and certificate variables.

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use qcr_core::env::Env;
use reqwest::{Client, NoProxy, Proxy, Url, redirect};
use rustls::{ClientConfig, RootCertStore};

use crate::Error;
use crate::address::{PublicResolver, host_of, refuse_private};

const CONNECT_LIMIT: Duration = Duration::from_secs(20);
/// Sessions seldom differ in their routes; this only bounds a daemon that runs for months.
const MAX_CLIENTS: usize = 32;
/// A thousand sessions that end together would otherwise leave as many connections, with their buffers.
const MAX_IDLE_CONNECTIONS: usize = 64;

/// The daemon's clients, each with its pool of connections.
#[derive(Clone, Default)]
pub struct Clients(Arc<Mutex<HashMap<Route, Client>>>);

/// The network as one session sees it.
#[derive(Clone)]
pub struct Network {
    clients: Clients,
    env: Arc<Env>,
}

/// All that tells one client from another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Route {
    proxy: Option<String>,
    no_proxy: Option<String>,
    /// None when nothing on the way speaks TLS, as loading roots takes milliseconds.
    roots: Option<Roots>,
    /// Names are connected to only at public addresses.
    public_only: bool,
    /// A connection is driven by the runtime that opened it, and using it from another is slow.
    runtime: tokio::runtime::Id,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Roots {
    file: Option<String>,
    directory: Option<String>,
}

impl Clients {
    pub fn network(&self, env: &Env) -> Network {
        let wanted = |name: &str| {
            name.ends_with("_proxy") || name.ends_with("_PROXY") || name.starts_with("SSL_CERT_")
        };
        Network { clients: self.clone(), env: Arc::new(env.filtered(wanted)) }
    }
}

impl Network {
    /// A client for `url`. It follows no redirect.
    pub async fn client(&self, url: &Url) -> Result<Client, Error> {
        self.client_for(self.route(url)).await
    }

    /// Like [`Self::client`], but a name that leads to a private address fails with
    /// [`PrivateAddress`](crate::PrivateAddress). The caller judges a host that is itself an address.
    pub async fn public_client(&self, url: &Url) -> Result<Client, Error> {
        let route = Route { public_only: true, ..self.route(url) };
        if route.proxy.is_some() {
            // The proxy does its own lookup, so the best that can be checked is this machine's.
            refuse_private(&host_of(url)).await?;
        }
        self.client_for(route).await
    }

    async fn client_for(&self, route: Route) -> Result<Client, Error> {
        let clients = || self.clients.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients().get(&route) {
            return Ok(client.clone());
        }
        let client = if route.roots.is_some() {
            let route = route.clone();
            let built = tokio::task::spawn_blocking(move || route.build()).await;
            built.map_err(|error| Error::Tls(error.to_string()))??
        } else {
            route.build()?
        };
        let mut clients = clients();
        if clients.len() >= MAX_CLIENTS {
            clients.clear();
        }
        Ok(clients.entry(route).or_insert(client).clone())
    }

    fn route(&self, url: &Url) -> Route {
        let owned = |name: &str| self.env.get(name).map(String::from);
        let either_case = |name: &str| owned(name).or_else(|| owned(&name.to_uppercase()));
        let proxy = either_case(&format!("{}_proxy", url.scheme()))
            .or_else(|| either_case("all_proxy"))
            .filter(|_| !is_loopback(url));
        let tls =
            url.scheme() == "https" || proxy.as_ref().is_some_and(|to| to.starts_with("https:"));
        Route {
            no_proxy: proxy.as_ref().and_then(|_| either_case("no_proxy")),
            proxy,
            public_only: false,
            runtime: tokio::runtime::Handle::current().id(),
            roots: tls
                .then(|| Roots { file: owned("SSL_CERT_FILE"), directory: owned("SSL_CERT_DIR") }),
        }
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = host_of(url);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

impl Route {
    fn build(&self) -> Result<Client, Error> {
        let roots = self.roots.as_ref().map_or(Ok(RootCertStore::empty()), Roots::load)?;
        #[expect(
            deprecated,
            reason = "ring is deprecated only for lacking post-quantum key exchange"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let mut tls = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Tls(error.to_string()))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        let mut builder = Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(concat!("qcr/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_LIMIT)
            .tcp_nodelay(true)
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
            // A redirect would carry headers such as x-api-key to another host.
            .redirect(redirect::Policy::none())
            .no_proxy();
        if let Some(proxy) = &self.proxy {
            // The parser's error may quote the URL, and with it a password.
            let proxy = Proxy::all(proxy).map_err(|_| Error::Proxy)?;
            builder = builder
                .proxy(proxy.no_proxy(self.no_proxy.as_deref().and_then(NoProxy::from_string)));
        }
        if self.public_only {
            builder = builder.dns_resolver(PublicResolver::except_proxy(self.proxy.as_deref()));
        }
        Ok(builder.build()?)
    }
}

impl Roots {
    fn load(&self) -> Result<RootCertStore, Error> {
        let found = match (self.file.as_deref(), self.directory.as_deref()) {
            (None, None) => rustls_native_certs::load_native_certs(),
            (file, directory) => rustls_native_certs::load_certs_from_paths(
                file.map(Path::new),
                directory.map(Path::new),
            ),
        };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(found.certs);
        if store.is_empty() {
            let cause = found.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
            return Err(Error::NoRoots { cause });
        }
        for error in found.errors {
            tracing::warn!(%error, "skipped some root certificates");
        }
        Ok(store)
    }
}
