//! Teammates in checkouts of their own, whose work comes home as they complete tasks.

use std::path::Path;

use serde_json::json;

use super::*;

const TASKS: usize = 20;
const NAMES: [&str; 4] = ["ann", "bo", "cy", "di"];

fn git(world: &World, script: &str) -> String {
    let output = world.program("sh").args(["-c", script]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn committed(world: World) -> World {
    world.write("shared.txt", "base\n");
    world.write(world.home.join(".gitconfig"), "[user]\nname = test\nemail = test@localhost\n");
    git(&world, "git add . && git commit -qm base");
    enabled(world)
}

fn in_worktree(name: &str) -> (&'static str, Value) {
    ("SpawnTeammate", json!({"name": name, "prompt": "Help out.", "worktree": true}))
}

fn dependencies(task: usize) -> Vec<usize> {
    let earlier = [task.saturating_sub(4), task.saturating_sub(7)];
    earlier.into_iter().filter(|id| *id > 0).collect()
}

/// Works through the list. It goes by the request alone, since a crash makes the daemon ask again.
fn worker(request: &Request) -> Reply {
    let messages = request.messages();
    let replied = messages.iter().rposition(|message| message["role"] == "assistant");
    let look = Reply::call("ReadTaskList", json!({}));
    let Some(call) = replied.and_then(|at| messages[at]["tool_calls"].get(0)) else { return look };
    let result = request.tool_results().pop().unwrap();
    let arguments: Value =
        serde_json::from_str(call["function"]["arguments"].as_str().unwrap()).unwrap();
    let claims = request.tool_results().into_iter().rev();
    let held = claims.filter_map(|result| serde_json::from_str::<Value>(&result).ok());
    let held = held.filter_map(|task| task["id"].as_str()?.parse().ok()).next().unwrap_or(0);
    // It fails unless the files of the tasks that it depends on are in this checkout.
    let inputs: String = dependencies(held).iter().map(|id| format!(" task{id}.txt")).collect();
    let work = Reply::shell(&format!(
        "cat /dev/null{inputs} && echo {held} > task{held}.txt && echo made"
    ));
    match call["function"]["name"].as_str().unwrap() {
        "ReadTaskList" => {
            let tasks: Vec<Value> = serde_json::from_str(&result).unwrap();
            let is_ready =
                |task: &&Value| task["status"] == "pending" && task["blocked_by"].is_null();
            match tasks.iter().find(is_ready) {
                Some(task) => on_task("ClaimTask", task["id"].as_str().unwrap()),
                None if messages.last().unwrap()["role"] == "user" => look,
                None => Reply::text("idle"),
            }
        }
        "ClaimTask" if result.starts_with('{') => work,
        "Shell" if result.contains("interrupted") => work,
        "Shell" if result.contains("made") => on_task("CompleteTask", &held.to_string()),
        "Shell" => Reply::error(400, &result),
        "CompleteTask" => {
            Reply::calls([send("lead", &format!("finished {}.", arguments["task_id"]))])
        }
        _ => look,
    }
}

#[test]
fn four_teammates_finish_twenty_dependent_tasks_while_the_daemon_is_killed() {
    let world = committed(World::new());
    world.model.respond(|request| {
        let task = |id| json!({"title": format!("Task {id}"), "depends_on": dependencies(id)});
        let tasks = create((1..=TASKS).map(task).collect());
        Some(match speaker(request)?.as_str() {
            "lead" if request.tool_results().is_empty() => {
                Reply::calls(NAMES.map(in_worktree).into_iter().chain([tasks]))
            }
            "lead" => Reply::text("noted"),
            _ => worker(request),
        })
    });
    let seed = crate::support::knob("QCR_TEST_SEED", 8);
    let (mut random, lead) = (fastrand::Rng::with_seed(seed), world.detach("go"));
    let mut pid = world.daemon_pid();
    // Each task takes five requests at least, so every kill comes while there is work.
    for kill in 0..8 {
        world.model.request(kill * 12 + random.usize(..12));
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..20_000)));
        crate::support::signal(pid, rustix::process::Signal::KILL);
        eventually("the daemon's death", || (!crate::support::is_alive(pid)).then_some(()));
        pid = world.qcr(&["daemon", "start", "--json"]).json()["pid"].as_u64().unwrap() as u32;
    }
    // A turn that was cut off three times in one step waits for a yes.
    eventually("the team's rest", || {
        for question in world.qcr(&["inbox", "--json"]).json().as_array()? {
            if question.to_string().contains("cut off 3 times") {
                world.qcr(&["approve", question["id"].as_str()?]).ok();
            }
        }
        (team(&world)["busy"] == false).then_some(())
    });
    world.qcr(&["session", "wait", &lead]).ok();

    let heard = told(&world, "lead");
    let results = NAMES.map(|name| results(&world, name).join("\n")).join("\n");
    for id in 1..=TASKS {
        assert_eq!(results.matches(&format!("Task {id} completed at")).count(), 1, "{id}: {heard}");
        assert_eq!(heard.matches(&format!("Completed task {id}:")).count(), 1, "{heard}");
        assert_eq!(heard.matches(&format!("finished \"{id}\".")).count(), 1, "{heard}");
        assert_eq!(git(&world, &format!("git show HEAD:task{id}.txt")), format!("{id}\n"));
    }
    assert_eq!(git(&world, "git status --porcelain; git fsck --no-dangling"), "");
    assert_eq!(session_count(&world), 5);
    // Whatever was sent, each reader's model saw once.
    for name in NAMES {
        let mail = team(&world)["mail"].as_array().unwrap().clone();
        let sent = mail.iter().filter(|mail| mail["to"] == name).count();
        assert_eq!(told(&world, name).matches("(an agent, not the user)").count(), sent, "{name}");
    }
}

