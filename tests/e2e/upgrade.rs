//! Restarts between steps, and upgrades from one build to another.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Finished, Gate, Reply, Running, World, eventually, is_alive};

pub const THIS: &str = env!("CARGO_PKG_VERSION");
/// Runs until the file `go` is there, and counts its starts and its ends.
pub const SLOW: &str =
    "echo $$ >pid; echo start >>log; until [ -e go ]; do sleep 0.02; done; echo end >>log";

/// An installation whose qcrd is another program, with another release number.
pub struct Install {
    pub directory: PathBuf,
    _scratch: TempDir,
}

impl Install {
    pub fn of(release: &str) -> Self {
        let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (directory, qcr) = (scratch.path().join(release), Path::new(env!("CARGO_BIN_EXE_qcr")));
        fs::create_dir(&directory).unwrap();
        fs::hard_link(qcr, directory.join("qcr")).unwrap();
        fs::hard_link(qcr.with_file_name("examples/other_release"), directory.join("qcrd"))
            .expect("`cargo test --workspace` builds the examples");
        Self { directory, _scratch: scratch }
    }

    pub fn client(&self) -> String {
        self.directory.join("qcr").to_str().unwrap().into()
    }

    fn spawn(&self, world: &World, args: &[&str]) -> Running {
        Running::start(world.program(&self.client()).args(args))
    }

    pub fn qcr(&self, world: &World, args: &[&str]) -> Finished {
        self.spawn(world, args).finish()
    }
}

pub fn status(world: &World) -> Value {
    world.qcr(&["daemon", "status", "--json"]).json()
}

/// Waits without starting a daemon, so the successor must come by itself.
pub fn wait_for_release(world: &World, release: &str) {
    eventually(release, || {
        let said = world.qcr(&["daemon", "status", "--json"]).stdout;
        said.contains(&format!("\"version\":\"{release}\"")).then_some(())
    });
}

#[test]
fn an_upgrade_waits_for_a_command_and_holds_up_nobody() {
    let (world, old) = (World::new(), Install::of("0.0.1"));
    world.settings(&json!({"daemon": {"auto_resume_seconds": 0}}));
    world.model.script([Reply::shell(SLOW), Reply::text("quick"), Reply::text("slow done")]);
    let id = old.qcr(&world, &["-p", "slow", "--detach"]).ok();
    let command = world.pid_from("pid");
    assert_eq!(world.sessions().len(), 1);
    assert_eq!(status(&world)["restart_pending"], false, "listing changes nothing");

    assert_eq!(world.qcr(&["-p", "other work"]).ok(), "quick\n");
    let shown = world.qcr(&["daemon", "status"]).ok();
    assert!(["0.0.1", THIS, "it restarts when"].iter().all(|word| shown.contains(word)), "{shown}");
    assert!(is_alive(command));

    world.write("go", "");
    wait_for_release(&world, THIS);
    world.qcr(&["session", "wait", id.trim()]).ok();
    assert_eq!(world.read("log"), "start\nend\n");
    assert_eq!(world.model.requests().len(), 3);
    assert!(!world.model.last_request().text.contains("interrupted"));
}

