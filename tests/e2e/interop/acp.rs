//! `qcr acp` under acpx, a client on the protocol's official TypeScript SDK.

use rustix::process::Signal;

use super::world;
use crate::support::{Reply, Running, World, eventually, is_alive};

fn acpx(world: &World, permissions: &str) -> Running {
    let agent = format!("'{}' acp", env!("CARGO_BIN_EXE_qcr"));
    let args = ["--agent", &agent, permissions, "--format", "text", "exec", "go"];
    Running::start(world.program("acpx").args(args))
}

#[test]
#[ignore = "needs acpx; run tests/interop/run"]
fn acpx_approves_denies_and_cancels() {
    let world = world().without("QCR_APPROVAL_MODE");
    world.model.script([
        Reply::shell("touch allowed; echo tool-$((6 * 7))"),
        Reply::text("It ran."),
        Reply::shell("touch denied"),
        Reply::text("It did not."),
        Reply::shell("echo $$ > pid; sleep 600"),
    ]);
    let shown = acpx(&world, "--approve-all").finish().ok();
    assert!(shown.contains("tool-42") && shown.contains("It ran."), "{shown}");
    let denied = acpx(&world, "--deny-all").finish().exits(5);
    assert!(denied.stdout.contains("It did not."), "{denied:?}");
    assert!(world.exists("allowed") && !world.exists("denied"));

    let running = acpx(&world, "--approve-all");
    let pid = world.pid_from("pid");
    running.signal(Signal::INT);
    running.finish();
    eventually("the command's end", || (!is_alive(pid)).then_some(()));
    let id = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    world.qcr(&["session", "wait", &id]).exits(130);
}
