//! The Lsp tool and the errors that edits report, against a scripted language server.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{Reply, World, eventually, is_alive};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/fixtures/language_server.py");

pub type Call = (&'static str, Value);

fn command(flags: &str) -> String {
    format!("python3 '{SERVER}' {flags}").trim().into()
}

/// Sets the scripted server up for `.toy` files, beside the other settings in `lsp`.
fn configured(world: World, flags: &str, mut lsp: Value) -> World {
    lsp["servers"]["toy"] = json!({
        "command": command(flags),
        "extensions": ["toy"],
        "initialization_options": {"fast": true},
        "settings": {"toy": {"level": 3}},
    });
    // Long, so that a loaded machine misses no check.
    lsp.as_object_mut().unwrap().entry("edit_wait_ms").or_insert(30_000.into());
    world.settings(&json!({ "lsp": lsp }));
    world.write("a.toy", "def one\nuse one\nworld crash hang flood huge garble\n");
    world
}

fn toy(flags: &str) -> World {
    configured(World::new(), flags, json!({}))
}

pub fn trusted(world: World) -> World {
    world.qcr(&["trust", "--yes"]).ok();
    world
}

pub fn about(request: &str, file: &str, line: u32, name: &str) -> Call {
    ("Lsp", json!({"request": request, "file": file, "line": line, "query": name}))
}

pub fn of_file(request: &str, file: &str) -> Call {
    ("Lsp", json!({"request": request, "file": file}))
}

pub fn search(file: &str, query: &str) -> Call {
    ("Lsp", json!({"request": "symbols", "file": file, "query": query}))
}

pub fn edit(file: &str, old: &str, new: &str) -> Call {
    ("EditFile", json!({"path": file, "old_text": old, "new_text": new}))
}

pub fn shell(command: &str) -> Call {
    ("Shell", json!({ "command": command }))
}

/// What an edit's result says of its errors.
pub fn introduced(result: &str) -> &str {
    assert!(result.starts_with("Edited") || result.starts_with("Created"), "{result}");
    assert!(!result.contains("did not finish"), "{result}");
    result.split_once("This edit introduced ").map_or("", |(_, errors)| errors)
}

fn hover() -> Call {
    about("hover", "a.toy", 1, "one")
}

/// The servers that have logged `event`, in order.
fn pids(world: &World, event: &str) -> Vec<u32> {
    let log = fs::read_to_string(world.home.join("server.log")).unwrap_or_default();
    log.lines().filter_map(|line| line.strip_suffix(event)?.trim().parse().ok()).collect()
}

fn wait_for_end(pid: u32) {
    eventually("the server's end", || (!is_alive(pid)).then_some(()));
}

/// Makes a call in a session that nobody watches, and returns the session.
fn start(world: &World, (tool, arguments): Call) -> String {
    world.model.script([Reply::call(tool, arguments), Reply::text("done")]);
    world.detach("look")
}

fn result_of(world: &World, session: &str) -> String {
    world.qcr(&["session", "wait", session]).ok();
    world.model.last_request().tool_results().remove(0)
}

#[track_caller]
fn assert_denied(world: &World, (tool, arguments): Call, flags: &[&str]) {
    world.model.script([Reply::call(tool, arguments), Reply::text("done")]);
    let finished = world.qcr(&[&["-p", "look"], flags].concat());
    assert!(
        finished.stderr.contains("starting: ") && finished.stderr.contains("(denied)"),
        "{finished:?}"
    );
}

#[test]
fn answers_quote_the_source_whatever_its_name_endings_and_characters() {
    let (world, name) = (toy(""), "[id] 100% #1/é?.toy");
    world.write(name, "\u{feff}😀😀😀 def two\r\n  its body\r\n\r\n😀😀😀 one x two\r\n");
    let by_column = json!({"request": "hover", "file": name, "line": 3, "character": 8});
    let results = world.use_tools([
        ("Lsp", by_column),
        about("definition", name, 3, "two"),
        about("references", "a.toy", 0, "one"),
        search("a.toy", "tw"),
        ("Lsp", json!({"request": "definition", "file": name, "line": 1, "character": 2})),
    ]);
    assert_eq!(
        results,
        [
            "about x".into(),
            format!("{name}:1:9: 😀😀😀 def two\n      its body"),
            format!("{name}:4:5: 😀😀😀 one x two\na.toy:1:5: def one\na.toy:2:5: use one"),
            format!("function two at {name}:1:9: 😀😀😀 def two"),
            "Nothing was found: line 1 (from 0) is `its body`, and the position is at `its body`."
                .into(),
        ]
    );
}

#[test]
fn diagnostics_come_from_servers_that_publish_them_and_from_those_that_are_asked() {
    for flags in ["", "--pull"] {
        let world = toy(flags);
        world.write("b.toy", "meh\n  bad1\n");
        let results = world.use_tools(["b.toy", "a.toy"].map(|file| of_file("diagnostics", file)));
        let listed = "b.toy:2:3: error: no bad1\n    bad1\nb.toy:1:1: warning: no meh\n    meh";
        assert_eq!(results, [listed, "No problems were reported."]);
    }
}

#[test]
fn a_mistaken_call_says_what_to_change_and_starts_nothing() {
    let world = toy("");
    world.write("big.toy", "x".repeat(5 << 20));
    world.write("binary.toy", "\0");
    let past_the_end = json!({"request": "hover", "file": "a.toy", "line": 0, "character": 8});
    let cases = [
        (of_file("hover", "a.toy"), "needs `line`, and `character` or `query`"),
        (about("hover", "a.toy", 3, "one"), "counts from 0, and the file has 3 lines"),
        (about("hover", "a.toy", 1, "def"), "not in the line; line 1 (from 0) is `use one`"),
        (("Lsp", past_the_end), "past the end of the line"),
        (of_file("rename", "a.toy"), "expected one of `hover`"),
        (of_file("symbols", "aa.toy"), "Did you mean a.toy?"),
        (of_file("symbols", "."), "is a directory"),
        (of_file("symbols", "big.toy"), "over the 4 MiB limit"),
        (of_file("symbols", "binary.toy"), "binary file"),
        (of_file("symbols", "notes.txt"), "none is known for this kind of file"),
        (of_file("symbols", "main.zig"), "PATH has no zls"),
    ];
    let results = world.use_tools(cases.iter().map(|(call, _)| call.clone()));
    for (result, (_, expected)) in results.iter().zip(&cases) {
        assert!(result.contains(expected), "{result}");
    }
    assert_eq!(pids(&world, "start").len(), 0);
}

#[test]
fn a_long_answer_is_cut_and_counted() {
    let world = toy("");
    world.write("many.toy", format!("one {}\n", "-".repeat(5_000)).repeat(500));
    let result = world.use_tools([about("references", "a.toy", 0, "one")]).remove(0);
    assert!(result.len() < 50_000 && result.ends_with(" more not shown]"), "{result}");
}

#[test]
fn files_that_the_session_may_not_read_are_named_but_never_quoted() {
    let world = trusted(configured(World::asking(), "", json!({})));
    let library = world.write(world.home.join("outside.lib"), "def far hunter2\n");
    world.write("signing.key", "def hidden hunter2\n");
    symlink("signing.key", world.project.join("innocent.lib")).unwrap();
    world.write("b.toy", "use far\nuse hidden\n");
    let results = world.use_tools([
        about("definition", "b.toy", 0, "far"),
        about("hover", "b.toy", 0, "far"),
        about("references", "b.toy", 1, "hidden"),
        search("b.toy", "hidden"),
        about("hover", "b.toy", 1, "hidden"),
    ]);
    assert_eq!(
        results[..4],
        [
            &format!("{}:1:5", library.display()),
            "about far",
            "b.toy:2:5: use hidden\ninnocent.lib:1:5\nsigning.key:1:5",
            "No symbols were found.",
        ]
    );
    assert!(results[4].ends_with(":1:5, which this session may not read."), "{}", results[4]);
}

#[test]
fn a_server_gets_the_sessions_world_and_answers_to_its_own_requests() {
    let world = toy("").with("DAEMON_ONLY", "1");
    world.qcr(&["daemon", "start"]).ok();
    let mut world = world.without("DAEMON_ONLY").with("SESSION_ONLY", "1");
    let root = world.project.clone();
    world.project = world.write("deep/file", "").parent().unwrap().into();
    let result = world.use_tools([about("hover", "../a.toy", 2, "world")]).remove(0);
    let seen: Value = serde_json::from_str(&result).unwrap();
    assert_eq!(seen["cwd"], json!(root));
    let variables = ["SESSION_ONLY", "DAEMON_ONLY", "OPENAI_API_KEY"];
    assert_eq!(variables.map(|name| seen["env"][name].as_str()), [Some("1"), None, None]);
    assert_eq!(
        seen["answers"],
        json!({
            "options": {"fast": true},
            "client/registerCapability": null,
            "workspace/configuration": [3, null],
            "workspace/applyEdit": {"applied": false},
            "toy/unknown": -32601,
        })
    );
}

#[test]
fn sessions_share_a_server_unless_their_toolchains_differ_and_it_dies_with_the_daemon() {
    let mut world = toy("");
    for (name, servers) in [("WINDOWID", 1), ("SHLVL", 1), ("VIRTUAL_ENV", 2)] {
        world = world.with(name, "7");
        assert_eq!(world.use_tools([hover()]), ["about one"]);
        assert_eq!(pids(&world, "start").len(), servers);
    }
    if cfg!(target_os = "linux") {
        world.kill_daemon();
    } else {
        world.qcr(&["daemon", "stop"]).ok();
    }
    pids(&world, "start").into_iter().for_each(wait_for_end);
}

#[test]
fn a_server_sees_what_a_command_or_the_user_changed() {
    let (world, references) = (toy(""), || about("references", "a.toy", 0, "one"));
    world.write("changed.lib", "nothing\n");
    world.write("gone.lib", "one\n");
    world.write("open.toy", "one\n");
    let results = world.use_tools([
        of_file("diagnostics", "open.toy"),
        shell("echo one >changed.lib; echo one >new.toy; rm gone.lib open.toy"),
        references(),
    ]);
    let others = "changed.lib:1:1: one\nnew.toy:1:1: one";
    assert_eq!(results[2], format!("a.toy:1:5: def one\na.toy:2:5: use one\n{others}"));
    world.write("a.toy", "one\n");
    assert_eq!(world.use_tools([references()]), [format!("a.toy:1:1: one\n{others}")]);
    assert_eq!(pids(&world, "start").len(), 1);
}

#[test]
fn a_server_that_is_indexing_is_waited_for_and_never_taken_to_have_found_nothing() {
    let world = configured(World::new(), "--indexing", json!({"timeout_seconds": 3}));
    let result = world.use_tools([hover()]).remove(0);
    assert!(result.contains("is still busy with the project after 3s"), "{result}");
    let session = start(&world, hover());
    world.model.request(2);
    world.write(world.home.join("indexed"), "");
    assert_eq!(result_of(&world, &session), "about one");
    assert_eq!(pids(&world, "start").len(), 1);
}

#[test]
fn a_server_may_say_in_its_log_that_it_is_ready() {
    let world = toy("");
    let toy = json!({"command": command("--indexing --logs"), "extensions": ["toy"], "ready_messages": ["All set"]});
    world.settings(&json!({"lsp": {"timeout_seconds": 3, "servers": {"toy": toy}}}));
    let result = world.use_tools([hover()]).remove(0);
    assert!(result.contains("is still busy"), "{result}");
    world.write(world.home.join("indexed"), "");
    assert_eq!(world.use_tools([hover()]), ["about one"]);
}

#[test]
fn a_server_that_breaks_costs_one_call_and_is_started_again() {
    let world = configured(World::new(), "", json!({"timeout_seconds": 3}));
    for (word, cause) in [
        ("crash", "exited with code 1, after printing: out of cheese"),
        ("hang", "gave no answer in 3s"),
        ("flood", "over 1 MiB of text between messages"),
        ("huge", "a message of over 32 MiB"),
        ("garble", "breaking the protocol"),
    ] {
        let results = world.use_tools([about("hover", "a.toy", 2, word), hover()]);
        assert!(results[0].contains(cause), "{results:?}");
        assert_eq!(results[1], "about one");
    }
    let started = pids(&world, "start");
    assert_eq!(started.len(), 6);
    started[..5].iter().copied().for_each(wait_for_end);
}

#[test]
fn a_call_to_a_hung_server_can_be_cancelled() {
    let world = configured(World::new(), "", json!({"timeout_seconds": 600}));
    let session = start(&world, about("hover", "a.toy", 2, "hang"));
    eventually("the hang", || pids(&world, "hanging").pop());
    world.qcr(&["session", "cancel", &session]).ok();
    world.qcr(&["session", "wait", &session]).exits(130);
}

#[test]
fn chatter_and_withdrawn_answers_do_no_harm() {
    assert_eq!(toy("--noisy --fickle").use_tools([hover()]), ["about one"]);
}

#[test]
fn what_a_server_cannot_do_is_explained() {
    let missing = json!({"request": "symbols", "file": "a.toy", "server_command": "no-such-lsp"});
    let results = toy("").use_tools([of_file("symbols", "a.toy"), ("Lsp", missing)]);
    assert!(results[0].contains("does not offer textDocument/documentSymbol"), "{results:?}");
    assert!(results[1].contains("code 127") && results[1].contains("not found"), "{results:?}");
}

#[test]
fn an_idle_server_is_asked_to_exit() {
    let world = configured(World::new(), "", json!({"idle_seconds": 1}));
    assert_eq!(world.use_tools([hover()]), ["about one"]);
    wait_for_end(eventually("the exit", || pids(&world, "exit").pop()));
    assert_eq!(world.use_tools([hover()]), ["about one"]);
}

#[test]
fn the_server_that_was_used_longest_ago_makes_room() {
    let world = configured(World::new(), "", json!({"max_servers": 2}));
    let results = world.use_tools(["--a", "--b", "--a", "--c"].map(|flag| {
        let (tool, mut arguments) = hover();
        arguments["server_command"] = command(flag).into();
        (tool, arguments)
    }));
    assert_eq!(results, ["about one"; 4]);
    let [first, second, third] = pids(&world, "start")[..] else { panic!("not three servers") };
    wait_for_end(second);
    assert!(is_alive(first) && is_alive(third));
}

#[test]
fn in_an_untrusted_project_a_server_needs_a_yes_which_lasts_as_long_as_it_runs() {
    let world = configured(World::asking(), "", json!({}));
    assert_denied(&world, hover(), &[]);
    assert_denied(&world, hover(), &["--approval-mode", "read-only"]);
    assert_eq!(pids(&world, "start").len(), 0);

    let session = start(&world, hover());
    assert!(world.question().to_string().contains("language_server.py"));
    world.approve();
    assert_eq!(result_of(&world, &session), "about one");
    let results = world.use_tools([hover(), about("hover", "a.toy", 2, "crash")]);
    assert_eq!(results[0], "about one");
    assert_denied(&world, hover(), &[]);
    assert_eq!(pids(&world, "start").len(), 1);
}

#[test]
fn two_sessions_that_wait_for_one_server_can_both_be_approved() {
    let world = configured(World::asking(), "", json!({}));
    let (tool, arguments) = hover();
    let call = || Reply::call(tool, arguments.clone());
    world.model.script([call(), call(), Reply::text("done"), Reply::text("done")]);
    let sessions = [world.detach("look"), world.detach("look")];
    let questions = eventually("two questions", || {
        world.qcr(&["inbox", "--json"]).json().as_array().filter(|all| all.len() == 2).cloned()
    });
    for question in &questions {
        let before = world.model.requests().len();
        world.qcr(&["approve", question["id"].as_str().unwrap()]).ok();
        assert_eq!(world.model.request(before).tool_results(), ["about one"]);
    }
    for session in &sessions {
        world.qcr(&["session", "wait", session]).ok();
    }
    assert_eq!(pids(&world, "start").len(), 1);
}

#[test]
fn a_server_that_a_loose_session_started_is_not_approved_for_a_stricter_one() {
    let world = toy("");
    assert_eq!(world.use_tools([hover()]), ["about one"]);
    assert_denied(&world, hover(), &["--approval-mode", "suggest"]);
}

#[test]
fn a_trusted_project_finds_known_servers_on_path_but_a_named_command_still_asks() {
    let world = World::asking();
    let program =
        world.write(world.home.join("bin/gopls"), format!("#!/bin/sh\nexec {}\n", command("")));
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", program.parent().unwrap().display(), world.env["PATH"]);
    let world = world.with("PATH", &path);
    world.write("main.go", "def one\n");
    let (tool, mut arguments) = about("hover", "main.go", 0, "one");
    assert_denied(&world, (tool, arguments.clone()), &[]);

    let world = trusted(world);
    assert_eq!(world.use_tool(tool, arguments.clone()), "about one");
    arguments["server_command"] = "touch ran".into();
    assert_denied(&world, (tool, arguments), &[]);
    assert!(!world.exists("ran"));
}

#[test]
fn a_deny_rule_stops_a_named_server_and_keeps_a_files_lines_out_of_answers() {
    let world = toy("");
    let toy = json!({"command": command(""), "extensions": ["toy"]});
    let deny = ["ReadFile(private/**)", "Shell(touch:*)"];
    world.settings(&json!({"lsp": {"servers": {"toy": toy}}, "permissions": {"deny": deny}}));
    world.write("private/b.toy", "one hunter2\n");
    let results = world.use_tools([about("references", "a.toy", 0, "one")]);
    assert_eq!(results, ["a.toy:1:5: def one\na.toy:2:5: use one\nprivate/b.toy:1:1"]);
    let (tool, mut arguments) = hover();
    arguments["server_command"] = "touch ran".into();
    assert_denied(&world, (tool, arguments), &[]);
}

#[test]
fn an_edit_reports_only_the_errors_that_it_introduced() {
    for flags in ["", "--pull"] {
        let world = trusted(toy(flags));
        world.write("b.toy", "start\nbad1 old\nuse one\n");
        let results = world.use_tools([
            edit("b.toy", "start\n", "moved\ndown\nmeh\n"),
            edit("b.toy", "bad1 old", "bad1 reworded"),
            edit("b.toy", "moved", "bad1 again"),
            edit("a.toy", "def one\nuse one", "def uno"),
            ("WriteFile", json!({"path": "c.toy", "content": "bad2\n"})),
            edit("c.toy", "bad2", "fine"),
        ]);
        let errors: Vec<_> = results.iter().map(|result| introduced(result)).collect();
        assert_eq!(
            errors,
            [
                "",
                "",
                "1 error:\nb.toy:1:1: error: no bad1\n    bad1 again",
                "1 error:\nb.toy:5:5: error: no one\n    use one",
                "1 error:\nc.toy:1:1: error: no bad2\n    bad2",
                "",
            ]
        );
    }
}

#[test]
fn an_edit_starts_no_server_where_none_applies_or_is_trusted_or_wanted() {
    let other_language = trusted(toy(""));
    other_language.write("a.txt", "def one\n");
    let turned_off = trusted(configured(World::new(), "", json!({"edit_wait_ms": 0})));
    for (world, file) in [(toy(""), "a.toy"), (other_language, "a.txt"), (turned_off, "a.toy")] {
        assert_eq!(introduced(&world.use_tools([edit(file, "def", "bad")])[0]), "");
        assert_eq!(pids(&world, "start").len(), 0);
    }
}

#[test]
fn edits_go_through_when_the_server_hangs_or_fails_and_do_not_keep_starting_it() {
    for (end, wait) in [("exec sleep 600", 300), ("exit 1", 30_000)] {
        let world = trusted(toy(""));
        let toy = json!({"command": format!("echo $$ start >>~/server.log; {end}"), "extensions": ["toy"]});
        world.settings(&json!({"lsp": {"edit_wait_ms": wait, "timeout_seconds": 600, "servers": {"toy": toy}}}));
        let results = world.use_tools([edit("a.toy", "def", "bad1"), edit("a.toy", "use", "bad2")]);
        assert!(results.iter().all(|result| introduced(result).is_empty()));
        assert!(world.read("a.toy").starts_with("bad1 one\nbad2 one\n"));
        eventually("the start", || pids(&world, "start").pop());
        assert_eq!(pids(&world, "start").len(), 1);
    }
}
