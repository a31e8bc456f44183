//! The A2A door, driven by both releases of the JavaScript SDK.

use crate::a2a::endless;
use crate::support::{Reply, Running, eventually, is_alive};

fn approves_a_call_and_cancels_another(version: &str) {
    let world = super::world().without("QCR_APPROVAL_MODE");
    world.model.script([Reply::shell("touch made"), Reply::text("It is made."), endless()]);
    let http = world.serve();
    let root = env!("CARGO_MANIFEST_DIR");
    let mut node = world.program("node");
    node.args([&format!("{root}/tests/interop/a2a.mjs"), version, &http.url]);
    node.env("QCR_TOKEN", &http.token)
        .env("QCR_TEST_MODULES", format!("{root}/target/interop/npm"));
    Running::start(&mut node).finish().ok();
    assert!(world.exists("made"));
    let pid = world.pid_from("pid");
    eventually("the command's end", || (!is_alive(pid)).then_some(()));
}

#[test]
#[ignore = "needs tests/interop/run"]
fn a_1_0_client_approves_a_call_and_cancels_another() {
    approves_a_call_and_cancels_another("1.0");
}

#[test]
#[ignore = "needs tests/interop/run"]
fn a_0_3_client_approves_a_call_and_cancels_another() {
    approves_a_call_and_cancels_another("0.3");
}
