//! `--watch`. That a change fired nothing shows in the list of files that the next run is given.

use std::fs;

use qcr_core::event::now;
use serde_json::json;

use crate::support::{Gate, Reply, World, eventually};

fn changed(world: &World, request: usize) -> String {
    let prompt = world.model.request(request).said_by("user").remove(0);
    prompt.split_once("These files changed:\n").unwrap().1.replace('\n', " ")
}

/// A change in the very instant that the job's own work ends or goes on cannot be told from it.
fn let_the_instant_pass() {
    let start = now();
    eventually("the clock", || (now() > start + 40).then_some(()));
}

#[test]
fn matching_files_fire_the_job_and_ignored_ones_do_not() {
    let world = World::answering();
    world.write(".gitignore", "target/\n");
    world.write("src/old.rs", "");
    let job = world.add_job(&["--watch", "*.rs", "review"]);
    for file in ["target/debug/made.rs", ".git/x.rs", "notes.txt", "src/new/deep/a.rs"] {
        world.write(file, "text");
    }
    assert_eq!(changed(&world, 0), "src/new/deep/a.rs");
    world.runs_with(&job, 1, "done");
    world.write("src/new/deep/b.rs", "");
    assert_eq!(changed(&world, 1), "src/new/deep/b.rs");
    world.runs_with(&job, 2, "done");
    fs::remove_file(world.project.join("src/old.rs")).unwrap();
    assert_eq!(changed(&world, 2), "src/old.rs");
}

#[test]
fn the_jobs_own_changes_fire_nothing_but_the_users_meanwhile_do() {
    let (world, gate) = (World::new(), Gate::default());
    world.write("src/gone.rs", "");
    world.model.script([
        Reply::shell("echo x >src/own.rs; mkdir src/sub; echo x >src/sub/own.rs; rm src/gone.rs"),
        Reply::stream().wait(&gate).say("done").finish("stop"),
        Reply::text("done"),
    ]);
    let job = world.add_job(&["--watch", "./src/", "tidy"]);
    world.write("src/first.rs", "");
    world.model.request(1);
    let_the_instant_pass();
    world.write("src/users.rs", "");
    let_the_instant_pass();
    gate.open();
    assert_eq!(changed(&world, 2), "src/users.rs");
    assert!(world.model.request(2).text.contains("by the user:\\nsrc/gone.rs\\nsrc/own.rs"));
    assert_eq!(world.runs_with(&job, 2, "done").len(), 2);
}

#[test]
fn what_a_background_command_changes_after_the_turn_is_the_jobs_own() {
    let world = World::new();
    let command = "until [ -e go ]; do sleep 0.01; done; touch own.rs";
    world
        .model
        .script([Reply::call("Shell", json!({"command": command, "run_in_background": true}))]);
    world.model.script(["started", "it has ended", "again"].map(Reply::text));
    let job = world.add_job(&["--watch", "*.rs", "build"]);
    world.write("first.rs", "");
    world.inbox_says("started");
    assert_eq!(world.runs(&job)[0]["outcome"], "running");
    world.write("go", "");
    world.runs_with(&job, 1, "done");
    let_the_instant_pass();
    world.write("users.rs", "");
    assert_eq!(changed(&world, 3), "users.rs");
}

#[test]
fn a_watched_directory_that_is_gone_pauses_the_job() {
    let world = World::answering();
    world.write("app/a.rs", "");
    world.add_job(&["--watch", "*.rs", "review", "-C", "app"]);
    world.qcr(&["daemon", "stop"]).ok();
    fs::remove_dir_all(world.project.join("app")).unwrap();
    world.inbox_says("is paused: its directory is gone");
}
