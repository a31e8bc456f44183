//! `--until`: the turn goes on until a command passes.

use serde_json::json;

use crate::support::{Reply, World, wait_for_death};

const HANG: &str = "echo $$ > pid; exec sleep 600";

fn write(path: &str, content: &str) -> Reply {
    Reply::call("WriteFile", json!({"path": path, "content": content}))
}

#[test]
fn the_end_of_a_failures_output_goes_to_the_model_until_the_command_passes() {
    let world = World::new().with("MARK", "from the shell");
    world.model.script([Reply::text("done?"), write("fixed", ""), Reply::text("done")]);
    let check = "seq 100000; echo $MARK $OPENAI_API_KEY.; test -e fixed";
    let run = world.qcr(&["-p", "go", "--until", check]).exits(0);
    assert_eq!((&*run.stdout, run.stderr.matches("• Until").count()), ("done\n", 2));
    let told = world.model.request(1).said_by("user").pop().unwrap();
    assert!(
        told.contains("100000\nfrom the shell .\n[Exit code 1]") && told.len() < 9_000,
        "{told}"
    );
    world.model.last_request().assert_valid();

    // It was for that run alone.
    world.model.script([Reply::text("hello")]);
    assert!(!world.qcr(&["-c", "-p", "hi"]).exits(0).stderr.contains("Until"));
}

#[test]
fn a_command_that_never_passes_ends_at_the_default_budget_or_when_the_model_only_talks() {
    let world = World::new();
    let large = Reply::stream().say("done").finish_with_usage("stop", 7_000_000, 1);
    world.model.script([large.clone(), large.clone(), large]);
    let stderr = world.qcr(&["-p", "go", "--until", "false"]).exits(3).stderr;
    assert!(stderr.contains("budget of 20000000 tokens"), "{stderr}");

    world
        .model
        .script((0..10).map(|_| Reply::stream().say("done").finish_with_usage("stop", 0, 0)));
    let stderr = world.qcr(&["-p", "go", "--until", "false"]).exits(3).stderr;
    assert!(stderr.contains("failed 10 times"), "{stderr}");
}

#[test]
fn a_missing_program_or_an_empty_command_fails_with_the_cause() {
    let world = World::new();
    world.qcr(&["-p", "go", "--until", " "]).fails_with(1, &["empty"]);
    world.model.script([Reply::text("done")]);
    let stderr = world.qcr(&["-p", "go", "--until", "crago test"]).exits(1).stderr;
    assert!(stderr.contains("crago: command not found); correct it"), "{stderr}");
}

#[test]
fn the_command_dies_at_its_timeout_at_a_cancel_and_with_the_daemon() {
    let world = World::new();
    world.model.script([Reply::text("a"), Reply::text("b"), Reply::text("c"), Reply::text("d")]);
    let start = |check: &str| world.qcr(&["-p", "go", "--detach", "--until", check]).ok();
    let take_pid = || {
        let pid = world.pid_from("pid");
        std::fs::remove_file(world.project.join("pid")).unwrap();
        pid
    };
    let id = start(HANG);
    let pid = take_pid();
    world.qcr(&["session", "cancel", id.trim()]).ok();
    wait_for_death(pid);

    let hangs_once = |mark| format!("[ -e {mark} ] && exit; touch {mark}; {HANG}");
    let id = start(&hangs_once("crashed"));
    let pid = take_pid();
    world.kill_daemon();
    wait_for_death(pid);
    world.qcr(&["session", "wait", id.trim()]).ok();
    assert_eq!(world.model.requests().len(), 2);

    world.settings(&json!({"budget": {"until_timeout_seconds": 1}}));
    world.qcr(&["-p", "go", "--until", &hangs_once("timed")]).ok();
    wait_for_death(take_pid());
    assert!(world.model.last_request().text.contains("Killed after 1 s"));
}

#[test]
fn in_the_workspace_mode_it_is_no_way_out_of_the_sandbox() {
    let world = World::new().with("QCR_APPROVAL_MODE", "workspace");
    world.model.script([write("check.sh", "touch ~/escaped; touch ran"), Reply::text("done")]);
    let run = world.qcr(&["-p", "go", "--until", "sh check.sh"]);
    assert!(world.exists("ran") || run.stderr.contains("has no sandbox here"), "{run:#?}");
    assert!(!world.home.join("escaped").exists());
}
