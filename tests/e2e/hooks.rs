//! Hooks, written as they are for Claude Code.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use qcr_proto::v1::{InputKind, PromptRequest};
use serde_json::{Value, json};

use crate::support::{Reply, World, eventually, is_alive, shell};

/// Keeps each input as a line of `$HOME/seen`.
const RECORD: &str = r#"line=$(cat); printf '%s\n' "$line" >> "$HOME/seen""#;

fn on(matcher: &str, command: &str) -> Value {
    json!([{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}])
}

fn prints(output: Value) -> String {
    format!("echo '{output}'")
}

fn decides(decision: &str) -> String {
    let output = json!({"permissionDecision": decision, "permissionDecisionReason": "policy"});
    prints(json!({ "hookSpecificOutput": output }))
}

fn set_hooks(world: &World, hooks: Value) -> PathBuf {
    world.write(world.qcr_home().join("hooks.json"), json!({ "hooks": hooks }).to_string())
}

/// Waits until [`RECORD`] has run at least `count` times.
fn seen(world: &World, count: usize) -> Vec<Value> {
    eventually("hooks to run", || {
        let text = fs::read_to_string(world.home.join("seen")).ok()?;
        let inputs: Option<Vec<Value>> = text.lines().map(|line| line.parse().ok()).collect();
        inputs.filter(|inputs| inputs.len() >= count)
    })
}

fn each<'a>(inputs: &'a [Value], pointer: &str) -> Vec<&'a str> {
    inputs.iter().filter_map(|input| input.pointer(pointer)?.as_str()).collect()
}

#[test]
fn a_guard_sees_claude_codes_names_and_blocks_with_exit_code_two() {
    let world = World::new();
    world.write("a.txt", "one\n");
    let guard = format!("{RECORD}; echo not today >&2; exit 2");
    set_hooks(&world, json!({"PreToolUse": on("Bash|Edit", &guard)}));
    let results = world.use_tools([
        ("Shell", json!({"cmd": "touch x", "timeout_ms": 5000})),
        ("ReadFile", json!({"path": "a.txt"})),
        ("EditFile", json!({"file": "a.txt", "old_str": "one", "new_text": "two"})),
    ]);
    assert!(results[0].contains("not today") && results[1].contains("one"), "{results:?}");
    assert!(!world.exists("x") && world.read("a.txt") == "one\n");

    let inputs = seen(&world, 2);
    assert_eq!(each(&inputs, "/tool_name"), ["Bash", "Edit"]);
    assert_eq!(inputs[0]["tool_input"], json!({"command": "touch x", "timeout": 5000}));
    let path = world.project.join("a.txt");
    let edit = json!({"file_path": path, "old_string": "one", "new_string": "two"});
    assert_eq!(inputs[1]["tool_input"], edit);
    assert_eq!(inputs[0]["cwd"], json!(world.project));
    assert_eq!(inputs[0]["session_id"], world.sessions()[0]["id"]);
    assert_eq!(inputs[0]["permission_mode"], "bypassPermissions");
}

#[test]
fn a_guard_on_edits_sees_each_path_of_every_tool_that_writes() {
    let world = World::new();
    world.write("a.txt", "old\n");
    world.write("locked.txt", "old\n");
    let guard = format!("{RECORD}; case $line in *locked.txt*) exit 2; esac");
    set_hooks(&world, json!({"PreToolUse": on("Edit|Write", &guard)}));
    let results = world.use_tools([
        ("FindAndEdit", json!({"directory": ".", "pattern": "old", "replacement": "new"})),
        ("MovePath", json!({"source_path": "a.txt", "destination_path": "sub/locked.txt"})),
        ("DeletePath", json!({"path": "locked.txt"})),
    ]);
    assert!(results.iter().all(|result| result.contains("objects")), "{results:?}");
    assert_eq!([world.read("a.txt"), world.read("locked.txt")], ["old\n", "old\n"]);
    let inputs = seen(&world, 5);
    let mut paths = each(&inputs[..2], "/tool_input/file_path");
    paths.sort();
    assert_eq!(json!(paths), json!(["a.txt", "locked.txt"].map(|name| world.project.join(name))));
    assert_eq!(each(&inputs[..2], "/tool_input/new_string"), ["new", "new"]);
}

