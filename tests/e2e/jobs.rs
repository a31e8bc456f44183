//! Commands that run on in the background.

use std::fs;

use qcr_proto::v1::ReadJobRequest;
use serde_json::{Value, json};

use crate::support::{Gate, Reply, World, eventually, is_alive, wait_for_death};

/// Ends once the test writes `go`.
const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.01; done";

fn start(command: &str) -> (&'static str, Value) {
    ("Shell", json!({"command": command, "run_in_background": true}))
}

fn starting(command: &str) -> Reply {
    Reply::calls([start(command)])
}

fn job(arguments: Value) -> (&'static str, Value) {
    ("CallTool", json!({"name": "Job", "arguments": arguments}))
}

fn jobs(world: &World) -> Vec<Value> {
    serde_json::from_value(world.qcr(&["job", "list", "--json"]).json()).unwrap()
}

fn first_id(world: &World) -> String {
    eventually("a job", || Some(jobs(world).first()?["id"].as_str()?.to_owned()))
}

/// Starts a job in a turn that nobody waits for, and returns the session once that turn is over.
fn leave_job(world: &World, command: &str) -> String {
    world.model.script([starting(command), Reply::text("started")]);
    let session = world.detach("start it");
    world.qcr(&["session", "wait", &session]).ok();
    session
}

fn wait_for_held_report(world: &World, session: &str) {
    let api = world.api();
    eventually("a report in the queue", || (!api.session(session).queued.is_empty()).then_some(()));
    world.qcr(&["session", "wait", session]).ok();
}

/// What the model is told besides, when the user next prompts the session.
fn told_on_resuming(world: &World, session: &str) -> String {
    world.model.script([Reply::text("ok")]);
    assert_eq!(world.qcr(&["-p", "and now?", "--resume", session]).ok(), "ok\n");
    world.model.last_request().said_by("user").concat()
}

