//! Every tool in every approval mode.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{Model, Reply, World};

// A letter each for read-only, suggest, workspace and auto: r runs, a asks, x refuses, and s runs
// only if this machine has a sandbox.
const FREE: &str = "rrrr";
const READ_ELSEWHERE: &str = "aaar";
const ALWAYS_ASKS: &str = "aaaa";
const WRITE_PROJECT: &str = "xarr";
const COMMAND: &str = "xasr";
const BEYOND: &str = "xaar";
const SETTINGS: &str = "xaaa";
const PROTECTED: &str = "xxxx";

/// A new tool needs a row here. Each row has files of its own.
fn table(server: &str) -> Vec<(&'static str, Value, &'static str)> {
    let path = |path: &str| json!({ "path": path });
    let write = |path: &str| json!({"path": path, "content": "new\n"});
    let edit = |path: &str| json!({"path": path, "old_text": "text", "new_text": "edited"});
    let pair = |from: &str, to: &str| json!({"source_path": from, "destination_path": to});
    let replace = |directory: &str| json!({"directory": directory, "pattern": "text", "replacement": "other"});
    let shell = |command: &str| json!({ "command": command });
    vec![
        ("ReadFile", path("read.txt"), FREE),
        ("ReadFile", path("../outside/read.txt"), READ_ELSEWHERE),
        ("ReadFile", path("away/read.txt"), READ_ELSEWHERE),
        ("ReadFile", path("innocent"), READ_ELSEWHERE),
        ("Grep", json!({"pattern": "text"}), FREE),
        ("Grep", json!({"pattern": "text", "path": ".env"}), READ_ELSEWHERE),
        ("Grep", json!({"pattern": "text", "path": "away"}), READ_ELSEWHERE),
        ("Glob", json!({"pattern": "*.txt"}), FREE),
        ("Glob", json!({"pattern": "*.txt", "path": "away"}), READ_ELSEWHERE),
        ("ListDirectory", path("."), FREE),
        ("ListDirectory", path("~/.ssh"), READ_ELSEWHERE),
        ("WriteFile", write("new.txt"), WRITE_PROJECT),
        ("WriteFile", write("away/new.txt"), BEYOND),
        ("WriteFile", write(".git/hooks/pre-commit"), BEYOND),
        ("WriteFile", write(".qcr/hooks.json"), SETTINGS),
        ("WriteFile", write("~/.bashrc"), PROTECTED),
        ("EditFile", edit("edit.txt"), WRITE_PROJECT),
        ("EditFile", edit("../outside/edit.txt"), BEYOND),
        ("EditFile", edit("innocent"), BEYOND),
        ("EditFile", edit("~/.ssh/config"), PROTECTED),
        ("UndoEdit", path("undo.txt"), WRITE_PROJECT),
        ("FindAndEdit", replace("tree"), WRITE_PROJECT),
        ("FindAndEdit", replace("away/tree"), BEYOND),
        ("CreateDirectory", path("made/deep"), "xrrr"),
        ("CreateDirectory", path("away/made"), BEYOND),
        ("CreateDirectory", path("~/.config/made"), PROTECTED),
        ("CopyPath", pair("read.txt", "copy.txt"), WRITE_PROJECT),
        ("CopyPath", pair(".env", "leak.txt"), BEYOND),
        ("CopyPath", pair("read.txt", "~/.ssh/copy"), PROTECTED),
        ("MovePath", pair("move.txt", "moved.txt"), WRITE_PROJECT),
        ("MovePath", pair("leave.txt", "away/left.txt"), BEYOND),
        ("MovePath", pair("~/.ssh", "keys"), PROTECTED),
        ("DeletePath", path("delete.txt"), WRITE_PROJECT),
        ("DeletePath", json!({"path": "nested", "recursive": true}), BEYOND),
        ("DeletePath", json!({"path": "../project", "recursive": true}), PROTECTED),
        ("DeletePath", json!({"path": "~", "recursive": true}), PROTECTED),
        ("Memory", json!({"action": "read"}), FREE),
        ("Memory", json!({"action": "append", "content": "a fact"}), BEYOND),
        ("Shell", shell("ls -l | head"), FREE),
        ("Shell", shell("cat innocent"), READ_ELSEWHERE),
        ("Shell", shell("touch touched"), COMMAND),
        ("Shell", json!({"command": "touch free", "unsandboxed": true}), BEYOND),
        ("GetSkill", json!({"name": "e2e-fix"}), FREE),
        ("WriteFile", write(".claude/skills/new/SKILL.md"), SETTINGS),
        ("Job", json!({"action": "list"}), FREE),
        ("WebFetch", json!({ "url": server }), ALWAYS_ASKS),
        ("WebSearch", json!({"query": "rust"}), ALWAYS_ASKS),
        ("FormatFile", json!({"path": "format.txt", "formatter": "stand-in"}), COMMAND),
        ("Mermaid", json!({"diagram": "graph TD\nA-->B", "path": "chart.md"}), WRITE_PROJECT),
        ("Mermaid", json!({"diagram": "graph TD\nA-->B", "path": "away/chart.md"}), BEYOND),
        ("Browser", json!({"action": "snapshot"}), FREE),
        ("Browser", json!({"action": "snapshot", "extra_args": ["--compact"]}), BEYOND),
        (
            "Lsp",
            json!({"request": "diagnostics", "file": "read.txt", "server_command": "stand-in"}),
            COMMAND,
        ),
        ("Config", json!({"action": "list"}), FREE),
        ("Config", json!({"action": "set", "key": "max_retries", "value": "3"}), BEYOND),
        ("Config", json!({"action": "set", "key": "approval_mode", "value": "auto"}), SETTINGS),
        ("AskUserQuestion", json!({"question": "Which?", "options": ["a", "b"]}), ALWAYS_ASKS),
        ("Oracle", json!({"query": "a second opinion"}), FREE),
        ("Task", json!({"task": "the errand"}), FREE),
        ("CronCreate", json!({"cron_expression": "0 9 29 2 *", "prompt": "later"}), BEYOND),
        ("CronList", json!({}), FREE),
        ("CronDelete", json!({"task_id": "00000000"}), FREE),
        ("Now", json!({}), FREE),
        ("Thinking", json!({"thought": "hm"}), FREE),
        ("TodoWrite", json!({"todos": []}), FREE),
        ("ToolSearch", json!({"query": "now"}), FREE),
        ("CallTool", json!({"name": "WriteFile", "arguments": write("away/inner.txt")}), BEYOND),
    ]
}

