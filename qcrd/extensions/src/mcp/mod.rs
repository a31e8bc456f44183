//! MCP servers: their tools, resources and prompts, for every session.
//!
//! [`Mcp`] holds the servers that run. Each has a task that starts it, restarts it and stops it,
//! so a turn waits for a server only when the model asks for something of that server's.

mod catalogue;
mod connection;
mod content;
mod definition;
mod error;
mod form;
mod handler;
mod launch;
mod listener;
mod log;
mod names;
mod oauth;
mod pool;
mod server;
mod status;
mod tools;
mod transport;

pub use self::catalogue::Prompt;
pub use self::error::Error;
pub use self::oauth::SignIn;
pub use self::pool::Mcp;
pub use self::status::{Condition, Status};
