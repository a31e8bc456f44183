//! Tells the internet from this machine and the networks around it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use reqwest::Url;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::net::lookup_host;

/// Endings that are reserved for local use.
const LOCAL_DOMAINS: &[&str] = &[".home.arpa", ".internal", ".local", ".localhost"];
/// Behind a proxy there may be no name server that answers.
const LOOKUP_LIMIT: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
#[error("{name} leads to the private address {address}")]
pub struct PrivateAddress {
    name: String,
    address: IpAddr,
}

/// A URL's host in its one spelling: no brackets, and no dot at the end.
pub fn host_of(url: &Url) -> String {
    url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.').into()
}

/// Whether a host from [`host_of`] is private on its face. It looks nothing up.
pub fn is_private_host(host: &str) -> bool {
    match host.parse() {
        Ok(address) => is_private(address),
        // A name of one part is completed from the local network's own domain.
        Err(_) => !host.contains('.') || LOCAL_DOMAINS.iter().any(|end| host.ends_with(end)),
    }
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_private_v4(address),
        IpAddr::V6(address) => match embedded_v4(address) {
            Some(inner) => is_private_v4(inner),
            // Only 2000::/3 is given out for use on the internet.
            None => address.segments()[0] >> 13 != 1,
        },
    }
}

fn is_private_v4(address: Ipv4Addr) -> bool {
    // "This network", carriers' shared space, protocol assignments, multicast and the reserved rest.
    let special = matches!(
        address.octets(),
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [224..=255, ..]
    );
    special || address.is_private() || address.is_loopback() || address.is_link_local()
}

/// The IPv4 address that a mapped, NAT64 or 6to4 address stands for.
fn embedded_v4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Some((u32::from(high) << 16 | u32::from(low)).into()),
        _ => None,
    }
}

fn require_public(name: &str, addresses: &[SocketAddr]) -> Result<(), PrivateAddress> {
    let private = addresses.iter().map(SocketAddr::ip).find(|address| is_private(*address));
    private.map_or(Ok(()), |address| Err(PrivateAddress { name: name.into(), address }))
}

/// Fails if this machine knows `name` by a private address. A name that it does not know passes.
pub(crate) async fn refuse_private(name: &str) -> Result<(), PrivateAddress> {
    match tokio::time::timeout(LOOKUP_LIMIT, lookup_host((name, 0))).await {
        Ok(Ok(addresses)) => require_public(name, &addresses.collect::<Vec<_>>()),
        Ok(Err(_)) | Err(_) => Ok(()),
    }
}

/// Checks the very addresses that are connected to, so a name cannot change its answer in between.
pub(crate) struct PublicResolver {
    proxy_host: Option<String>,
}

impl PublicResolver {
    /// The user's own proxy may well be on the local network.
    pub fn except_proxy(proxy: Option<&str>) -> Self {
        let parse = |proxy: &str| {
            let rest = proxy.split_once("://").map_or(proxy, |(_, rest)| rest);
            Url::parse(&format!("http://{rest}")).ok()
        };
        Self { proxy_host: proxy.and_then(parse).as_ref().map(host_of) }
    }
}

impl Resolve for PublicResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let is_proxy = self.proxy_host.as_deref() == Some(name.as_str());
        Box::pin(async move {
            let addresses: Vec<_> = lookup_host((name.as_str(), 0)).await?.collect();
            if !is_proxy {
                require_public(name.as_str(), &addresses)?;
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use qcr_core::env::Env;

    use super::*;
    use crate::{Clients, root_cause};

    fn is_private_url(host: &str) -> bool {
        is_private_host(&host_of(&Url::parse(&format!("http://{host}/")).unwrap()))
    }

    #[test]
    fn every_spelling_of_a_local_host_is_private() {
        let hosts = "127.0.0.1 127.1 2130706433 0x7f.0.0.1 0 10.1.2.3 172.31.0.1 192.168.1.1 \
            169.254.1.1 100.100.0.1 255.255.255.255 [::1] [::] [fe80::1] [fd00::1] \
            [::ffff:127.0.0.1] [64:ff9b::a00:1] [2002:c0a8:101::] LocalHost. app.localhost \
            printer.local db.corp.internal wiki";
        for host in hosts.split(' ') {
            assert!(is_private_url(host), "{host}");
        }
    }

    #[test]
    fn hosts_on_the_internet_are_not() {
        let hosts = "example.com localhost.example.com 172.32.0.1 100.128.0.1 203.0.113.7 \
            [2001:db8::1] [::ffff:203.0.113.7]";
        for host in hosts.split(' ') {
            assert!(!is_private_url(host), "{host}");
        }
    }

    #[tokio::test]
    async fn a_name_that_leads_to_a_private_address_is_not_connected_to() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let url = Url::parse(&format!("http://localhost:{port}/")).unwrap();
        let client = Clients::default().network(&Env::default()).public_client(&url).await.unwrap();
        let error = client.get(url).send().await.unwrap_err();
        assert!(root_cause(&error).is::<PrivateAddress>(), "{error:?}");
        assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
        assert!(refuse_private("localhost").await.is_err());
    }

    #[tokio::test]
    async fn the_proxy_may_have_a_private_address() {
        for proxy in ["localhost:3128", "socks5h://me:pass@localhost"] {
            let resolver = PublicResolver::except_proxy(Some(proxy));
            assert!(resolver.resolve("localhost".parse().unwrap()).await.is_ok(), "{proxy}");
        }
    }
}
