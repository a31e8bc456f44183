//! `qcr doctor`.

use std::fs::{Permissions, set_permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Reply, World};

fn serving(model: &'static str) -> World {
    let world = World::new();
    let list = Reply::json(200, &json!({"data": [{"id": model}]}));
    world.model.respond(move |request| (request.path == "/v1/models").then(|| list.clone()));
    world
}

/// Checks the exit status, and that a check of this name has this status and these words.
#[track_caller]
fn expect(world: &World, code: i32, name: &str, status: &str, words: &str) {
    let output = world.qcr(&["doctor", "--json"]).exits(code).stdout;
    let checks: Vec<Value> = serde_json::from_str(&output).unwrap();
    let matches = |check: &Value| {
        check["name"] == name
            && check["status"] == status
            && check["detail"].as_str().unwrap().contains(words)
    };
    assert!(checks.iter().any(matches), "{checks:#?}");
    assert!(!output.contains(World::KEY));
}

#[test]
fn a_sound_set_up_passes_every_check_and_spends_nothing() {
    let world = serving("scripted");
    let report = world.qcr(&["doctor"]).ok();
    let names: Vec<_> = report
        .lines()
        .filter_map(|line| line.strip_prefix("ok")?.split_whitespace().next())
        .collect();
    let all = [
        "home", "daemon", "settings", "provider", "key", "server", "model", "shell", "database",
        "sessions",
    ];
    assert_eq!(names, all, "{report}");
    assert!(world.model.requests().is_empty() && world.sessions().is_empty());
}

#[test]
fn faults_of_the_provider_are_told_apart() {
    expect(&serving("scripted-2"), 1, "model", "problem", "nearest is \"scripted-2\"");
    expect(&World::new(), 0, "server", "warning", "no list of models");

    let refusing = World::new();
    refusing.model.respond(|_| Some(Reply::error(401, &format!("bad key {}", World::KEY))));
    expect(&refusing, 1, "server", "problem", "401");

    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let away = World::new().with("QCR_API_BASE", &format!("http://{closed}/v1"));
    expect(&away, 1, "server", "problem", "cannot reach");
    expect(&away.with("QCR_PROVIDER", "opnai"), 1, "provider", "problem", "openai");

    let keyless = World::new();
    keyless.settings(&json!({"model": {"key": "work"}}));
    expect(&keyless, 1, "key", "problem", "qcr auth login");
}

#[test]
fn faults_of_the_machine_are_named() {
    let world = serving("scripted");
    world.settings(&json!({"max_turn": 1}));
    expect(&world, 0, "settings", "warning", "max_turns");
    set_permissions(world.qcr_home().join("qcr.db"), Permissions::from_mode(0o644)).unwrap();
    expect(&world, 0, "home", "warning", "chmod it to 600");
    world.write(world.qcr_home().join("settings.json"), "{\n\n]");
    expect(&world, 1, "settings", "problem", "settings.json:3");

    expect(&world.with("PATH", "/nowhere"), 1, "shell", "warning", "install bash");
}

#[test]
fn the_rest_is_checked_when_the_daemon_cannot_start() {
    let world = serving("scripted");
    let database =
        world.write(world.qcr_home().join("qcr.db"), "this is no database, but it is the user's");
    expect(&world, 1, "daemon", "problem", "qcr.db");
    expect(&world, 1, "model", "ok", "scripted");
    assert_eq!(world.read(database), "this is no database, but it is the user's");
}

#[test]
fn a_damaged_session_is_named_with_a_rescue_that_works() {
    let world = serving("scripted");
    world.model.script([Reply::shell("echo kept"), Reply::text("a"), Reply::text("b")]);
    world.qcr(&["-p", "precious"]).ok();
    world
        .database()
        .execute("UPDATE events SET event = '{' WHERE event LIKE '{\"call_finished%'", [])
        .unwrap();
    world.qcr(&["-c", "-p", "more"]).exits(1);
    expect(&world, 0, "sessions", "warning", "| qcr session import -");

    let qcr = env!("CARGO_BIN_EXE_qcr");
    let rescue = format!("{qcr} session export precious | {qcr} session import -");
    assert!(world.program("sh").args(["-c", &rescue]).output().unwrap().status.success());
    assert_eq!(world.qcr(&["-c", "-p", "more"]).ok(), "b\n");
    world.model.last_request().assert_valid();
    assert!(world.model.last_request().text.contains("precious"));
}