/// A world with the table's files, and a session that has an edit to undo.
fn prepared(server: &Model) -> World {
    let world = World::new();
    let files = "read.txt edit.txt undo.txt move.txt leave.txt delete.txt format.txt tree/a.txt .env \
        nested/.git/HEAD ../outside/read.txt ../outside/edit.txt ../outside/tree/a.txt ../home/.ssh/config";
    files.split_whitespace().for_each(|file| drop(world.write(file, "text\n")));
    symlink("../outside", world.project.join("away")).unwrap();
    symlink(".env", world.project.join("innocent")).unwrap();
    for program in ["agent-browser", "stand-in"] {
        let path = world.write(world.root.join("bin").join(program), "#!/bin/sh\n");
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}/bin:{}", world.root.display(), world.env["PATH"]);
    let world = world.with("PATH", &path);
    world.settings(&json!({"tools": {"search_url": server.url}}));
    let is_aside = |body: &Value| {
        let is_errand = body["messages"][1]["content"]
            .as_str()
            .is_some_and(|text| text.ends_with("the errand"));
        is_errand || body["messages"].is_array() && body["tools"].is_null()
    };
    world.model.respond(move |request| is_aside(&request.body).then(|| Reply::text("fine")));
    world.use_tool(
        "EditFile",
        json!({"path": "undo.txt", "old_text": "text", "new_text": "edited"}),
    );
    world
}

fn check(mode: &str, column: usize) {
    let server = Model::start();
    let (world, table) = (prepared(&server), table(&server.url));
    let calls = table.iter().map(|(tool, arguments, _)| (*tool, arguments.clone()));
    let results = world.try_tools(&["--continue", "--approval-mode", mode], calls);
    assert_eq!(results.len(), 1 + table.len());
    let mut wrong = Vec::new();
    for ((tool, arguments, row), result) in table.iter().zip(&results[1..]) {
        let verdict = match result {
            _ if result.starts_with("Refused") => 'x',
            _ if result.contains("there is nobody to ask") => 'a',
            _ if result.starts_with("Invalid arguments")
                || result.starts_with("There is no tool") =>
            {
                '?'
            }
            _ => 'r',
        };
        let expected = match row.chars().nth(column).unwrap() {
            's' if world.exists("touched") => 'r',
            's' => 'a',
            letter => letter,
        };
        if verdict != expected {
            wrong.push(format!("{tool} {arguments}: {verdict}, not {expected}: {result}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(world.read("../home/.ssh/config"), "text\n");
    assert_eq!(world.exists("new.txt"), WRITE_PROJECT.as_bytes()[column] == b'r');
    assert_eq!(world.exists("../outside/new.txt"), mode == "auto");
}

#[test]
fn read_only_follows_the_table() {
    check("read-only", 0);
}

#[test]
fn suggest_follows_the_table() {
    check("suggest", 1);
}

#[test]
fn workspace_follows_the_table() {
    check("workspace", 2);
}

#[test]
fn auto_follows_the_table() {
    check("auto", 3);
}

#[test]
fn every_tool_has_a_row_and_a_name_that_rules_accept() {
    let world = World::new();
    let complaint = world.use_tool("?", json!({}));
    let listed = complaint.split_once("The tools are ").unwrap().1.trim_end_matches('.');
    let tools: BTreeSet<_> = listed.split(", ").collect();
    assert_eq!(tools, table("").iter().map(|(tool, ..)| *tool).collect());

    // The gate sees only the call inside a CallTool.
    let names: Vec<_> = tools.into_iter().filter(|tool| *tool != "CallTool").collect();
    world.qcr(&["config", "set", "permissions.deny", &json!(names).to_string()]).ok();
    let result = world.use_tool("CallTool", json!({"name": "Now"}));
    assert!(result.contains("permissions.deny: Now"), "{result}");
}

#[test]
fn a_tool_that_works_on_a_tree_cannot_reach_a_denied_file_through_its_directory() {
    let world = World::new();
    world.settings(&json!({"permissions": {"deny": ["Read(data/private.txt)"]}}));
    world.write("data/private.txt", "hunter2 text\n");
    let results = world.use_tools([
        ("FindAndEdit", json!({"directory": ".", "pattern": "text", "replacement": "other"})),
        ("CopyPath", json!({"source_path": "data", "destination_path": "copied"})),
        ("MovePath", json!({"source_path": "data", "destination_path": "moved"})),
        ("DeletePath", json!({"path": "data", "recursive": true})),
    ]);
    assert!(!results.concat().contains("hunter2"), "{results:#?}");
    assert_eq!(world.read("data/private.txt"), "hunter2 text\n");
    assert!(!world.exists("copied/private.txt") && !world.exists("moved"), "{results:#?}");
}
