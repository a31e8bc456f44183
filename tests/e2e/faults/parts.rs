//! What works by itself in the daemon, while it can write no file or open none.

use std::fs;
use std::net::TcpStream;
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::{Value, json};

use crate::agui::{finish, prompt, said};
use crate::notifications::{recording, told};
use crate::support::{Gate, Reply, World, eventually};
use crate::teams::{enabled, part, send, spawn};

/// Lowers one of the daemon's limits for as long as `work` takes, and checks that it does not spin.
fn starved(world: &World, resource: Resource, work: impl FnOnce()) {
    let pid = world.daemon_pid();
    let limit = |current| {
        let maximum = getrlimit(resource).maximum;
        prlimit(Pid::from_raw(pid as i32), resource, Rlimit { current, maximum }).unwrap().current
    };
    let ticks = || {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        let times = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
        times.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>()
    };
    // Below that size the log can still be written, and the database's write-ahead log cannot.
    let before = limit(Some(if resource == Resource::Fsize { 50_000 } else { 3 }));
    work();
    let start = ticks();
    std::thread::sleep(Duration::from_millis(500));
    assert!(ticks() - start < 15, "it is busy with the fault");
    limit(before);
}

fn logged(world: &World, words: &str) {
    let log = world.qcr_home().join("logs/qcrd.log");
    eventually(words, || world.read(&log).contains(words).then_some(()));
}

fn heard(world: &World, words: &str) {
    let has_them = || world.model.requests().iter().any(|request| request.text.contains(words));
    eventually(words, || has_them().then_some(()));
}

#[test]
fn a_change_of_files_that_could_not_be_stored_starts_its_job_later() {
    let world = World::new();
    world.model.script([Reply::text("done")]);
    world.qcr(&["cron", "add", "--watch", "*.txt", "look"]).ok();
    starved(&world, Resource::Fsize, || {
        world.write("news.txt", "");
        logged(&world, "will try again: cannot save");
    });
    heard(&world, "news.txt");
}

#[test]
fn a_notification_and_the_end_of_a_job_come_once_the_disk_has_room() {
    let world = recording(World::new());
    let job = json!({"command": "until [ -e end ]; do sleep 0.05; done; echo ri''pe", "run_in_background": true});
    world.model.script([Reply::call("Shell", job), Reply::text("started"), Reply::text("seen")]);
    // `qcr -p` in the foreground would keep the end of the job from starting a turn.
    world.qcr(&["session", "wait", &world.detach("start a job")]).ok();
    world.model.respond(|request| {
        let asks = request.text.contains("curious") && request.tool_results().is_empty();
        asks.then(|| Reply::call("AskUser", json!({"question": "Which?", "options": ["a", "b"]})))
    });
    // A question is news only once its client has left.
    let api = world.api();
    let id = api.create();
    let mut client = api.follow(&id, api.prompt(&id, "curious"));
    api.until(&mut client, |update| {
        update.session.as_ref().is_some_and(|it| it.question.is_some())
    });
    starved(&world, Resource::Fsize, || {
        drop((client, api));
        world.write("end", "");
        logged(&world, "cannot notify yet");
        logged(&world, "the end of a background job must wait");
    });
    heard(&world, "ripe");
    assert!(told(&world, 1).iter().any(|told| told["session_id"] == id));
}

#[test]
fn a_team_under_a_budget_goes_on_after_a_full_disk_and_its_mail_comes_once() {
    let (world, gate) = (enabled(World::new()), Gate::default());
    part(&world, "lead", [Reply::calls([spawn("ann")])]);
    let (tool, arguments) = send("lead", "the findings");
    let reply = Reply::stream().wait(&gate).calling(0, "a", tool, &arguments.to_string());
    part(&world, "ann", [reply.finish("tool_calls")]);
    world.qcr(&["-p", "lead", "--max-tokens", "100000", "--detach"]).ok();
    world.model.request(2);
    starved(&world, Resource::Fsize, || {
        gate.open();
        logged(&world, "cannot save");
    });
    heard(&world, "Message from ann");
    world.qcr(&["session", "wait", "lead"]).ok();
    let last = world.model.requests().into_iter().rfind(|it| it.text.contains("Message from ann"));
    assert_eq!(last.unwrap().text.matches("the findings").count(), 1);
}

#[test]
fn an_http_caller_is_told_of_a_full_disk_and_waits_out_a_lack_of_descriptors() {
    let world = World::new();
    world.model.script([Reply::text("one")]);
    let http = world.serve();
    starved(&world, Resource::Fsize, || {
        let refused = http.post("/ag-ui/run", &prompt("t", "go")).send();
        assert!(refused.body.contains("cannot save"), "{refused:?}");
    });
    let mut early = None;
    starved(&world, Resource::Nofile, || {
        early = Some(TcpStream::connect(http.address()).unwrap());
        logged(&world, "Too many open files");
    });
    assert_eq!(said(&finish(&http, &prompt("t", "go"))), "one");
}

#[test]
fn a_turn_without_descriptors_says_why_and_goes_on() {
    let (world, gate) = (World::new(), Gate::default());
    let reply = Reply::stream().wait(&gate).calling(0, "a", "Shell", r#"{"command": "true"}"#);
    world.model.script([reply.finish("tool_calls"), Reply::text("done")]);
    let run = world.spawn(&["-p", "go"]);
    world.model.request(0);
    starved(&world, Resource::Nofile, || {
        gate.open();
        logged(&world, "model request failed");
    });
    assert_eq!(run.finish().ok(), "done\n");
    let result = world.model.last_request().tool_results().remove(0);
    assert!(result.contains("Too many open files"), "{result}");
    assert_eq!(world.sessions()[0]["state"], Value::from("idle"));
}