#[test]
fn an_upgrade_lets_a_reply_finish_under_an_old_client() {
    let (world, old, gate) = (World::new(), Install::of("0.0.1"), Gate::default());
    let reply = Reply::stream().say("so far").wait(&gate);
    let reply =
        reply.calling(0, "a", "Shell", r#"{"command": "echo ran >>log"}"#).finish("tool_calls");
    world.model.script([reply, Reply::text("done")]);
    let client = old.spawn(&world, &["-p", "go"]);
    world.model.request(0);
    assert_eq!(world.qcr(&["daemon", "start", "--json"]).json()["restart_pending"], true);
    gate.open();

    assert_eq!(client.finish().ok(), "done\n");
    wait_for_release(&world, THIS);
    assert_eq!((world.read("log"), world.model.requests().len()), ("ran\n".into(), 2));
}

#[test]
fn a_sub_agent_its_question_and_a_resting_environment_outlive_an_upgrade() {
    let (world, old) = (World::asking(), Install::of("0.0.1"));
    world.model.script([
        Reply::text("resting"),
        Reply::call("Task", json!({"task": "make it"})),
        Reply::shell("echo ran >>log"),
        Reply::text("child done"),
        Reply::text("parent done"),
        Reply::text("woken"),
    ]);
    old.qcr(&world, &["-p", "rest"]).ok();
    let resting = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    let client = old.spawn(&world, &["-p", "delegate", "--detach"]);
    let id = client.finish().ok();
    let asked =
        || old.qcr(&world, &["inbox", "--json"]).json().get(0).map(|item| item["id"].clone());
    let before = eventually("the question", asked);

    assert_eq!(world.question()["id"], before);
    assert_eq!(status(&world)["version"], THIS);
    world.approve();
    world.qcr(&["session", "wait", id.trim()]).ok();
    assert_eq!(world.read("log"), "ran\n");

    // This prompt brings no environment, and the key was only in the old daemon's memory.
    let api = world.api();
    api.turn(&resting, api.prompt(&resting, "again"));
    assert_eq!(api.session(&resting).preview, "woken");
}

#[test]
fn an_older_client_never_replaces_a_newer_daemon() {
    let (world, newer) = (World::new(), Install::of("99.0.0"));
    let pid = newer.qcr(&world, &["daemon", "start", "--json"]).json()["pid"].clone();
    world.model.script([Reply::text("served")]);
    assert_eq!(world.qcr(&["-p", "go"]).ok(), "served\n");
    world.qcr(&["daemon", "restart"]).fails_with(1, &["99.0.0", THIS, "qcr daemon stop"]);
    assert_eq!(status(&world)["pid"], pid);
    assert_eq!(world.qcr(&["daemon", "stop"]).ok(), "qcrd stopped\n");
}

#[test]
fn a_new_client_beside_an_old_daemon_restarts_nothing() {
    let (world, old) = (World::new(), Install::of("0.0.1"));
    let start = || old.qcr(&world, &["daemon", "start", "--json"]).json()["pid"].clone();
    assert_eq!(start(), start());
}

#[test]
fn clients_that_race_to_upgrade_cause_one_restart() {
    let (world, old) = (World::new(), Install::of("0.0.1"));
    old.qcr(&world, &["daemon", "start"]).ok();
    let clients: Vec<_> = (0..6).map(|_| world.spawn(&["daemon", "start", "--json"])).collect();
    clients.into_iter().for_each(|client| assert_eq!(client.finish().json()["version"], THIS));
    assert_eq!(world.qcr(&["daemon", "logs"]).ok().matches(" started").count(), 2);
}

#[test]
fn restarts_are_not_held_against_a_turn() {
    let world = World::new();
    world.model.script((0..3).map(|_| Reply::stream().hang()).chain([Reply::text("done")]));
    let client = world.spawn(&["-p", "go"]);
    for attempt in 0..3 {
        world.model.request(attempt);
        world.qcr(&["daemon", "restart", "--now"]).ok();
    }
    assert_eq!(client.finish().ok(), "done\n");
}

#[test]
fn a_restart_waits_for_a_background_job_unless_told_not_to() {
    let world = World::new();
    world.use_tool("Shell", json!({"command": SLOW, "run_in_background": true}));
    let job = world.pid_from("pid");
    let waiting = world.spawn(&["daemon", "restart"]);
    waiting.wait_for_stderr(&world.sessions()[0]["id"].as_str().unwrap()[..8]);
    assert!(is_alive(job));

    world.qcr(&["daemon", "restart", "--now"]).ok();
    waiting.finish().ok();
    eventually("the job's end", || (!is_alive(job)).then_some(()));
}
