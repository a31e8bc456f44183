//! `--watch`. That a change fired nothing shows in the list of files that the next run is given.

use std::fs;

use crate::support::{Gate, Reply, World};

fn changed(world: &World, request: usize) -> String {
    let prompt = world.model.request(request).said_by("user").remove(0);
    prompt.split_once("These files changed:\n").unwrap().1.replace('\n', " ")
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
    // A change in the very instant that the job's own work ends or goes on cannot be told from it.
    let pause = || std::thread::sleep(std::time::Duration::from_millis(100));
    pause();
    world.write("src/users.rs", "");
    pause();
    gate.open();
    assert_eq!(changed(&world, 2), "src/users.rs");
    assert_eq!(world.runs_with(&job, 2, "done").len(), 2);
}
