//! Language servers, for the Lsp tool and for telling an edit which errors it introduced.
//!
//! The `catalogue` picks a server for a file, and a [`Launch`] says how a session would start it.
//! [`LanguageServers`] keeps one warm `Server` for each launch. A server speaks through a
//! `connection`, which records what it hears in a `status`, while `documents` tells it what has
//! changed on disk. `queries` and `diagnostics` ask it things, and `sources` quotes the files that
//! the answers point at. [`EditErrors`] compares diagnostics before and after an edit.

mod catalogue;
mod connection;
mod diagnostics;
mod documents;
mod error;
#[cfg(test)]
mod fuzz;
mod launch;
mod listing;
mod observer;
mod pool;
mod position;
mod queries;
mod server;
mod sources;
mod status;
mod symbols;
mod typescript;
mod wire;

pub use documents::read_source;
pub use launch::Launch;
pub use observer::EditErrors;
pub use pool::LanguageServers;
pub use position::{Column, Spot};
pub use queries::Query;
