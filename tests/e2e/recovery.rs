//! Work that outlives its client, a crash, a restart and a reboot.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Gate, Reply, Running, World, eventually, is_alive};

fn wait_for_saved_text(world: &World) {
    let count = || {
        world.database().query_row("SELECT count(*) FROM drafts", [], |row| row.get::<_, u32>(0))
    };
    eventually("streamed text in the database", || (count().unwrap() > 0).then_some(()));
}

fn saved_environments(world: &World) -> Vec<PathBuf> {
    let directories = fs::read_dir(world.root.join("runtime")).unwrap().flatten();
    directories
        .flat_map(|dir| dir.path().read_dir().unwrap().flatten())
        .map(|file| file.path())
        .collect()
}

/// Under `nohup`, the program would inherit SIGHUP as ignored.
#[expect(unsafe_code, reason = "only code between fork and exec can reset a signal")]
fn hearing_hang_ups(command: &mut Command) -> &mut Command {
    // SAFETY: `signal` is safe to call after a fork.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        })
    }
}

#[test]
fn the_turn_finishes_when_its_client_is_killed() {
    for signal in [Signal::KILL, Signal::HUP] {
        let (world, gate) = (World::new(), Gate::default());
        let slow =
            Reply::stream().wait(&gate).calling(0, "a", "Shell", r#"{"command": "touch done"}"#);
        world.model.script([slow.finish("tool_calls"), Reply::text("finished alone")]);
        let client = Running::start(hearing_hang_ups(&mut world.command(&["-p", "go"])));
        world.model.request(0);
        client.signal(signal);
        assert_eq!(client.finish().code, None);
        gate.open();
        world.qcr(&["session", "wait", "go"]).ok();
        assert!(world.exists("done"));
    }
}

#[test]
fn a_crash_mid_stream_keeps_the_text_and_prints_the_answer_once() {
    let world = World::new();
    let cut = Reply::stream()
        .delta(json!({"reasoning_content": "musing"}))
        .say("half an ans")
        .calling(0, "a", "Shell", "{\"comm");
    world.model.script([
        Reply::shell("echo once >> log"),
        cut.hang(),
        Reply::text("the whole answer"),
    ]);
    let client = world.spawn(&["-p", "go"]);
    world.model.request(1);
    wait_for_saved_text(&world);
    world.kill_daemon();

    assert_eq!(client.finish().ok(), "the whole answer\n");
    let (before, after) = (world.model.request(1), world.model.request(2));
    after.assert_valid();
    assert!(
        after.messages().starts_with(before.messages()),
        "the prompt cache holds across a crash"
    );
    assert_eq!(after.said_by("assistant").last().unwrap(), "half an ans");
    assert!(!after.text.contains("musing"));
    assert_eq!(after.headers["authorization"], before.headers["authorization"]);
    assert_eq!(world.read("log"), "once\n");
}

#[test]
fn a_crash_mid_command_repeats_nothing_and_leaves_no_orphan() {
    let world = World::new();
    let slow = "echo ran >> second; sh -c 'echo $$ > child; exec sleep 300' | cat";
    let commands = ["echo ran >> first; echo real", slow, "echo ran >> third"];
    world.model.script([
        Reply::calls(commands.map(|command| ("Shell", json!({ "command": command })))),
        Reply::text("done"),
    ]);
    let id = world.detach("go");
    let child = world.pid_from("child");
    world.kill_daemon();
    if cfg!(target_os = "linux") {
        eventually("the command to die with the daemon", || (!is_alive(child)).then_some(()));
    }

    world.qcr(&["session", "wait", &id]).ok();
    assert_eq!(["first", "second", "third"].map(|file| world.read(file)), ["ran\n"; 3]);
    let request = world.model.last_request();
    request.assert_valid();
    let results = request.tool_results();
    assert_eq!(results[0], "real\n");
    assert!(results[1].contains("interrupted, may have partly run"), "{results:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn the_next_daemon_ends_what_left_its_process_group() {
    let world = World::new();
    world.model.script([
        Reply::shell("setsid sh -c 'echo $$ > escaped; exec sleep 300' & sleep 300"),
        Reply::text("done"),
    ]);
    let client = world.spawn(&["-p", "go"]);
    let escaped = world.pid_from("escaped");
    world.kill_daemon();
    assert_eq!(client.finish().ok(), "done\n");
    eventually("the grandchild's end", || (!is_alive(escaped)).then_some(()));
}

#[test]
fn a_waiting_approval_and_a_queued_prompt_survive_a_crash() {
    let world = World::asking();
    world.model.script([
        Reply::shell("echo ran >> log"),
        Reply::text("first done"),
        Reply::text("second done"),
    ]);
    let id = world.detach("first");
    let question = world.question();
    let second = world.spawn(&["-p", "second", "--resume", &id]);
    second.wait_for_stderr("an earlier turn waits");
    world.kill_daemon();

    assert_eq!(world.question(), question);
    assert!(!world.exists("log"));
    world.approve();
    assert_eq!(second.finish().ok(), "second done\n");
    assert_eq!(world.read("log"), "ran\n");
    assert_eq!(world.model.requests().len(), 3);
}

#[test]
fn a_restart_is_ridden_out_but_a_stop_is_respected() {
    let world = World::new();
    world.model.script([
        Reply::stream().hang(),
        Reply::stream().say("so far").hang(),
        Reply::text("done"),
    ]);
    let client = world.spawn(&["-p", "go"]);
    world.model.request(0);
    world.qcr(&["daemon", "restart"]).ok();
    world.model.request(1);
    client.wait_for_stderr("restarted");
    wait_for_saved_text(&world);

    world.qcr(&["daemon", "stop"]).ok();
    assert!(client.finish().exits(1).stderr.contains("qcrd is stopped"));
    world.qcr(&["daemon", "status"]).exits(1);
    world.qcr(&["session", "wait", "go"]).ok();
    assert!(world.model.last_request().text.contains("so far"));
}

#[test]
fn a_turn_cut_off_three_times_waits_for_a_person() {
    let world = World::new();
    world.model.script([
        Reply::stream().hang(),
        Reply::stream().hang(),
        Reply::stream().hang(),
        Reply::text("done"),
    ]);
    let client = world.spawn(&["-p", "go"]);
    for attempt in 0..3 {
        world.model.request(attempt);
        world.kill_daemon();
    }
    assert!(client.finish().exits(1).stderr.contains("cut off 3 times"));
    assert_eq!(world.model.requests().len(), 3);
    world.approve();
    world.qcr(&["session", "wait", "go"]).ok();
}

#[test]
fn an_old_turn_waits_and_a_new_prompt_replaces_it() {
    let world = World::new();
    world.settings(&json!({"daemon": {"auto_resume_seconds": 0}}));
    world.model.script([Reply::stream().hang(), Reply::text("moved on")]);
    world.detach("go");
    world.model.request(0);
    world.kill_daemon();

    assert_eq!(world.question()["kind"], "pause");
    assert_eq!(world.qcr(&["-p", "something else", "--continue"]).ok(), "moved on\n");
    assert_eq!(world.qcr(&["inbox", "--json"]).json(), json!([]));
}

#[test]
fn after_a_reboot_work_waits_for_its_key() {
    let world = World::new().with("SECRET_TOKEN", "hunter2");
    world.model.script([Reply::stream().hang(), Reply::text("done")]);
    let id = world.detach("go");
    world.model.request(0);
    world.kill_daemon();
    let [saved] = &saved_environments(&world)[..] else {
        panic!("one file for one working session")
    };
    assert_eq!(saved.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    fs::remove_file(saved).unwrap();
    let stored: String =
        world.database().query_row("SELECT env FROM sessions", [], |row| row.get(0)).unwrap();
    assert!(
        stored.contains("PATH") && !stored.contains("hunter2") && !stored.contains(World::KEY),
        "{stored}"
    );

    assert!(world.qcr(&["inbox"]).ok().contains("reboot"), "the first look at the inbox is whole");
    assert_eq!(world.model.requests().len(), 1);
    world.approve();
    world.qcr(&["session", "wait", &id]).ok();
    assert_eq!(
        world.model.last_request().headers["authorization"],
        format!("Bearer {}", World::KEY)
    );
    assert_eq!(saved_environments(&world), [] as [PathBuf; 0]);
}

#[test]
fn a_prompt_to_a_session_whose_key_is_gone_waits_in_the_inbox() {
    let world = World::new();
    world.model.script([Reply::text("one"), Reply::text("two")]);
    world.qcr(&["-p", "go"]).ok();
    world.qcr(&["daemon", "stop"]).ok();
    let (api, id) = (world.api(), world.sessions()[0]["id"].as_str().unwrap().to_owned());
    api.prompt(&id, "from an editor");

    assert!(world.question()["reason"].as_str().unwrap().contains("OPENAI_API_KEY"));
    assert_eq!(world.model.requests().len(), 1);
    world.approve();
    world.qcr(&["session", "wait", &id]).ok();
}

/// A firing and a Task call make their session again in this way when they are resumed.
#[test]
fn a_session_that_is_made_again_after_a_crash_has_its_key() {
    let world = World::new();
    world.model.script([Reply::text("done")]);
    let mut api = world.api();
    api.new_session.session_id = api.create();
    world.kill_daemon();
    world.qcr(&["daemon", "start"]).ok();

    let id = api.create();
    api.prompt(&id, "go");
    assert_eq!(world.model.request(0).headers["authorization"], format!("Bearer {}", World::KEY));
}

#[test]
fn a_write_that_was_cut_short_loses_no_committed_event() {
    let world = World::new();
    world.use_tool("Shell", json!({"command": "echo kept"}));
    let before = world.qcr(&["session", "show", "use the tools"]).ok();
    world.kill_daemon();
    let wal = world.qcr_home().join("qcr.db-wal");
    let mut bytes = fs::read(&wal).unwrap();
    bytes.extend_from_within(32..2_000);
    fs::write(wal, bytes).unwrap();
    assert_eq!(world.qcr(&["session", "show", "use the tools"]).ok(), before);
}
