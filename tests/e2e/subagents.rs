//! Sub-agents: child sessions whose questions, cost and cancellation go through their parent.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::{Reply, Request, Running, World, eventually, is_alive};

/// The task of the sub-agent that made this request.
fn errand(request: &Request) -> Option<String> {
    let is_child =
        request.method == "POST" && request.said_by("system")[0].contains("You are a sub-agent");
    is_child.then(|| request.said_by("user")[0].lines().last().unwrap().into())
}

/// Each sub-agent makes its one call, and then answers with the result.
fn children<const N: usize>(world: &World, calls: [(&'static str, Reply); N]) {
    let calls = HashMap::from(calls);
    world.model.respond(move |request| {
        let task = errand(request)?;
        Some(
            request
                .tool_results()
                .pop()
                .map_or_else(|| calls[task.as_str()].clone(), |result| Reply::text(&result)),
        )
    });
}

fn delegate<const N: usize>(world: &World, tasks: [Value; N]) {
    world.model.script([Reply::calls(tasks.map(|task| ("Task", task))), Reply::text("done")]);
}

fn all_sessions(world: &World) -> Vec<Value> {
    serde_json::from_value(world.qcr(&["session", "list", "--all", "--json"]).json()).unwrap()
}

#[test]
fn they_run_side_by_side_and_their_cost_and_changes_are_the_parents() {
    let world = World::new();
    let meet = |me: &str, other: &str| {
        Reply::shell(&format!(
            "touch {me}; until [ -e {other} ]; do sleep 0.01; done; echo {me} met"
        ))
    };
    children(&world, [("a", meet("a", "b")), ("b", meet("b", "a"))]);
    delegate(
        &world,
        [json!({"task": "a"}), json!({"prompt": "b", "description": "as Claude Code writes it"})],
    );
    let result = world.qcr(&["-p", "go", "--output-format", "json"]).json();

    let results = world.model.last_request().tool_results();
    assert!(
        results[0].starts_with("a met") && results[1].ends_with("turns: 2, tool calls: 1]"),
        "{results:?}"
    );
    assert_eq!(result["usage"]["input_tokens"], 600);
    let spent = world
        .database()
        .query_row("SELECT sum(input) FROM spending", [], |row| row.get::<_, u32>(0));
    assert_eq!(spent.unwrap(), 600, "nothing is counted twice");
    assert_eq!((world.sessions().len(), all_sessions(&world).len()), (1, 3));

    world.qcr(&["session", "delete", "go"]).ok();
    assert_eq!(all_sessions(&world).len(), 0);
}

#[test]
fn the_parents_undo_takes_back_what_a_sub_agent_wrote() {
    let world = World::new();
    children(
        &world,
        [("write", Reply::call("WriteFile", json!({"path": "new.txt", "content": "x"})))],
    );
    delegate(&world, [json!({"task": "write"})]);
    world.qcr(&["-p", "go"]).ok();
    assert!(world.exists("new.txt"));
    world.qcr(&["session", "undo", "go"]).ok();
    assert!(!world.exists("new.txt"));
}

#[test]
fn the_parents_mode_holds_and_the_question_names_who_asks() {
    let world = World::asking();
    children(&world, [("touch it", Reply::shell("touch x"))]);
    let task = || [json!({"task": "touch it"})];
    delegate(&world, task());
    world.qcr(&["-p", "read only", "--approval-mode", "read-only"]).ok();
    assert!(world.model.last_request().tool_results()[0].starts_with("Refused"));
    delegate(&world, task());
    assert!(world.qcr(&["-p", "unattended"]).exits(3).stderr.contains("nobody to ask"));

    delegate(&world, task());
    let parent = world.detach("asking");
    let relayed = || {
        world
            .qcr(&["inbox", "--json"])
            .json()
            .as_array()
            .cloned()
            .filter(|items| items.len() == 1 && items[0]["session_id"] == parent)
    };
    assert_eq!(eventually("the parent's question", relayed)[0]["from"], "sub-agent: touch it");
    assert!(!world.exists("x"));
    world.kill_daemon();
    eventually("the same question again", relayed);
    world.approve();
    world.qcr(&["session", "wait", &parent]).ok();
    assert!(world.exists("x"));
}

#[test]
fn an_agent_brings_its_prompt_tools_and_limit_which_a_call_can_only_narrow() {
    let world = World::new();
    world.write(world.home.join(".claude/agents/reader.md"), "---\nname: reader\ndescription: Reads.\ntools: Read, Grep, Task\nmaxTurns: 2\n---\nOnly ever read.\n");
    let tries = Reply::calls([
        ("Shell", json!({"command": "touch x"})),
        ("Task", json!({"task": "deeper"})),
    ]);
    world.model.respond(move |request| errand(request).map(|_| tries.clone()));
    let results = world.use_tools([
        (
            "Task",
            json!({"task": "look", "agent": "reader", "tools": ["ReadFile", "Shell", "Task"]}),
        ),
        ("Task", json!({"task": "look", "agent": "raeder"})),
    ]);
    assert!(
        results[0].contains("limit of 2 turns") && results[1].contains("reader"),
        "{results:?}"
    );

    let child = world.model.request(2);
    assert!(child.said_by("system")[0].ends_with("Only ever read."));
    let offered = child.body["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["function"]["name"].as_str().unwrap());
    assert_eq!(offered.collect::<Vec<_>>(), ["ReadFile", "ToolSearch", "CallTool"]);
    assert!(
        child.tool_results().iter().all(|result| result.contains("not among this agent's tools"))
    );
    assert!(!world.exists("x"));
}

#[test]
fn cancelling_the_parent_stops_its_sub_agents() {
    let world = World::new();
    children(&world, [("wait", Reply::shell("echo $$ > pid; sleep 300"))]);
    delegate(&world, [json!({"task": "wait"})]);
    let parent = world.detach("go");
    let command = world.pid_from("pid");
    world.qcr(&["session", "cancel", &parent]).ok();
    eventually("the command's end", || (!is_alive(command)).then_some(()));
    world.qcr(&["session", "wait", "sub-agent: wait"]).exits(130);
}

#[test]
fn after_a_crash_the_same_sub_agent_goes_on() {
    let world = World::new();
    children(&world, [("once", Reply::shell("echo ran >> log; echo $$ > pid; sleep 300"))]);
    delegate(&world, [json!({"task": "once"})]);
    let client = world.spawn(&["-p", "go"]);
    world.pid_from("pid");
    world.kill_daemon();
    assert_eq!(client.finish().ok(), "done\n");
    assert!(world.model.last_request().tool_results()[0].contains("turns: 2, tool calls: 1"));
    assert_eq!((world.read("log").as_str(), all_sessions(&world).len()), ("ran\n", 2));
}

#[test]
fn the_example_daemon_runs_its_own_tool() {
    let world = World::new();
    let example =
        std::path::Path::new(env!("CARGO_BIN_EXE_qcr")).with_file_name("examples/custom_tool");
    assert!(
        example.exists(),
        "a plain `cargo test` builds the examples, and so does `cargo build --examples`"
    );
    let _daemon = Running::start(&mut world.program(example.to_str().unwrap()));
    eventually("the example's socket", || {
        world.qcr_home().join("run/qcrd.sock").exists().then_some(())
    });
    world.write("poem.txt", "one two\nthree\n");
    assert_eq!(world.use_tool("WordCount", json!({"path": "poem.txt"})), "3 words");
}

#[test]
fn an_answer_that_only_the_parent_had_logged_at_a_crash_is_not_asked_for_again() {
    let world = World::asking();
    children(&world, [("mark", Reply::shell("echo ran >> log"))]);
    delegate(&world, [json!({"task": "mark"})]);
    let parent = world.detach("go");
    let question = world.question();
    world.kill_daemon();
    let answer = json!({"question_id": question["id"], "decision": "allow", "reason": ""});
    let sql = "INSERT INTO events (session, cursor, at, event)
               SELECT session, max(cursor) + 1, max(at), ?2
               FROM events JOIN sessions ON key = session WHERE id = ?1";
    world.database().execute(sql, [&parent, &json!({ "answered": answer }).to_string()]).unwrap();

    world.qcr(&["daemon", "start"]).ok();
    eventually("the command", || world.exists("log").then_some(()));
    world.qcr(&["session", "wait", &parent]).ok();
    assert_eq!(world.read("log"), "ran\n");
}

#[test]
fn a_sub_agent_whose_cancel_a_crash_cut_off_is_cancelled_at_the_next_start() {
    let world = World::asking();
    world.model.script([Reply::call("Task", json!({"task": "make x"})), Reply::shell("touch x")]);
    let parent = world.detach("delegate");
    world.question();
    let sql = "SELECT key, summary FROM sessions WHERE id != ?";
    let read = |row: &rusqlite::Row| Ok((row.get::<_, i64>(0)?, row.get::<_, String>(1)?));
    let (key, waiting) = world.database().query_row(sql, [&parent], read).unwrap();
    world.qcr(&["session", "cancel", &parent]).ok();
    let all_cancelled = || {
        let all = world.qcr(&["session", "list", "--all", "--json"]).json();
        let is_cancelled =
            |at: usize| all[at]["state"] == "idle" && all[at]["last_outcome"] == "cancelled";
        (is_cancelled(0) && is_cancelled(1)).then_some(())
    };
    eventually("both cancels", all_cancelled);
    world.kill_daemon();

    // As if the kill had come just before the sub-agent's.
    let db = world.database();
    db.execute(
        "DELETE FROM events WHERE session = ?1 AND cursor > ?2 ->> 'cursor'",
        (key, &waiting),
    )
    .unwrap();
    db.execute(
        "UPDATE sessions SET status = 'waiting', summary = ?2 WHERE key = ?1",
        (key, &waiting),
    )
    .unwrap();
    eventually("the sub-agent's cancel", all_cancelled);
    assert!(!world.exists("x"));
}
