//! `qcr cron`: what it says, and what it refuses.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::HOUR;
use crate::support::{World, eventually, is_alive};

#[test]
fn adding_shows_the_next_firing_and_the_mode_and_what_would_stall_the_job() {
    let world = World::asking().with("TZ", "Asia/Tokyo");
    let added = world.qcr(&["cron", "add", "0 9 * * 7", "tidy \x1b[2Jup"]).exits(0);
    for part in ["Next:  Sun 20", " 09:00 JST", "Mode:  suggest", "a fresh session each time"] {
        assert!(added.stdout.contains(part), "{added:#?}");
    }
    for part in
        ["suggest mode asks", "OPENAI_API_KEY", "qcr auth login openai", "qcr daemon install"]
    {
        assert!(added.stderr.contains(part), "{added:#?}");
    }
    assert!(world.qcr(&["cron", "list"]).ok().contains("tidy \\x1b[2Jup"));

    let auto =
        ["cron", "add", "--approval-mode", "auto", "--tz", "europe/paris", "0 9 1 7 *", "rest"];
    let added = world.qcr(&auto).exits(0);
    assert!(
        added.stdout.contains("-07-01 09:00 CEST") && !added.stderr.contains("asks"),
        "{added:#?}"
    );
}

#[test]
fn a_job_that_could_never_run_is_refused_with_the_cause() {
    let world = World::new();
    world.write(".gitignore", "build/\n");
    world.write("build/log", "");
    let add = |args: &[&str]| world.qcr(&[&["cron", "add"], args].concat());
    add(&["*/0 * * * *", "x"]).fails_with(1, &["*/0 * * * *", "zero"]);
    add(&["0 0 30 2 *", "x"]).fails_with(1, &["never comes"]);
    add(&["1h", "x", "--tz", "Mars/Olympus"]).fails_with(1, &["Mars/Olympus", "unknown"]);
    add(&["1h", "x", "--directory", "gone"]).fails_with(1, &["project/gone", "No such file"]);
    add(&["1h", " "]).fails_with(1, &["prompt is empty"]);
    add(&["1h", &"x".repeat(70_000)]).fails_with(1, &["64 KiB"]);
    add(&["1h", "x", "--session", "nothing"]).fails_with(1, &["no session matches"]);
    add(&["1h", "x", "--if", ""]).fails_with(1, &["--if"]);
    add(&["x", "--watch", "a[b"]).fails_with(1, &["a[b"]);
    add(&["x", "--watch", "../*"]).fails_with(1, &["outside"]);
    add(&["x", "--watch", "build/log"]).fails_with(1, &["ignored"]);
    add(&["just a prompt"]).fails_with(2, &["a schedule and a prompt"]);
    world.qcr(&["cron", "pause", "12ab"]).fails_with(1, &["12ab", "qcr cron list"]);
    assert!(world.jobs().is_empty() && world.saved_environments().is_empty());

    let world = world.with("TZ", "Nowhere/Land");
    world.qcr(&["cron", "add", "1h", "x"]).fails_with(1, &["Nowhere/Land"]);
    let world = world.with("QCR_DISABLE_CRON", "1");
    world.qcr(&["cron", "add", "1h", "x"]).fails_with(1, &["QCR_DISABLE_CRON"]);
}

#[test]
fn a_paused_job_skips_its_firings_and_a_deleted_one_leaves_no_key_behind() {
    let world = World::answering();
    let job = world.add_job(&["1h", "look"]);
    let [file] = &world.saved_environments()[..] else { panic!("no environment was saved") };
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    world.qcr(&["cron", "pause", &job[..4]]).ok();
    world.sleep_through(5 * HOUR + HOUR / 2);
    assert_eq!(world.jobs()[0]["state"], "paused");
    assert!(world.qcr(&["cron", "resume", &job]).ok().contains("Next: "));
    let runs = world.runs(&job);
    assert_eq!(
        (runs.len(), &runs[0]["outcome"], &runs[0]["firings"]),
        (1, &json!("skipped"), &json!(5))
    );
    world.qcr(&["cron", "delete", &job]).ok();
    assert!(world.jobs().is_empty() && world.saved_environments().is_empty());
    assert!(world.model.requests().is_empty());
}

#[test]
fn deleting_a_session_deletes_its_jobs() {
    let world = World::answering();
    world.qcr(&["-p", "hello"]).ok();
    world.add_job(&["1h", "look", "--continue"]);
    let session = world.jobs()[0]["session_id"].as_str().unwrap().to_owned();
    assert_eq!(world.saved_environments().len(), 1);
    world.qcr(&["session", "delete", &session]).ok();
    assert!(world.jobs().is_empty() && world.saved_environments().is_empty());
}

#[test]
fn a_job_keeps_an_idle_daemon_alive_until_it_has_fired() {
    let world = World::answering();
    world.settings(&json!({"daemon": {"idle_exit_seconds": 1}}));
    let job = world.add_job(&["in 2s", "once"]);
    let pid = world.daemon_pid();
    eventually("the daemon's exit", || (!is_alive(pid)).then_some(()));
    assert_eq!(world.model.requests().len(), 1);
    assert!(world.jobs().is_empty() && world.saved_environments().is_empty());
    assert_eq!(super::outcomes(&world.runs(&job)), ["done"]);
}
