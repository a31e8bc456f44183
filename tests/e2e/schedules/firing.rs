//! Firing with nobody there: after a restart, a sleep or a reboot, and when runs go wrong.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use super::{HOUR, outcomes};
use crate::support::{Gate, Reply, Running, World, eventually, is_alive};

#[test]
fn a_job_keeps_its_directory_zone_and_environment_over_a_restart_and_stores_no_secret() {
    let world = World::new().with("DEPLOY_TOKEN", "hunter2hunter2").with("TZ", "Asia/Tokyo");
    world.write("app/notes.txt", "the notes");
    world.model.script([Reply::shell("echo $PWD ${#DEPLOY_TOKEN}"), Reply::text("all is well")]);
    let job = world.add_job(&["0 3 * * *", "read @notes.txt", "-C", "app"]);
    let world = world.without("DEPLOY_TOKEN").without("OPENAI_API_KEY").with("TZ", "UTC");
    world.kill_daemon();
    world.move_times_back(24 * HOUR + HOUR / 2);
    let run = world.runs_with(&job, 1, "done").pop().unwrap();
    let request = world.model.last_request();
    assert!(
        request.text.contains("the notes") && request.tool_results()[0].contains("project/app 14")
    );
    assert_eq!(request.headers["authorization"], format!("Bearer {}", World::KEY));
    assert_eq!((&run["input_tokens"], &run["output_tokens"]), (&json!(200), &json!(20)));
    assert!(
        world
            .qcr(&["session", "show", run["session_id"].as_str().unwrap()])
            .ok()
            .contains("all is well")
    );
    assert!(world.qcr(&["cron", "list"]).ok().contains("03:00 JST"));
    world.qcr(&["daemon", "stop"]).ok();
    let database =
        String::from_utf8_lossy(&fs::read(world.qcr_home().join("qcr.db")).unwrap()).into_owned();
    assert!(!database.contains("hunter2") && !database.contains(World::KEY));
}

#[test]
fn sleeping_through_forty_firings_gives_one_late_run() {
    let world = World::answering();
    let job = world.add_job(&["1h", "look"]);
    world.sleep_through(40 * HOUR + HOUR / 2);
    let runs = world.runs_with(&job, 1, "done");
    assert_eq!(outcomes(&runs), ["skipped", "done"]);
    assert_eq!((&runs[0]["firings"], &runs[1]["late"]), (&json!(39), &json!(true)));
    assert_eq!(world.model.requests().len(), 1);
    let table = world.qcr(&["cron", "runs", &job]).ok();
    assert!(table.contains("skipped ×39") && table.contains("done, late"), "{table}");
}

#[test]
fn a_run_that_outlasts_its_interval_is_never_joined_by_another() {
    let (world, gate) = (World::new(), Gate::default());
    world
        .model
        .script([Reply::stream().wait(&gate).say("slow").finish("stop"), Reply::stream().hang()]);
    let job = world.add_job(&["1s", "look"]);
    assert_eq!(outcomes(&world.runs_with(&job, 1, "skipped")), ["running", "skipped"]);
    assert_eq!(world.model.requests().len(), 1);
    gate.open();
    world.model.request(1);
    let runs = world.runs(&job);
    assert_eq!(outcomes(&runs)[..3], ["done", "skipped", "running"]);
    assert_eq!(runs[2]["late"], true);
}

#[test]
fn a_firing_waits_for_the_end_of_the_users_turn_and_has_its_own_mode() {
    let (world, gate) = (World::new(), Gate::default());
    let write = || Reply::call("WriteFile", json!({"path": "made", "content": ""}));
    let slow = Reply::stream().wait(&gate).calling(0, "c", "Now", "{}").finish("tool_calls");
    world.model.script([
        slow,
        Reply::text("mine"),
        write(),
        Reply::text("the job's"),
        Reply::stream().hang(),
    ]);
    let session = world.detach("my own turn");
    let job = world.add_job(&[
        "1s",
        "the job's turn",
        "--session",
        &session,
        "--approval-mode",
        "read-only",
    ]);
    world.runs_with(&job, 1, "skipped");
    gate.open();
    assert!(!world.model.request(1).text.contains("the job's turn"));
    let request = world.model.request(3);
    assert!(
        request.text.contains("my own turn") && request.tool_results()[1].starts_with("Refused")
    );
    assert_eq!(world.runs_with(&job, 1, "done")[1]["session_id"], session);
}