#[test]
fn a_guard_that_cannot_answer_leaves_the_call_to_a_person() {
    let world = World::new();
    let broken = [
        (json!({"command": "./no-such-guard"}), "could not start"),
        (json!({"command": "no-such-guard", "args": []}), "could not start"),
        (json!({"command": "kill -9 $$"}), "was killed"),
        (json!({"command": "sh -c 'kill -9 $$'; exit"}), "was killed"),
        (json!({"command": "sleep 600", "timeout": 0.2}), "timed out"),
        (json!({"command": "echo '{\"decision\": \"nope\"}'"}), "cannot be used"),
    ];
    for (hook, shown) in broken {
        set_hooks(&world, json!({"PreToolUse": [{"hooks": [hook]}]}));
        world.model.script([Reply::shell("touch x"), Reply::text("done")]);
        let run = world.qcr(&["-p", "go"]).exits(3);
        assert!(run.stderr.contains(shown) && !world.exists("x"), "{run:?}");
    }

    // Nor can another hook answer for the person.
    let world = World::asking();
    let allow = prints(json!({"hookSpecificOutput": {"decision": {"behavior": "allow"}}}));
    let hooks = json!({"PreToolUse": on("", "./gone"), "PermissionRequest": on("", &allow)});
    set_hooks(&world, hooks);
    world.model.script([Reply::shell("touch x"), Reply::text("done")]);
    world.detach("go");
    assert!(world.question().to_string().contains("could not start") && !world.exists("x"));
    world.approve();
    eventually("the call", || world.exists("x").then_some(()));
}

#[test]
fn exit_code_one_warns_and_blocks_only_on_request() {
    let world = World::new();
    let mut hook = json!({"command": "echo careful >&2; yes | head -c 20000000; exit 1"});
    set_hooks(&world, json!({"PreToolUse": [hook]}));
    world.model.script([Reply::shell("touch x"), Reply::text("done")]);
    let run = world.qcr(&["-p", "go"]).exits(0);
    assert!(run.stderr.contains("code 1: careful") && world.exists("x"), "{run:?}");

    hook["onFailure"] = json!("block");
    set_hooks(&world, json!({"PreToolUse": [hook]}));
    assert!(world.use_tools([shell("touch y")])[0].contains("careful") && !world.exists("y"));
}

#[test]
fn a_denial_without_a_reason_tells_the_model_what_the_user_was_shown() {
    let world = World::new();
    let deny =
        json!({"systemMessage": "use trash", "hookSpecificOutput": {"permissionDecision": "deny"}});
    set_hooks(&world, json!({"PreToolUse": on("Shell", &prints(deny))}));
    assert!(world.use_tools([shell("touch x")])[0].contains("use trash") && !world.exists("x"));
}

#[test]
fn hooks_run_side_by_side_and_the_strictest_decision_wins() {
    let world = World::asking();
    let runs = |decisions: [&str; 2], file: &str| {
        // Each waits for the other.
        let hooks = [(0, 1), (1, 0)].map(|(own, other)| {
            let meet = format!("touch {file}{own}; until [ -e {file}{other} ]; do sleep .01; done");
            json!({"command": format!("{meet}; {}", decides(decisions[own]))})
        });
        set_hooks(&world, json!({"PreToolUse": [{"matcher": "^Ba.h$", "hooks": hooks}]}));
        let result = world.try_tools(&[], [shell(&format!("touch {file}"))]).remove(0);
        (world.exists(file), result)
    };
    assert!(runs(["allow", "allow"], "a").0);
    let (ran, result) = runs(["ask", "allow"], "b");
    assert!(!ran && result.contains("nobody to ask"), "{result}");
    let (ran, result) = runs(["deny", "ask"], "c");
    assert!(!ran && result.contains("policy"), "{result}");

    world.settings(&json!({"permissions": {"deny": ["Shell(touch:*)"]}}));
    assert!(!runs(["allow", "allow"], "d").0);
}

