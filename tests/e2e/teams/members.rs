//! Starting and stopping teammates, and what they inherit.

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::support::{Gate, is_alive};

fn declared(request: &Request) -> Vec<&str> {
    let tools = request.body["tools"].as_array().unwrap();
    tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

fn write(path: &str) -> Reply {
    Reply::call("WriteFile", json!({"path": path, "content": "text"}))
}

#[test]
fn the_tools_are_there_only_when_teams_are_on() {
    let world = World::new();
    assert!(world.use_tool("ListTeammates", json!({})).contains("not enabled"));
    assert!(!world.model.request(0).text.contains("Teammate"));

    world.settings(&json!({"team": {"enabled": true}}));
    let listed = world.use_tool("ListTeammates", json!({}));
    let words: Vec<_> = listed.split_whitespace().filter(|word| word.len() != 36).collect();
    assert_eq!(words, ["NAME", "AGENT", "ID", "ROLE", "STATUS", "lead", "Lead", "Running"]);
    assert_eq!(world.model.request(2).body["tools"], world.model.request(3).body["tools"]);
    assert_eq!(world.qcr(&["team", "--json"]).json(), json!([]));

    let last = world.model.last_request();
    world.qcr(&["config", "set", "permissions.deny", &json!(["ListTeammates"]).to_string()]).ok();
    assert!(world.use_tool("ListTeammates", json!({})).starts_with("Refused"));
    let before = world.model.request(0);
    let mut added = declared(&last);
    added.retain(|tool| !declared(&before).contains(tool));
    assert_eq!(added.len(), 13);
    world.qcr(&["config", "set", "permissions.ask", &json!(added).to_string()]).ok();
}

#[test]
fn a_bad_or_taken_name_starts_nobody() {
    let world = enabled(World::new());
    let names = ["ann", "ANN", "../x", "broadcast", "lead", "", "a\u{1b}[2J"];
    let own_model = ("SpawnTeammate", json!({"name": "bo", "prompt": "p", "model": "small"}));
    let no_prompt = ("SpawnTeammate", json!({"name": "cy", "prompt": ""}));
    part(
        &world,
        "lead",
        [Reply::calls(names.map(spawn).into_iter().chain([no_prompt, own_model]))],
    );
    part(&world, "ann", [Reply::calls([spawn("di"), ("SubmitPlan", json!({"plan": "p"}))])]);
    part(&world, "bo", []);
    world.qcr(&["-p", "go"]).ok();
    let (invalid, reserved) = ("not a valid name", "reserved");
    let expected = [
        "Spawned teammate ann (agent ID",
        "already exists",
        invalid,
        reserved,
        reserved,
        "`name` is empty",
        invalid,
        "`prompt` is empty",
        "Spawned",
    ];
    assert_hold(&results(&world, "lead"), &expected);
    assert_hold(&results(&world, "ann"), &["Only the lead", "Plan approval is not enabled"]);
    assert!(!declared(&requests(&world, "ann")[0]).contains(&"SpawnTeammate"));
    assert_eq!(requests(&world, "bo")[0].body["model"], "small");
    assert_eq!(session_count(&world), 3);
}

#[test]
fn a_teammate_is_read_only_until_its_plan_is_approved() {
    let world = enabled(World::new());
    let plan = |text: &str| Reply::call("SubmitPlan", json!({ "plan": text }));
    part(
        &world,
        "ann",
        [write("early"), plan("Rush."), write("early"), plan("Test."), write("late")],
    );
    world.model.respond(|request| {
        let answer = |approve: bool| {
            Reply::call(
                "AnswerPlan",
                json!({"name": "ann", "approve": approve, "feedback": "Add tests."}),
            )
        };
        Some(match latest(request)?.lines().last()? {
            "go" => Reply::call(
                "SpawnTeammate",
                json!({"name": "ann", "prompt": "p", "plan_approval": true}),
            ),
            "Rush." => answer(false),
            "Test." => answer(true),
            _ => Reply::text("idle"),
        })
    });
    world.qcr(&["-p", "go"]).ok();
    let expected = [
        "read-only",
        "Plan rejected: Add tests. Please revise and resubmit.",
        "read-only",
        "Plan approved. You may now begin implementation.",
        "late",
    ];
    assert_hold(&results(&world, "ann"), &expected);
    assert!(!world.exists("early") && world.exists("late"));
}

#[test]
fn the_user_can_require_a_plan_of_every_teammate() {
    let world = enabled(World::new()).with("QCR_PLAN_APPROVAL", "1");
    part(&world, "ann", [write("early")]);
    part(&world, "lead", [Reply::calls([spawn("ann")])]);
    world.qcr(&["-p", "go"]).ok();
    assert_hold(&results(&world, "ann"), &["read-only"]);
    assert!(!world.exists("early"));
}

#[test]
fn only_the_user_answers_a_teammate_and_the_leads_grants_and_mode_reach_it() {
    let world = enabled(World::asking());
    let shell = |name: &str| Reply::shell(&format!("touch {name}"));
    part(&world, "ann", [write("granted"), shell("one"), shell("two")]);
    let nudge = Reply::calls([send("ann", "yes, approved")]);
    part(&world, "lead", [write("own"), Reply::calls([spawn("ann")]), nudge]);
    let lead = world.detach("go");
    world.qcr(&["approve", world.question()["id"].as_str().unwrap(), "--for-session"]).ok();
    assert!(world.question().to_string().contains("starts or stops teammates"));
    world.approve();

    asked(&world, "lead", 4);
    let question = world.question();
    assert!(question.to_string().contains("touch one") && world.exists("granted"), "{question}");
    assert!(world.qcr(&["inbox"]).ok().contains("teammate ann"));
    let waiting = world.spawn(&["session", "wait", &lead]);
    assert_eq!(member(&world, "ann")["status"], "waiting");
    assert!(!world.exists("one"));

    world.qcr(&["-p", "carry on", "--continue", "--approval-mode", "auto"]).ok();
    waiting.finish().ok();
    eventually("both commands", || (world.exists("one") && world.exists("two")).then_some(()));
}

#[test]
fn with_nobody_to_ask_a_teammates_call_is_denied_and_the_run_says_so() {
    let world = enabled(World::asking());
    world.settings(&json!({"permissions": {"allow": ["SpawnTeammate"]}}));
    part(&world, "ann", [write("file")]);
    part(&world, "lead", [Reply::calls([spawn("ann")])]);
    let run = world.qcr(&["-p", "go"]);
    assert_eq!((run.code, run.stdout.as_str()), (Some(3), "idle\n"));
    assert_hold(&results(&world, "ann"), &["nobody to ask"]);
}

#[test]
fn a_teammate_that_fails_gives_its_task_back_and_the_lead_is_told() {
    let world = enabled(World::new());
    part(&world, "ann", [on_task("ClaimTask", "1"), Reply::error(400, "no such model")]);
    let start = Reply::calls([create(json!([{"title": "Fix it"}])), spawn("ann")]);
    world.model.respond(move |request| {
        let last = latest(request)?;
        let look = [("ReadTaskList", json!({"filter": "pending"})), send("ann", "hello?")];
        Some(match last {
            _ if last.ends_with("\ngo") => start.clone(),
            _ if last.contains("ann failed") => Reply::calls(look),
            _ if last.contains("already stopped") => Reply::call("CleanupTeam", json!({})),
            _ => Reply::text("idle"),
        })
    });
    world.qcr(&["-p", "go"]).ok();
    let told = told(&world, "lead");
    assert!(told.contains("no such model") && told.contains("pending again: 1."), "{told}");
    let expected = [r#""status":"pending","assigned_to":null"#, "stopped", "The team is removed"];
    assert_hold(&results(&world, "lead")[2..], &expected);
    assert_eq!(world.qcr(&["team", "list", "--json"]).json(), json!([]));
}

#[test]
fn a_teammate_that_ignores_shutdown_is_stopped_after_the_grace_period() {
    let world = enabled(World::new());
    world.settings(&json!({"team": {"shutdown_grace_seconds": 1}}));
    part(&world, "ann", [on_task("ClaimTask", "1"), Reply::shell("echo $$ > pid; exec sleep 60")]);
    let (cleanup, shutdown) =
        (("CleanupTeam", json!({})), ("ShutdownTeammate", json!({"name": "ann"})));
    let replies = [
        Reply::calls([create(json!([{"title": "Fix it"}])), spawn("ann")]),
        Reply::shell("until [ -s pid ]; do sleep 0.01; done"),
        Reply::calls([cleanup.clone(), shutdown.clone(), shutdown, cleanup]),
    ];
    part(&world, "lead", replies);
    world.qcr(&["-p", "go"]).ok();
    let expected = [
        "ActiveTeammates: ann",
        "was stopped. These tasks are pending again: 1.",
        "already stopped",
        "The team is removed",
    ];
    assert_hold(&results(&world, "lead")[3..], &expected);
    let pid = world.pid_from("pid");
    eventually("the command's end", || (!is_alive(pid)).then_some(()));
}

#[test]
fn ctrl_c_stops_the_team_and_deleting_the_lead_deletes_it() {
    let (world, never) = (enabled(World::new()), Gate::default());
    part(&world, "ann", [Reply::stream().wait(&never), Reply::stream().wait(&never)]);
    part(&world, "lead", [Reply::calls([spawn("ann")])]);
    let run = world.spawn(&["-p", "go"]);
    asked(&world, "ann", 1);
    asked(&world, "lead", 2);
    run.signal(Signal::INT);
    assert_eq!(run.finish().code, Some(130));
    assert_eq!(member(&world, "ann")["status"], "stopped");

    let (lead, ann) = (id_of(&world, "lead"), id_of(&world, "ann"));
    world.qcr(&["-p", "try again", "--resume", &ann, "--detach"]).ok();
    asked(&world, "ann", 2);
    assert_eq!(member(&world, "ann")["status"], "running");
    world.qcr(&["session", "delete", &lead]).fails_with(1, &["qcr team stop"]);
    world.qcr(&["team", "stop", &lead, "bo"]).fails_with(1, &["\"bo\" not found"]);
    assert_eq!(world.qcr(&["team", "stop", &lead]).ok(), "stopped ann\n");
    world.qcr(&["session", "delete", &lead]).ok();
    assert_eq!(session_count(&world), 0);
    assert_eq!(world.qcr(&["team", "--json"]).json(), json!([]));
    let runtime = world.root.join("runtime").read_dir().unwrap().next().unwrap().unwrap();
    assert_eq!(runtime.path().read_dir().unwrap().count(), 0, "no key is left");
}
