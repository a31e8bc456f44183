//! The tools that act on the session itself, and the way to deferred ones.

use serde_json::{Value, json};

use crate::support::{Reply, World};

#[test]
fn the_todo_list_is_replaced_whole_and_outlives_the_daemon() {
    let world = World::new();
    let list = |items: Value| ("TodoWrite", json!({ "todos": items }));
    let results = world.use_tools([
        list(json!([{"id": "1", "content": "old", "status": "pending"}])),
        list(json!([{"content": "new", "status": "in_progress", "activeForm": "Doing new"}])),
        list(json!([{"id": "1", "content": "a", "status": "pending"}, {"id": "1", "content": "b", "status": "pending"}])),
    ]);
    assert!(
        results[1].ends_with("[→] new") && results[2].contains("repeats the id"),
        "{results:?}"
    );
    world.kill_daemon();
    let todos = world.api().session("use the tools").todos;
    assert_eq!(todos.iter().map(|todo| todo.content.as_str()).collect::<Vec<_>>(), ["new"]);
}

#[test]
fn a_deferred_tool_is_found_by_search_and_runs_either_way() {
    let world = World::new();
    world.settings(&json!({"oracle": {"model": "wise"}}));
    world
        .model
        .respond(|request| (request.body["model"] == "wise").then(|| Reply::text("think twice")));
    let question = json!({"query": "is it sound?", "context": "the plan"});
    let results = world.use_tools([
        ("ToolSearch", json!({"query": "second opinion"})),
        ("ToolSearch", json!({"query": "zzzz"})),
        ("CallTool", json!({"name": "Oracle", "arguments": question})),
        ("CallTool", json!({"name": "Oracle", "arguments": question.to_string()})),
        ("Oracle", question.clone()),
        ("CallTool", json!({"name": "Oracle", "query": "outside"})),
    ]);
    let found: Value = serde_json::from_str(results[0].lines().next().unwrap()).unwrap();
    assert_eq!(
        (&found["name"], &found["parameters"]["required"]),
        (&json!("Oracle"), &json!(["query"]))
    );
    assert!(results[1].contains("Oracle: "), "{results:?}");
    assert_eq!(results[2..5], ["think twice"; 3]);
    assert!(results[5].contains("Invalid arguments"), "{results:?}");

    let requests = world.model.requests();
    assert_eq!(requests[3].said_by("user"), ["the plan\n\nis it sound?"]);
    assert!(
        !requests[0].body["tools"].to_string().contains("Oracle")
            && requests[0].said_by("system")[0].contains("Oracle")
    );
    assert_eq!(requests[0].body["tools"], world.model.last_request().body["tools"]);
    assert_eq!(world.sessions()[0]["usage"]["input_tokens"], 100 * requests.len());
}

#[test]
fn the_gate_and_clients_see_the_call_inside_call_tool() {
    let world = World::asking();
    world.model.script([Reply::call(
        "CallTool",
        json!({"name": "Shell", "arguments": {"command": "touch x"}}),
    )]);
    world.detach("go");
    let question = world.question();
    assert_eq!(
        (&question["tool"], &question["arguments"]),
        (&json!("Shell"), &json!({"command": "touch x"}))
    );
    assert!(!world.exists("x"));
}