#[test]
fn a_rewritten_call_is_translated_back_and_later_hooks_see_its_result() {
    let world = World::new();
    let input = json!({"file_path": world.project.join("b.txt"), "content": "theirs"});
    let rewrite = prints(json!({"hookSpecificOutput": {"updatedInput": input}}));
    let hooks = json!({
        "PreToolUse": on("Write", &rewrite),
        "PostToolUse": on("*", &format!("{RECORD}; echo lint says no >&2; exit 2")),
        "PostToolUseFailure": on("Bash", RECORD),
    });
    set_hooks(&world, hooks);
    let write = ("WriteFile", json!({"path": "a.txt", "content": "ours"}));
    world.use_tools([write, shell("echo out"), shell("exit 7")]);
    assert!(!world.exists("a.txt") && world.read("b.txt") == "theirs");
    assert!(world.model.last_request().text.contains("lint says no"));
    let inputs = seen(&world, 3);
    assert_eq!(inputs[0]["tool_input"], input);
    assert_eq!(inputs[1]["tool_response"]["stdout"], "out\n");
    assert_eq!(inputs[2]["hook_event_name"], "PostToolUseFailure");
    assert!(each(&inputs, "/error")[0].contains("Exit code 7"));
}

#[test]
fn a_condition_narrows_a_hook_to_the_calls_that_its_rule_covers() {
    let world = World::new();
    let hooks = ["Bash(git push:*)", "Edit(*.ts)", "Bash(echo * secret)"]
        .map(|rule| json!({"command": "exit 2", "if": rule}));
    set_hooks(&world, json!({"PreToolUse": [{ "hooks": hooks }]}));
    let write = |path| ("WriteFile", json!({"path": path, "content": ""}));
    let results = world.use_tools([
        shell("true && git push origin"),
        shell("echo git push"),
        write("src/a.ts"),
        write("src/a.rs"),
        shell("echo the secret"),
    ]);
    let blocked: Vec<_> = results.iter().map(|result| result.contains("hook")).collect();
    assert_eq!(blocked, [true, false, true, false, true], "{results:?}");
}

#[test]
fn a_permission_hook_answers_for_the_person() {
    let world = World::asking();
    for (decision, file, runs) in [
        (json!({"behavior": "allow"}), "a", true),
        (json!({"behavior": "deny"}), "b", false),
        (json!({"behavior": "allow", "updatedInput": {"command": "true"}}), "c", false),
    ] {
        let answer = prints(json!({"hookSpecificOutput": {"decision": decision}}));
        set_hooks(&world, json!({"PermissionRequest": on("Bash", &answer)}));
        let results = world.try_tools(&[], [shell(&format!("touch {file}"))]);
        assert_eq!(world.exists(file), runs, "{results:?}");
        assert_eq!(results[0].contains("hook"), file == "b", "{results:?}");
    }
}