#[test]
fn a_run_that_needs_approval_waits_in_the_inbox_over_a_crash() {
    let world = World::asking();
    world.model.script([
        Reply::shell("echo once >>ran"),
        Reply::text("done"),
        Reply::stream().hang(),
    ]);
    let job = world.add_job(&["1s", "work"]);
    let question = world.question();
    world.kill_daemon();
    assert_eq!(outcomes(&world.runs_with(&job, 1, "skipped")), ["waiting", "skipped"]);
    assert_eq!((world.model.requests().len(), &world.jobs()[0]["state"]), (1, &json!("waiting")));
    world.qcr(&["approve", question["id"].as_str().unwrap()]).ok();
    world.runs_with(&job, 1, "done");
    assert_eq!(world.read("ran"), "once\n");
}

#[test]
fn three_failures_in_a_row_pause_the_job_with_a_notice() {
    let world = World::new();
    world.model.respond(|_| Some(Reply::error(400, "no such model")));
    let job = world.add_job(&["1s", "work"]);
    world.inbox_says("3 runs in a row failed");
    assert_eq!((world.model.requests().len(), &world.jobs()[0]["state"]), (3, &json!("paused")));
    assert!(world.runs(&job)[0]["reason"].as_str().unwrap().contains("no such model"));
}

#[test]
fn a_run_that_reaches_its_budget_waits_and_nothing_more_is_spent() {
    let world = World::new();
    world.model.respond(|request| {
        Some(Reply::call("Thinking", json!({"thought": request.text.len().to_string()})))
    });
    let job = world.add_job(&["1s", "think", "--max-tokens", "300"]);
    world.runs_with(&job, 1, "waiting");
    assert_eq!(outcomes(&world.runs_with(&job, 1, "skipped")), ["waiting", "skipped"]);
    assert_eq!(world.model.requests().len(), 3);
    world.inbox_says("budget of 300 tokens");
}

#[test]
fn a_condition_keeps_the_model_out_of_it_until_it_holds() {
    let world = World::answering();
    let job = world.add_job(&[
        "1s",
        "deal with it",
        "--if",
        "test -z $OPENAI_API_KEY && cat news && rm news",
    ]);
    eventually("two polls", || {
        (world.runs(&job).first()?["firings"].as_u64() > Some(1)).then_some(())
    });
    assert!(
        world.model.requests().is_empty()
            && world.qcr(&["session", "list", "--all", "--json"]).json() == json!([])
    );
    fs::rename(world.write("draft", "the build broke"), world.project.join("news")).unwrap();
    assert_eq!(world.runs_with(&job, 1, "done")[0]["outcome"], "unmet");
    assert!(world.model.last_request().text.contains("the build broke"));

    world.add_job(&["1s", "never", "--if", "no-such-program"]);
    world.inbox_says("the --if command cannot be run");
}

#[test]
fn a_directory_that_is_gone_fails_the_run_and_says_so() {
    let world = World::answering();
    world.write("app/file", "");
    let job = world.add_job(&["1h", "look", "-C", "app"]);
    fs::remove_dir_all(world.project.join("app")).unwrap();
    world.sleep_through(HOUR + HOUR / 2);
    world.inbox_says("did not run: cannot work in");
    assert_eq!(outcomes(&world.runs(&job)), ["failed"]);
}

