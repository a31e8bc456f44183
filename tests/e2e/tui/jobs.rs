//! Background commands.

use serde_json::json;

use super::window::Window;
use crate::support::{Reply, World, is_alive};

fn with_job(world: &World, command: &str) -> Window {
    let start = Reply::call("Shell", json!({"command": command, "run_in_background": true}));
    world.model.script([start, Reply::text("Started.")]);
    let window = Window::open(world, &["start it"]);
    window.wait_for_answer("Started.");
    window.wait_for("1 job ·");
    window
}

#[test]
fn a_job_is_counted_read_live_and_stopped() {
    let world = World::new();
    let script =
        "echo $$ >pid; seq 100; until [ -e go ]; do sleep 0.01; done; echo later; sleep 300";
    world.write("serve", script);
    let window = with_job(&world, "sh serve");
    let pid = world.pid_from("pid");
    window.submit("/jobs");
    window.pick("Background commands", "serve");
    window.wait_for("┃ 100\n");
    world.write("go", "");
    window.decide("┃ later", '2');
    window.wait_for("stopped · sh serve");
    window.wait_for_no("1 job");
    assert!(!is_alive(pid));
}

#[test]
fn the_count_reaches_a_terminal_that_attaches_and_falls_when_the_job_ends() {
    let world = World::new();
    drop(with_job(&world, "until [ -e go ]; do sleep 0.01; done; exit 3"));
    let window = Window::open(&world, &["--continue"]);
    window.wait_for("1 job ·");
    world.model.script([Reply::text("It failed.")]);
    world.write("go", "");
    window.wait_for_answer("It failed.");
    window.wait_for_no("1 job");
    window.submit("/jobs");
    window.wait_for("✗ exit code 3");
}

#[test]
fn the_count_falls_when_the_job_is_stopped_from_elsewhere() {
    let world = World::new();
    let window = with_job(&world, "sleep 300");
    let jobs = world.qcr(&["job", "list", "--json"]).json();
    world.qcr(&["job", "stop", jobs[0]["id"].as_str().unwrap()]).ok();
    // The news waits for the model, and is no draft of the user's.
    assert!(!window.wait_for_no("1 job").contains("take back"));
}
