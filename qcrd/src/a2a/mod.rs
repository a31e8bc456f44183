//! The A2A protocol, and giving work to remote agents with it. `serve::a2a` is the other side.
//!
//! [`wire`] is one model of both versions: it reads either, and [`encode`] writes the one asked for.

mod client;
pub mod encode;
mod errand;
pub mod question;
mod remote;
pub mod rpc;
pub mod wire;

pub use self::remote::RemoteAgents;