#[test]
fn the_model_starts_lists_reads_waits_for_and_stops_a_job() {
    let world = World::new();
    let server = format!(
        "trap 'echo tidy; exit' TERM; echo $$ >pid; echo ready; {UNTIL_GO}; echo more; sleep 300 & wait"
    );
    let results = world.use_tools([
        start(&server),
        job(json!({"action": "wait", "until": "ready"})),
        job(json!({"action": "read"})),
        job(json!({"action": "wait", "timeout_ms": 20})),
        ("Shell", json!({"command": "touch go"})),
        job(json!({"action": "wait", "until": "more"})),
        job(json!({"action": "list"})),
        job(json!({"action": "stop", "id": "nope"})),
        job(json!({"action": "stop"})),
    ]);

    let id = first_id(&world);
    assert!(results[0].contains(&format!(r#"{{"action":"read","id":"{id}"}}"#)), "{results:?}");
    assert_eq!(results[1], format!("ready\n[Background job {id} is running.]"));
    assert_eq!(results[2], format!("[Background job {id} is running. No new output.]"));
    assert_eq!(results[3], results[2]);
    assert!(results[5].starts_with("more\n["), "{results:?}");
    assert!(results[6].starts_with(&format!("{id} is running: trap")), "{results:?}");
    assert!(results[7].contains("no such job") && results[7].contains(&id), "{results:?}");
    assert_eq!(results[8], format!("tidy\n[Background job {id} was stopped.]"));
    assert!(!is_alive(world.pid_from("pid")));
    assert!(!told_on_resuming(&world, world.sessions()[0]["id"].as_str().unwrap()).contains(&id));
}

#[test]
fn whatever_a_command_leaves_running_becomes_a_job() {
    let mut servers = vec!["sleep 300", "nohup sleep 300 >/dev/null 2>&1"];
    if cfg!(target_os = "linux") {
        servers.extend(["setsid sleep 300", "setsid sleep 300 >/dev/null 2>&1"]);
    }
    for server in servers {
        let world = World::new();
        let results = world.use_tools([
            ("Shell", json!({"command": format!("{server} & echo $! >pid; echo ok")})),
            ("Shell", json!({"command": "kill -0 $(cat pid) && echo up"})),
            job(json!({"action": "stop"})),
        ]);
        assert!(results[0].starts_with("ok\n[Something is still running"), "{server}: {results:?}");
        assert_eq!(results[1], "up\n");
        assert!(results[2].contains("was stopped"), "{results:?}");
        wait_for_death(world.pid_from("pid"));
        assert_eq!(jobs(&world).len(), 1);
    }
}

#[test]
fn a_job_that_ends_wakes_its_session_with_its_last_output() {
    let world = World::new();
    let session = leave_job(&world, &format!("{UNTIL_GO}; seq 100000; exit 3"));
    world.model.script([Reply::text("noted")]);
    world.write("go", "");

    let request = world.model.request(2);
    request.assert_valid();
    let report = request.said_by("user").pop().unwrap();
    assert!(
        report.contains("exited with code 3") && report.contains("99999\n100000\n"),
        "{report}"
    );
    assert!(report.len() < 5_000 && report.contains("bytes omitted"), "{report}");
    world.qcr(&["session", "wait", &session]).ok();
    let file = jobs(&world)[0]["output_file"].as_str().unwrap().to_owned();
    assert_eq!(world.read(file).lines().count(), 100_000);
}

#[test]
fn an_end_that_the_model_saw_is_not_reported_again() {
    let (world, gate) = (World::new(), Gate::default());
    let read = Reply::stream().wait(&gate).calling(0, "read", "Job", r#"{"action":"read"}"#);
    world.model.script([starting(UNTIL_GO), read.finish("tool_calls"), Reply::text("done")]);
    let (session, api) = (world.detach("go"), world.api());
    // It ends while the model is already asking for it.
    world.model.request(1);
    world.write("go", "");
    eventually("its report", || (!api.session(&session).queued.is_empty()).then_some(()));
    gate.open();
    world.qcr(&["session", "wait", &session]).ok();

    let request = world.model.last_request();
    assert!(request.tool_results()[1].contains("exited with code 0"), "{}", request.text);
    assert!(!request.said_by("user").concat().contains("Background job"), "{}", request.text);
}

#[test]
fn a_one_shot_run_returns_at_once_and_its_jobs_start_no_turn() {
    let world = World::new();
    world.model.script([starting(UNTIL_GO), Reply::text("started")]);
    let run = world.qcr(&["-p", "start it"]).exits(0);
    assert_eq!(run.stdout, "started\n");
    assert!(run.stderr.contains("background jobs still running: 1"), "{run:?}");

    let session = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    world.write("go", "");
    wait_for_held_report(&world, &session);
    assert_eq!(world.model.requests().len(), 2);
    assert!(told_on_resuming(&world, &session).contains("exited with code 0"));
}

#[test]
fn a_chain_of_jobs_stops_waking_the_session() {
    let world = World::new();
    let command = format!("{UNTIL_GO}; rm go");
    let session = leave_job(&world, &command);
    for wake in 1..=10 {
        world.model.script([starting(&command), Reply::text("again")]);
        world.write("go", "");
        world.model.request(2 * wake + 1);
        world.qcr(&["session", "wait", &session]).ok();
    }
    world.write("go", "");
    wait_for_held_report(&world, &session);
    assert_eq!(world.model.requests().len(), 22);
}

#[test]
fn a_job_has_a_timeout_only_when_given_one_and_its_flood_is_capped() {
    let world = World::new();
    let flood = "head -c 40000000 /dev/zero | tr '\\0' x";
    let results = world.use_tools([start(flood), job(json!({"action": "wait"}))]);
    assert!(results[1].starts_with("[39980000 bytes omitted. The first 33554432 are in "));
    let file = jobs(&world)[0]["output_file"].as_str().unwrap().to_owned();
    assert_eq!(fs::metadata(file).unwrap().len(), 32 << 20);

    let limited = json!({"command": "sleep 300", "run_in_background": true, "timeout_ms": 50});
    let results = world.use_tools([("Shell", limited), job(json!({"action": "wait"}))]);
    assert!(results[1].contains("timed out"), "{results:?}");
}

#[test]
fn a_session_has_a_limit_of_jobs_and_sees_only_its_own() {
    let world = World::new();
    let results = world.use_tools((0..33).map(|count| start(&format!("sleep 3{count:02}"))));
    assert!(results[31].contains("Started") && results[32].contains("the limit"), "{results:?}");

    let theirs = job(json!({"action": "stop", "id": first_id(&world)}));
    assert!(world.use_tools([theirs])[0].contains("no such job"));
    assert!(jobs(&world).iter().all(|job| job["running"] == true));
}

#[test]
fn the_user_lists_follows_and_stops_jobs() {
    let world = World::new();
    let command = format!(r"printf 'one\033[2J\n'; {UNTIL_GO}; echo two; sleep 300");
    let session = leave_job(&world, &command);
    let id = first_id(&world);
    let table = world.qcr(&["job", "list", &session]).ok();
    assert!(table.contains(&id) && table.contains("is running"), "{table}");

    let follower = world.spawn(&["job", "read", "--follow", &id]);
    follower.wait_for_stdout("one");
    world.write("go", "");
    follower.wait_for_stdout("two\n");
    let request = ReadJobRequest { job_id: id.clone(), offset: 8, wait_ms: 0 };
    let read = world.api().call(request, |rpc, q| async move { rpc.jobs().read_job(q).await });
    assert_eq!(read.unwrap().text, "two\n");

    assert_eq!(world.qcr(&["job", "stop", &id]).ok(), format!("job {id} was stopped\n"));
    assert!(!follower.finish().ok().contains('\x1b'));
    world.qcr(&["job", "read", "nope"]).fails_with(1, &["no job", "qcr job list"]);
    wait_for_held_report(&world, &session);
    assert!(told_on_resuming(&world, &session).contains("was stopped"));
}

#[test]
fn jobs_end_with_their_session() {
    let world = World::new();
    let session = leave_job(&world, "echo $$ >pid; exec sleep 300");
    let pid = world.pid_from("pid");
    world.qcr(&["session", "delete", &session]).ok();
    wait_for_death(pid);
    assert!(jobs(&world).is_empty());
}

#[test]
fn a_job_keeps_the_daemon_from_idling_out() {
    let world = World::new();
    world.settings(&json!({"daemon": {"idle_exit_seconds": 1}}));
    world.use_tools([start("sleep 3; touch finished")]);
    wait_for_death(world.daemon_pid());
    assert!(world.exists("finished"));
}

#[test]
fn the_model_hears_of_jobs_that_died_with_the_daemon() {
    for crash in [true, false] {
        let world = World::new();
        let session = leave_job(&world, "echo $$ >pid; exec sleep 300");
        let (pid, id) = (world.pid_from("pid"), first_id(&world));
        if crash {
            world.kill_daemon();
        } else {
            world.qcr(&["daemon", "stop"]).ok();
        }
        wait_for_held_report(&world, &session);
        wait_for_death(pid);
        assert_eq!(world.model.requests().len(), 2);
        assert!(told_on_resuming(&world, &session).contains(&format!("job {id} is gone")));
    }
}
