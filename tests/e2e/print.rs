//! `qcr -p`: its formats, its exit statuses and its complaints.

use std::io::Write;
use std::net::TcpListener;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Reply, Running, World, eventually, is_alive};

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_turn_reads_edits_and_runs_a_command() {
    let world = World::new();
    world.write("add.sh", "echo $(($1 - $2))\n");
    world.model.script([
        Reply::stream()
            .say("Let me look.")
            .calling(0, "a", "ReadFile", r#"{"path": "add.sh"}"#)
            .finish("tool_calls"),
        Reply::call(
            "EditFile",
            json!({"path": "add.sh", "old_text": "$1 - $2", "new_text": "$1 + $2"}),
        ),
        Reply::shell("sh add.sh 20 22"),
        Reply::text("Fixed."),
    ]);
    let run = world.qcr(&["-p", "fix the failing test"]).exits(0);

    assert_eq!(run.stdout, "Fixed.\n", "a pipe gets only the final answer");
    assert_eq!(run.stderr, "• ReadFile add.sh\n• EditFile add.sh\n• Shell sh add.sh 20 22\n");
    let request = world.model.last_request();
    request.assert_valid();
    assert_eq!(request.tool_results()[2].trim(), "42");
    assert_eq!((request.method.as_str(), request.path.as_str()), ("POST", "/v1/chat/completions"));
    assert_eq!(request.headers["authorization"], format!("Bearer {}", World::KEY));
    assert_eq!(world.sessions()[0]["title"], "fix the failing test");
}

#[test]
fn piped_input_follows_the_prompt_and_attaches_nothing() {
    let world = World::new();
    world.write("named.txt", "named by the user");
    world.write("piped.txt", "named by the pipe");
    world.model.script([Reply::text("ok")]);
    let mut run =
        Running::start(world.command(&["-p", "explain, see @named.txt."]).stdin(Stdio::piped()));
    run.stdin().write_all(b"\xef\xbb\xbferror in @piped.txt\n").unwrap();
    run.finish().ok();

    let said = world.model.last_request().said_by("user").remove(0);
    assert!(said.contains("explain, see @named.txt.\n\nerror in @piped.txt\n"), "{said}");
    assert!(said.contains("named by the user") && !said.contains("named by the pipe"), "{said}");
}

#[test]
fn a_prompt_may_look_like_a_subcommand_or_an_option() {
    let world = World::new();
    for prompt in ["inbox", "- [ ] first\n- [ ] second", "--- a/x\n+++ b/x"] {
        world.model.script([Reply::text("ok")]);
        assert_eq!(world.qcr(&["-p", prompt]).ok(), "ok\n");
        assert!(world.model.last_request().said_by("user")[0].ends_with(prompt));
    }
}

#[test]
fn without_a_terminal_a_bare_prompt_runs_one_turn() {
    let world = World::new();
    world.model.script([Reply::text("hello")]);
    assert_eq!(world.qcr(&["say hello"]).ok(), "hello\n");
}

#[test]
fn json_is_one_result_object() {
    let world = World::new();
    world.model.script([Reply::shell("true"), Reply::text("done")]);
    let result = world.qcr(&["-p", "go", "--output-format", "json"]).json();
    let expected = json!({
        "type": "result", "subtype": "success", "is_error": false, "result": "done", "num_turns": 2,
        "stop_reason": "end_turn", "total_cost_usd": null, "permission_denials": [],
        "session_id": world.sessions()[0]["id"],
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(result.get(key), Some(value), "{key}");
    }
    assert_eq!(
        (&result["usage"]["input_tokens"], &result["usage"]["output_tokens"]),
        (&json!(200), &json!(20))
    );
}

#[test]
fn json_reports_failures_too() {
    let world = World::new();
    world.model.script([Reply::shell("true")]);
    let run = world.qcr(&["-p", "go", "--output-format", "json", "--max-turns", "1"]).exits(3);
    let result = &lines(&run.stdout)[0];
    assert_eq!(
        (&result["subtype"], &result["is_error"]),
        (&json!("error_max_turns"), &json!(true))
    );
    assert!(result.get("result").is_none() && result["errors"][0].is_string());

    let run = world.qcr(&["-p", "go", "--output-format", "json", "--resume", "nothing"]).exits(1);
    assert_eq!(lines(&run.stdout)[0]["subtype"], "error_during_execution");
}

#[test]
fn stream_json_has_a_line_for_each_message() {
    let world = World::new();
    let thinking = Reply::stream()
        .delta(json!({"reasoning_content": "hm"}))
        .say("do")
        .say("ne")
        .finish("stop");
    world.model.script([Reply::shell("echo hi"), thinking]);
    let flags = ["--output-format", "stream-json", "--verbose", "--include-partial-messages"];
    let (partial, whole): (Vec<_>, Vec<_>) =
        lines(&world.qcr(&[&["-p", "go"], &flags[..]].concat()).ok())
            .into_iter()
            .partition(|line| line["type"] == "stream_event");

    let kinds: Vec<_> = whole.iter().map(|line| line["type"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["system", "assistant", "user", "assistant", "result"]);
    assert!(whole[0]["tools"].as_array().unwrap().contains(&json!("Shell")));
    let (call, result) = (&whole[1]["message"]["content"][0], &whole[2]["message"]["content"][0]);
    assert_eq!(call["input"], json!({"command": "echo hi"}));
    assert_eq!(call["id"], result["tool_use_id"]);
    assert_eq!(
        whole[3]["message"]["content"],
        json!([{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "done"}])
    );
    let streamed: String =
        partial.iter().filter_map(|line| line["event"]["delta"]["text"].as_str()).collect();
    assert_eq!(streamed, "done");
}

#[test]
fn a_detached_turn_can_be_waited_for_shown_and_deleted() {
    let world = World::new();
    world.model.script([
        Reply::shell("echo $$ > pid; until [ -e go ]; do sleep 0.01; done"),
        Reply::text("all done"),
    ]);
    let id = world.detach("take your time");
    world.pid_from("pid");
    world.qcr(&["session", "delete", &id]).fails_with(1, &["still has work", "qcr session cancel"]);

    let waiting = world.spawn(&["session", "wait", &id[..8]]);
    world.write("go", "");
    waiting.finish().ok();
    let shown = world.qcr(&["session", "show", "Take your time"]).ok();
    assert!(shown.contains("> take your time") && shown.ends_with("all done\n"), "{shown}");
    assert_eq!(
        world.qcr(&["session", "show", &id, "--json"]).json()["messages"].as_array().unwrap().len(),
        4
    );

    world.qcr(&["session", "delete", &id]).ok();
    assert_eq!(world.sessions(), [] as [Value; 0]);
}

#[test]
fn an_interrupt_cancels_the_turn_and_its_command() {
    for signal in [Signal::INT, Signal::TERM] {
        let world = World::new();
        world.model.script([Reply::shell("echo $$ > pid; sleep 300")]);
        let run = world.spawn(&["-p", "go"]);
        let command = world.pid_from("pid");
        run.signal(signal);
        run.finish().exits(130);
        eventually("the command's end", || (!is_alive(command)).then_some(()));
        world.qcr(&["session", "wait", "go"]).fails_with(130, &["cancelled"]);
    }
}

#[test]
fn an_ephemeral_daemon_keeps_nothing_and_dies_with_its_client() {
    let world = World::new();
    world.settings(&json!({"custom_instructions": "Answer in Latin."}));
    let leftovers = || std::fs::read_dir(world.root.join("tmp")).unwrap().count();
    world.model.script([Reply::text("salve")]);
    assert_eq!(world.qcr(&["-p", "hello", "--ephemeral"]).ok(), "salve\n");
    assert!(world.model.last_request().text.contains("Answer in Latin."));
    assert_eq!(leftovers(), 0);

    world.model.script([Reply::shell("echo $PPID > daemon; echo $$ > command; sleep 300")]);
    let run = world.spawn(&["-p", "hello", "--ephemeral"]);
    let pids = [world.pid_from("daemon"), world.pid_from("command")];
    run.signal(Signal::KILL);
    eventually("the daemon's end", || (!pids.into_iter().any(is_alive)).then_some(()));
    assert_eq!(leftovers(), 0);
    assert!(!world.qcr_home().join("qcr.db").exists());
}

#[test]
fn a_wrong_key_is_one_line_and_the_prompt_is_kept() {
    let world = World::new();
    world.model.script([Reply::error(401, &format!("Incorrect API key provided: {}", World::KEY))]);
    let run = world.qcr(&["-p", "remember me"]);
    assert!(!run.stderr.contains(World::KEY), "{run:?}");
    run.fails_with(1, &["Incorrect API key", "OPENAI_API_KEY"]);

    world.model.script([Reply::text("ok")]);
    world.qcr(&["-p", "again", "--continue"]).ok();
    assert!(world.model.last_request().text.contains("remember me"));
}

#[test]
fn an_unreachable_host_is_one_line() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let world = World::new().with("QCR_API_BASE", &format!("http://{closed}/v1"));
    world.qcr(&["-p", "hello"]).fails_with(1, &[&closed, "refused"]);
}

#[test]
fn with_no_provider_it_says_how_to_set_one_up() {
    let world = ["QCR_PROVIDER", "QCR_MODEL", "QCR_API_BASE", "OPENAI_API_KEY"]
        .into_iter()
        .fold(World::new(), World::without);
    world.qcr(&["-p", "hello"]).fails_with(1, &["no provider", "OPENAI_API_KEY"]);
    assert!(world.sessions().is_empty());
}

#[test]
fn an_unknown_id_is_one_line() {
    let world = World::new();
    for command in ["show", "wait", "cancel", "delete"] {
        world.qcr(&["session", command, "abc123"]).fails_with(1, &["abc123", "qcr session list"]);
    }
    world.qcr(&["session", "delete", ""]).fails_with(1, &["no session matches"]);
    world.qcr(&["approve", "abc123"]).fails_with(1, &["abc123", "qcr inbox"]);
    world.qcr(&["-p", "hi", "--continue"]).fails_with(1, &["no session to continue"]);
}

#[test]
fn wrong_usage_exits_with_2() {
    let world = World::new();
    world.qcr(&["-p"]).fails_with(2, &["no prompt"]);
    world.qcr(&["-p", "one", "two"]).fails_with(2, &["quotes"]);
    world.qcr(&["-p", "hi", "--approval-mode", "yolo"]).exits(2);
    world.qcr(&["-p", "hi", "--max-turns", "0"]).exits(2);
    world.qcr(&["-p", "hi", "--ephemeral", "--detach"]).exits(2);
}

#[test]
fn endless_piped_input_is_refused() {
    let world = World::new();
    let endless = std::fs::File::open("/dev/zero").unwrap();
    Running::start(world.command(&["-p", "hi"]).stdin(endless))
        .finish()
        .fails_with(1, &["over 8 MiB"]);
}

#[test]
fn terminal_controls_in_progress_lines_are_shown_not_obeyed() {
    let world = World::new();
    world.model.script([Reply::shell("true \x1b]0;title\x07"), Reply::text("ok")]);
    assert_eq!(
        world.qcr(&["-p", "go"]).stderr.lines().next(),
        Some("• Shell true \\x1b]0;title\\x07")
    );
}

#[test]
fn a_cancelled_turns_result_counts_what_it_used() {
    let world = World::new();
    world.model.script([Reply::shell("echo $$ > pid; sleep 300")]);
    let run = world.spawn(&["-p", "go", "--output-format", "json"]);
    world.pid_from("pid");
    run.signal(Signal::TERM);
    let result = &lines(&run.finish().exits(130).stdout)[0];
    assert_eq!((&result["num_turns"], &result["usage"]["input_tokens"]), (&json!(1), &json!(100)));
}

#[test]
fn a_closed_output_does_not_hide_a_failure() {
    let world = World::new();
    world.model.script([Reply::error(401, "no")]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = world.command(&["-p", "go", "--output-format", "json"]).stdout(writer).output();
    assert_eq!(output.unwrap().status.code(), Some(1));
}
