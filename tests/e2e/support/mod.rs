//! What the tests share: a [`World`] to run qcr in, and the [`Model`] that answers it.

mod api;
mod http;
mod logs;
mod model;
mod process;
mod reply;
mod world;

pub use api::Api;
pub use http::{Call, Events, Http};
pub use logs::{Log, Logs};
pub use model::{Model, Request};
pub use process::{Finished, Running, eventually, is_alive, signal, wait_for_death};
pub use reply::{Gate, Reply, shell};
pub use world::World;

/// Long enough for a loaded machine. Only a failing test waits this long.
pub const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

/// A number from the environment, by which a seeded test is made longer or different.
pub fn knob(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}