#[test]
fn after_a_reboot_a_job_waits_for_its_key_unless_that_is_saved() {
    let world = World::answering();
    let job = world.add_job(&["1h", "look"]);
    world.reboot_after(HOUR + HOUR / 2);
    world.inbox_says("waits for its key");
    world.runs_with(&job, 1, "waiting");
    assert!(world.model.requests().is_empty());
    world.qcr(&["cron", "resume", &job]).ok();
    world.runs_with(&job, 1, "done");

    let mut login =
        Running::start(world.command(&["auth", "login", "openai"]).stdin(Stdio::piped()));
    login.stdin().write_all(b"sk-saved-0123456789").unwrap();
    login.finish().ok();
    world.reboot_after(HOUR + HOUR / 2);
    world.runs_with(&job, 2, "done");
    assert_eq!(world.model.last_request().headers["authorization"], "Bearer sk-saved-0123456789");
}

#[test]
fn a_job_in_a_session_has_its_key_after_a_restart_and_asks_for_it_after_a_reboot() {
    let world = World::answering();
    world.qcr(&["-p", "hello"]).ok();
    let job = world.add_job(&["1h", "look", "--continue"]);
    for count in 1..=2 {
        world.sleep_through(HOUR + HOUR / 2);
        world.runs_with(&job, count, "done");
    }
    world.reboot_after(HOUR + HOUR / 2);
    world.runs_with(&job, 1, "waiting");
    assert_eq!(world.model.requests().len(), 3);
    world.approve();
    world.runs_with(&job, 3, "done");
}

#[test]
fn a_condition_that_a_crash_cut_off_is_not_run_again() {
    let world = World::answering();
    let job = world.add_job(&["1h", "look", "--if", "echo $$ >>pid; sleep 60"]);
    world.sleep_through(HOUR + HOUR / 2);
    world.pid_from("pid");
    world.kill_daemon();
    let runs = world.runs_with(&job, 1, "skipped");
    assert!(runs[0]["reason"].as_str().unwrap().contains("may have partly run"));
    assert_eq!(world.read("pid").lines().count(), 1);
}

#[test]
fn a_restart_waits_for_a_condition() {
    let world = World::answering();
    let condition = "echo $$ >>pid; until [ -e go ]; do sleep 0.01; done";
    let job = world.add_job(&["in 1s", "look", "--if", condition]);
    world.pid_from("pid");
    let (daemon, restart) = (world.daemon_pid(), world.spawn(&["daemon", "restart"]));
    let logs = || world.qcr(&["daemon", "logs"]).ok();
    eventually("the wait", || logs().contains("restarting once").then_some(()));
    world.write("go", "");
    restart.finish();
    eventually("the old daemon's exit", || (!is_alive(daemon)).then_some(()));
    assert_eq!(outcomes(&world.runs_with(&job, 1, "done")), ["done"]);
    assert_eq!((world.read("pid").lines().count(), world.model.requests().len()), (1, 1));
}

#[test]
fn in_the_workspace_mode_a_condition_is_no_way_out_of_the_sandbox() {
    let world = World::answering();
    world.write("check.sh", "touch ~/escaped 2>/dev/null; touch ran");
    let job =
        world.add_job(&["in 1s", "go", "--if", "sh check.sh", "--approval-mode", "workspace"]);
    let run = eventually("a run", || world.runs(&job).pop());
    assert!(world.exists("ran") || run["reason"].to_string().contains("no sandbox here"), "{run}");
    assert!(!world.home.join("escaped").exists());
}

#[test]
fn the_list_of_sessions_has_each_jobs_latest_run() {
    let world = World::answering();
    let job = world.add_job(&["1h", "look"]);
    for count in 1..=2 {
        world.sleep_through(HOUR + HOUR / 2);
        let latest = world.runs_with(&job, count, "done").pop().unwrap();
        let listed = world.qcr(&["session", "list", "--json"]).json();
        assert_eq!((&listed[0]["id"], listed.get(1)), (&latest["session_id"], None));
    }
}
