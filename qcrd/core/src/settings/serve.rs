//! The HTTP listener for A2A, AG-UI and the web page.

use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `qcr serve` reads these when it turns the listener on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServeSettings {
    /// The port to listen on. 0 picks a free one.
    pub port: u16,
    /// The IP address to listen on. Any but a loopback address lets other machines connect.
    pub bind: IpAddr,
    /// The names and addresses by which callers reach this machine, beside localhost.
    pub allowed_hosts: Vec<String>,
    /// Other sites whose pages may call, such as "http://localhost:3000". They need the token too.
    pub cors_origins: Vec<String>,
    /// The largest request body.
    pub max_body_bytes: NonZeroU32,
    /// A caller that sends or reads nothing for this long is dropped.
    pub stall_seconds: NonZeroU32,
}

impl Default for ServeSettings {
    fn default() -> Self {
        Self {
            port: 4200,
            bind: Ipv4Addr::LOCALHOST.into(),
            allowed_hosts: Vec::new(),
            cors_origins: Vec::new(),
            max_body_bytes: const { NonZeroU32::new(16 << 20).unwrap() },
            stall_seconds: const { NonZeroU32::new(30).unwrap() },
        }
    }
}
