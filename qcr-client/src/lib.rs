//! The library for any client of qcrd.
//!
//! [`Client`] starts the daemon when it is needed, and again after a crash. [`Client::call`] sends
//! any RPC and repeats it if the daemon goes away meanwhile. A [`Follower`] streams a session's
//! events across such gaps, without losing or repeating one. A [`Watch`] holds any other stream
//! open.

mod client;
pub mod diff;
mod error;
mod follow;
mod launch;
pub mod restart;
pub mod service;
mod shell;
pub mod show;
mod watch;

pub use client::{Client, Rpc};
pub use error::Error;
pub use follow::Follower;
pub use launch::{Ephemeral, daemon_program};
pub use shell::{Shell, new_id};
pub use watch::Watch;