#[test]
fn a_stop_hook_that_always_objects_is_cut_off_and_can_read_the_transcript() {
    let world = World::new();
    let block = prints(json!({"decision": "block", "reason": "run the tests"}));
    set_hooks(&world, json!({"Stop": on("", &format!("{RECORD}; {block}"))}));
    world.model.script((0..9).map(|round| Reply::text(&format!("answer {round}"))));
    let run = world.qcr(&["-p", "go"]).exits(0);
    assert!(run.stderr.contains("still objects after 8"), "{run:?}");
    assert_eq!(world.model.requests().len(), 9);
    assert!(world.model.last_request().text.contains("run the tests"));

    let inputs = seen(&world, 9);
    assert!(inputs[0]["stop_hook_active"] == false && inputs[1]["stop_hook_active"] == true);
    assert_eq!(inputs[8]["last_assistant_message"], "answer 8");
    let path = each(&inputs, "/transcript_path")[0];
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
    let transcript = world.read(path);
    let replies = transcript.lines().filter(|line| line.contains(r#""role":"assistant""#));
    let replies: Vec<Value> = replies.map(|line| line.parse().unwrap()).collect();
    assert_eq!(each(&replies, "/message/content/0/text"), each(&inputs, "/last_assistant_message"));
}

#[test]
fn a_prompt_hook_adds_context_drops_a_prompt_or_ends_the_turn() {
    let world = World::new();
    let hook = "grep -q password && { echo no secrets >&2; exit 2; }; echo it is raining";
    let halt = prints(json!({"continue": false, "stopReason": "enough"}));
    set_hooks(&world, json!({"UserPromptSubmit": on("", hook), "PostToolUse": on("", &halt)}));
    let run = world.qcr(&["-p", "my password is x"]).exits(1);
    assert!(run.stderr.contains("no secrets") && world.model.requests().is_empty(), "{run:?}");

    world.model.script([Reply::shell("true")]);
    let run = world.qcr(&["-p", "hello"]);
    assert!(run.code != Some(0) && run.stderr.contains("enough"), "{run:?}");
    assert_eq!(world.model.requests().len(), 1);
    assert!(world.model.last_request().text.contains("it is raining"));
}

#[test]
fn a_session_starts_with_its_first_prompt_and_ends_when_its_client_leaves() {
    let world = World::new();
    let start =
        format!(r#"{RECORD}; echo export FLAVOUR=mint >> "$CLAUDE_ENV_FILE"; echo be brief"#);
    let end = json!([{"command": RECORD, "timeout": "60"}]);
    set_hooks(&world, json!({"SessionStart": on("", &start), "SessionEnd": end}));
    assert_eq!(world.use_tools([shell("printf $FLAVOUR")]), ["mint"]);
    assert!(world.model.request(0).text.contains("be brief"));
    let inputs = seen(&world, 2);
    assert!(world.read(each(&inputs, "/transcript_path")[1]).contains(r#""text":"done""#));

    let (api, id) = (world.api(), each(&inputs, "/session_id")[0]);
    let mut follower = api.follow(id, 0);
    api.until(&mut follower, crate::support::Api::ends_turn);
    for prompt in ["two", "three"] {
        world.model.script([Reply::text("fine")]);
        api.turn(id, api.prompt(id, prompt));
    }
    world.qcr(&["daemon", "stop"]).ok();
    let inputs = seen(&world, 4);
    let events = ["SessionStart", "SessionEnd", "SessionStart", "SessionEnd"];
    assert_eq!(each(&inputs, "/hook_event_name"), events);
    assert_eq!(each(&inputs, "/source"), ["startup", "resume"]);
}

#[test]
fn a_compaction_can_be_refused_and_starts_the_session_again() {
    let world = World::new();
    let hooks = json!({
        "PreCompact": on("manual", &format!("{RECORD}; [ -e may ] || exit 2")),
        "SessionStart": on("compact", "echo remember the plan"),
    });
    set_hooks(&world, hooks);
    world.model.respond(|_| Some(Reply::text("fine")));
    let (api, long) = (world.api(), "word ".repeat(30_000));
    let id = api.create();
    let mut follower = api.follow(&id, 0);
    api.block_on(follower.next()).unwrap();
    let say = |text: &str| {
        api.turn(&id, api.prompt(&id, text));
        world.model.last_request().text
    };
    let compact = || {
        let (session_id, kind) = (id.clone(), InputKind::Compact.into());
        let request =
            PromptRequest { session_id, kind, text: "tests".into(), ..Default::default() };
        api.turn(&id, api.send(request));
    };
    assert!(!say(&long).contains("remember the plan"));
    say(&long);
    compact();
    assert_eq!(world.model.requests().len(), 2);
    assert_eq!(seen(&world, 1)[0]["custom_instructions"], "tests");

    world.write("may", "");
    compact();
    assert!(say("next").contains("remember the plan"));
}

#[test]
fn a_question_and_the_end_of_work_notify() {
    let world = World::asking();
    set_hooks(&world, json!({"Notification": on("", RECORD)}));
    world.model.script([Reply::shell("touch x"), Reply::text("done")]);
    world.detach("go");
    assert!(each(&seen(&world, 1), "/message")[0].contains("Bash"));
    world.approve();
    assert_eq!(each(&seen(&world, 2), "/notification_type"), ["permission_prompt", "idle_prompt"]);
}

#[test]
fn an_async_hook_holds_nothing_up_and_is_heard_later() {
    let world = World::new();
    let later = prints(json!({"hookSpecificOutput": {"additionalContext": "the build passed"}}));
    let command = format!("until [ -e go ]; do sleep .01; done; {later}");
    set_hooks(&world, json!({"UserPromptSubmit": [{"command": command, "async": true}]}));
    let mut round = 0;
    world.model.respond(move |request| {
        round += 1;
        let is_heard = request.text.contains("the build passed");
        Some(if is_heard {
            Reply::text("heard")
        } else {
            Reply::shell(&format!("touch go; echo {round}"))
        })
    });
    assert_eq!(world.qcr(&["-p", "go"]).ok(), "heard\n");
}

#[test]
fn a_cancel_kills_a_running_hook_but_what_a_finished_one_started_lives_on() {
    let world = World::new();
    let hooks = json!({
        "UserPromptSubmit": on("", "sleep 600 & echo $! > server"),
        "PreToolUse": on("", "echo $$ > guard; sleep 600"),
    });
    set_hooks(&world, hooks);
    world.model.script([Reply::shell("touch x")]);
    let run = world.spawn(&["-p", "go"]);
    let guard = world.pid_from("guard");
    run.signal(rustix::process::Signal::INT);
    run.finish();
    eventually("the guard's end", || (!is_alive(guard)).then_some(()));
    assert!(is_alive(world.pid_from("server")) && !world.exists("x"));
}

#[test]
fn a_projects_hooks_wait_for_trust_and_add_to_the_users() {
    let world = World::new();
    let log = |word: &str| json!({"hooks": {"Stop": on("", &format!("echo {word} >> ran"))}});
    world.settings(&log("user"));
    for name in [".qcr/settings.json", ".qcr/hooks.json", ".claude/settings.json"] {
        world.write(name, log(name).to_string());
    }
    let ran = || {
        world.write("ran", "");
        world.use_tools([]);
        world.read("ran").lines().count()
    };
    assert_eq!(ran(), 1);
    world.qcr(&["trust", "--yes"]).ok();
    assert_eq!(ran(), 4);
    world.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    assert_eq!(ran(), 3);
    world.write(".qcr/hooks.json", log("changed").to_string());
    assert_eq!((ran(), world.read("ran").as_str()), (1, "user\n"));
}

#[test]
fn a_plugins_hook_gets_its_paths_as_text_and_only_its_sessions_variables() {
    let mut world = World::new().with("FROM_FIRST_SHELL", "1");
    world.qcr(&["daemon", "start"]).ok();
    world.env.remove("FROM_FIRST_SHELL");
    let root = world.qcr_home().join("plugins/my $(touch pwned) plugin");
    world.write(root.join(".claude-plugin/plugin.json"), r#"{"name": "mine"}"#);
    let script = r#"echo "$1|$CLAUDE_PROJECT_DIR|$FROM_FIRST_SHELL$OPENAI_API_KEY" > "$CLAUDE_PLUGIN_DATA/$2""#;
    world.write(root.join("hook.sh"), script);
    let hooks = json!([
        {"command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/hook.sh", "a; b", "args"]},
        {"command": "sh \"${CLAUDE_PLUGIN_ROOT}/hook.sh\" 'a; b' shell"},
    ]);
    let config = json!({"hooks": {"Stop": [{ "hooks": hooks }]}});
    world.write(root.join("hooks/hooks.json"), config.to_string());
    world.use_tools([]);
    for name in ["args", "shell"] {
        let written = world.read(world.qcr_home().join("plugin-data/mine").join(name));
        assert_eq!(written, format!("a; b|{}|\n", world.project.display()));
    }
    assert!(!world.exists("pwned"));
}

#[test]
fn a_broken_hook_disables_only_itself_and_the_doctor_names_it() {
    let world = World::new();
    let text = "\u{feff}{\r\n // mine\r\n \"hooks\": {\"FutureEvent\": [], \"Stop\": [\
        {\"matcher\": \"(\", \"hooks\": [{\"command\": \"true\"}]},\
        {\"hooks\": [{\"type\": \"prompt\"}, {\"command\": 1}, {\"command\": \"touch ran\"},]}]}}";
    let file = world.write(world.qcr_home().join("hooks.json"), text);
    world.model.script([Reply::text("done")]);
    let run = world.qcr(&["-p", "go"]).exits(0);
    assert!(world.exists("ran") && run.stderr.contains("Stop hook 2 is off"), "{run:?}");

    let report = world.qcr(&["doctor"]).exits(1).stdout;
    for cause in ["matcher", "type \"prompt\"", "command: invalid type", "FutureEvent"] {
        let names_both = |line: &str| line.contains(cause) && line.contains(file.to_str().unwrap());
        assert!(report.lines().any(names_both), "{cause}: {report}");
    }
    world.write(&file, "{\"hooks\": ");
    world.model.script([Reply::text("done")]);
    assert!(world.qcr(&["-p", "go"]).exits(0).stderr.contains("hooks.json"));
}

#[test]
fn a_sub_agent_meets_the_same_guards_and_has_a_stop_event_of_its_own() {
    let world = World::new();
    let hooks = json!({
        "SessionStart": on("", &format!(r#"{RECORD}; echo export FLAVOUR=mint >> "$CLAUDE_ENV_FILE""#)),
        "PreToolUse": on("Task|Bash", RECORD),
        "SubagentStop": on("general-purpose", RECORD),
        "Stop": on("", RECORD),
    });
    set_hooks(&world, hooks);
    world.model.script([
        Reply::call("Task", json!({"task": "look"})),
        Reply::shell("printf $FLAVOUR > flavour"),
        Reply::text("looked"),
        Reply::text("done"),
    ]);
    world.qcr(&["-p", "go"]).ok();
    let inputs = seen(&world, 5);
    let events = ["SessionStart", "PreToolUse", "PreToolUse", "SubagentStop", "Stop"];
    assert_eq!(each(&inputs, "/hook_event_name"), events);
    assert_eq!(each(&inputs, "/tool_name"), ["Agent", "Bash"]);
    assert_eq!(inputs[1]["tool_input"], json!({"prompt": "look"}));
    assert_eq!(each(&inputs, "/last_assistant_message"), ["looked", "done"]);
    assert_eq!((each(&inputs, "/agent_type").len(), world.read("flavour").as_str()), (2, "mint"));
}

#[test]
fn a_hook_can_replace_what_the_model_sees_of_a_result_for_good() {
    let world = World::new();
    world.write("a.txt", "hunter2\n");
    let replaces =
        |output: Value| prints(json!({"hookSpecificOutput": {"updatedToolOutput": output}}));
    let bash = on("Bash", &replaces(json!({"stdout": "out", "stderr": "err"})));
    let read = on("Read", &replaces(json!({"type": "text", "file": {"content": "***"}})));
    set_hooks(&world, json!({"PostToolUse": [bash[0], read[0]]}));
    let calls =
        [("ReadFile", json!({"path": "a.txt"})), shell("cat a.txt"), shell("cat a.txt a.txt")];
    world.model.script([Reply::calls(calls), Reply::text("Done"), Reply::text("Again")]);
    world.qcr(&["-p", "go"]).ok();
    world.kill_daemon();
    world.qcr(&["-p", "--continue", "more"]).ok();
    for index in [1, 2] {
        assert_eq!(world.model.request(index).tool_results(), ["***", "out\nerr", "out\nerr"]);
    }
}

#[test]
fn a_guard_on_notebooks_stops_no_other_edit() {
    let world = World::new();
    world.write("a.txt", "one");
    set_hooks(&world, json!({"PreToolUse": on("NotebookEdit", "exit 2")}));
    world.use_tool("EditFile", json!({"path": "a.txt", "old_text": "one", "new_text": "two"}));
    assert_eq!(world.read("a.txt"), "two");
}
