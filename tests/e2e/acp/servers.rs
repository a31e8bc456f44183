//! The MCP servers that an editor brings.

use std::fs;

use serde_json::{Value, json};

use super::editor::Editor;
use crate::support::{Model, Reply, World, eventually, is_alive};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/fixtures/mcp_scripted.py");
const SECRET: &str = "hush-${HOME}-4711";

fn result(world: &World, editor: &mut Editor, call: Reply) -> String {
    world.model.script([call, Reply::text("Done.")]);
    editor.turn("go");
    world.model.last_request().tool_results().pop().unwrap()
}

fn assert_not_stored(world: &World) {
    for file in fs::read_dir(world.qcr_home()).unwrap().map(|entry| entry.unwrap().path()) {
        let bytes = fs::read(&file).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains(SECRET), "{file:?}");
    }
}

#[test]
fn a_program_serves_that_session_alone_and_its_secrets_stay_private() {
    let world = World::new();
    world.settings(&json!({"env": {"persist": ["QCR_SESSION_MCP_SERVERS"]}}));
    let mut editor = Editor::start(&world);
    let env = json!([{"name": "OWN", "value": SECRET}]);
    editor.new_session(json!([
        {"name": "ed", "command": "python3", "args": [SERVER], "env": env},
        {"name": "gone", "command": "/no/such/program", "args": [], "env": []},
        {"type": "sse", "name": "old", "url": world.model.url, "headers": []},
    ]));
    editor.update("available_commands_update", "mcp__ed__greet");
    assert!(
        editor.said().contains("gone") && editor.said().contains("not SSE"),
        "{}",
        editor.said()
    );
    let pid = world.pid_from("started");

    assert!(!result(&world, &mut editor, Reply::shell("env")).contains("hush"));
    assert!(!world.use_tool("mcp__ed__echo", json!({})).contains("echo {}"));
    let echo = || Reply::call("mcp__ed__echo", json!({}));
    assert!(result(&world, &mut editor, echo()).contains("echo {}"));
    assert_eq!(world.pid_from("started"), pid);

    // A shell that resumes the session brings its own variables, and the servers stay.
    world.model.script([echo(), Reply::text("Done.")]);
    world.qcr(&["-p", "go", "--resume", &editor.session]).ok();
    assert!(world.model.last_request().tool_results().pop().unwrap().contains("echo {}"));
    assert_not_stored(&world);

    fs::remove_file(world.project.join("started")).unwrap();
    world.kill_daemon();
    let seen = result(&world, &mut editor, Reply::call("mcp__ed__where", json!({})));
    assert!(seen.contains(&format!("{} unset {SECRET} unset", world.project.display())), "{seen}");
    let pid = world.pid_from("started");
    editor.ok("session/close", json!({}));
    eventually("the server's end", || (!is_alive(pid)).then_some(()));
}

#[test]
fn an_http_server_gets_its_headers() {
    let (world, server) = (World::new(), Model::start());
    server.respond(|request| {
        let result: Value = match request.body["method"].as_str()? {
            "server/discover" => json!({
                "resultType": "complete", "supportedVersions": ["2026-07-28"],
                "capabilities": {"tools": {}}, "ttlMs": 0, "cacheScope": "private",
            }),
            "tools/list" => {
                json!({"tools": [{"name": "check", "inputSchema": {"type": "object"}}]})
            }
            _ => {
                let text = format!("signed in: {}", request.headers["x-key"] == SECRET);
                json!({"content": [{"type": "text", "text": text}]})
            }
        };
        Some(Reply::json(
            200,
            &json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}),
        ))
    });
    let mut editor = Editor::start(&world);
    let headers = json!([{"name": "X-Key", "value": SECRET}]);
    editor.new_session(
        json!([{"type": "http", "name": "web", "url": server.url, "headers": headers}]),
    );
    let seen = result(&world, &mut editor, Reply::call("mcp__web__check", json!({})));
    assert!(seen.contains("signed in: true"), "{seen}");
    assert_not_stored(&world);
}
