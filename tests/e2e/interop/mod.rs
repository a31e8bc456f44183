//! Tests against outside programs, which `tests/interop/run` installs.

mod a2a;
mod acp;
mod agui;
mod browser;
mod formatters;
mod grpc;
mod lsp;
mod mcp;
mod mermaid;
mod page;
mod systemd;

use crate::support::World;

/// A world that has those programs on its `PATH`.
fn world() -> World {
    let path = std::env::var("QCR_TEST_PATH").expect("run this through tests/interop/run");
    World::new().with("PATH", &path)
}

/// One in which `variable` names the script that starts Chromium with its background networking off.
fn world_with_chromium(variable: &str) -> World {
    let world = world();
    let mut candidates = std::env::split_paths(&world.env["PATH"]).map(|bin| bin.join("chromium"));
    let chromium = candidates.find(|path| path.is_file()).unwrap();
    world.with(variable, chromium.to_str().unwrap())
}
