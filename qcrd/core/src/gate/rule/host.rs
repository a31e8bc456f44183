//! What stands in the brackets of `WebFetch(domain:example.com)`.

use std::net::Ipv6Addr;

#[derive(Clone, Debug)]
pub enum HostPattern {
    Exact(String),
    /// `*.example.com` without its star, or empty for `*`.
    Ending(String),
}

impl HostPattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let host = plain(text.strip_prefix("domain:").unwrap_or_default().trim());
        let is_name = |name: &str| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
            name.split('.').all(|label| !label.is_empty() && label.chars().all(is_allowed))
        };
        match host.strip_prefix('*') {
            Some(rest) if rest.is_empty() || rest.strip_prefix('.').is_some_and(is_name) => {
                Ok(Self::Ending(rest.into()))
            }
            None if is_name(&host) || host.parse::<Ipv6Addr>().is_ok() => Ok(Self::Exact(host)),
            _ => Err("must hold domain: and a host in ASCII, with no scheme, port or path".into()),
        }
    }

    pub fn covers(&self, host: &str) -> bool {
        match self {
            Self::Exact(own) => *own == plain(host),
            Self::Ending(own) => plain(host).ends_with(own),
        }
    }

    pub fn is_wildcard(&self) -> bool {
        matches!(self, Self::Ending(_))
    }
}

/// The one spelling of a host.
fn plain(host: &str) -> String {
    let host = host.trim_matches(['[', ']']).trim_end_matches('.');
    host.parse::<Ipv6Addr>()
        .map_or_else(|_| host.to_ascii_lowercase(), |ip| ip.to_canonical().to_string())
}