#[test]
fn a_conflict_fails_the_call_and_unmerged_work_outlives_the_team() {
    let world = committed(World::new());
    let leads =
        format!("cd {} && echo lead > shared.txt && git commit -qam lead", world.project.display());
    let clash = Reply::shell(&format!("echo ann > shared.txt; {leads}"));
    let resolve = Reply::shell(
        "git commit -qam ann; git merge main; echo both > shared.txt; git commit -qam both",
    );
    let complete = on_task("CompleteTask", "1");
    let draft = Reply::shell("echo draft > draft.txt");
    part(
        &world,
        "ann",
        [on_task("ClaimTask", "1"), clash, complete.clone(), resolve, complete, draft],
    );
    part(&world, "bo", []);
    let start =
        Reply::calls([create(json!([{"title": "Edit"}])), in_worktree("ann"), in_worktree("bo")]);
    let end =
        Reply::calls([("ShutdownTeammate", json!({"name": "ann"})), ("CleanupTeam", json!({}))]);
    world.model.respond(move |request| {
        Some(match latest(request)?.lines().last()? {
            "go" => start.clone(),
            "tidy up" => end.clone(),
            _ => Reply::text("idle"),
        })
    });
    world.qcr(&["-p", "go"]).ok();
    let anns = results(&world, "ann");
    assert!(anns[2].contains("in shared.txt") && anns[2].contains("`git merge main`"), "{anns:#?}");
    assert!(anns[4].contains("Your work is merged"), "{anns:#?}");
    assert_eq!(world.read("shared.txt"), "both\n");

    let [ann, bo] = ["ann", "bo"].map(|name| member(&world, name));
    let [anns, bos] = [&ann, &bo].map(|member| Path::new(member["directory"].as_str().unwrap()));
    let lead = id_of(&world, "lead");
    world.qcr(&["-p", "tidy up", "--continue"]).ok();
    assert_hold(&results(&world, "lead")[3..], &["has unmerged work and is kept"; 2]);
    assert_eq!(world.qcr(&["session", "delete", &lead]).code, Some(1));
    assert!(anns.join("draft.txt").exists() && !bos.exists() && !world.exists("draft.txt"));
    world.qcr(&["session", "merge", ann["id"].as_str().unwrap()]).ok();
    assert_eq!(world.read("draft.txt"), "draft\n");
    world.qcr(&["session", "delete", &lead]).ok();
    assert_eq!(session_count(&world), 0);
}

#[test]
fn a_merge_passes_the_gate_and_the_leads_rules_hold_in_a_worktree() {
    let world = committed(World::asking());
    world.write(".qcr/settings.json", r#"{"permissions": {"deny": ["Read(shared.txt)"]}}"#);
    world.settings(&json!({"permissions": {"allow": ["SpawnTeammate", "Shell(touch:*)"]}}));
    let peek = Reply::call("ReadFile", json!({"path": "shared.txt"}));
    let [claim, complete] = ["ClaimTask", "CompleteTask"].map(|tool| on_task(tool, "1"));
    part(&world, "ann", [peek, claim, Reply::shell("touch new.txt"), complete]);
    part(&world, "lead", [Reply::calls([create(json!([{"title": "Add"}])), in_worktree("ann")])]);
    let lead = world.detach("go");
    assert!(world.question().to_string().contains("CompleteTask") && !world.exists("new.txt"));
    world.approve();
    world.qcr(&["session", "wait", &lead]).ok();
    assert!(world.exists("new.txt"));
    assert!(results(&world, "ann")[0].starts_with("Refused"));
}
