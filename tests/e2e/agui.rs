//! AG-UI, event by event.

use std::collections::HashSet;

use qcr_proto::v1::{ApprovalMode, InputKind, PromptRequest, SessionOptions, UpdateSessionRequest};
use serde_json::{Value, json};

use crate::support::{Events, Gate, Http, Reply, World, eventually, is_alive};

/// An image of 2 by 2 pixels, as far as its header goes.
pub const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAIAAAA=";

/// A run's input. The text serves as the message's id too.
pub fn prompt(thread: &str, text: &str) -> Value {
    let id: String = text.chars().take(40).collect();
    json!({"threadId": thread, "runId": "r", "messages": [{"id": id, "role": "user", "content": text}]})
}

fn rejoin(thread: &str) -> Value {
    json!({"threadId": thread, "runId": "r", "messages": []})
}

fn resume(thread: &str, interrupt: &Value, payload: Value) -> Value {
    let entry = json!({"interruptId": interrupt["id"], "status": "resolved", "payload": payload});
    json!({"threadId": thread, "runId": "r", "messages": [], "resume": [entry]})
}

fn start(http: &Http, input: &Value) -> Events {
    http.post("/ag-ui/run", input).events()
}

/// A whole run, which must be well formed.
pub fn finish(http: &Http, input: &Value) -> Vec<Value> {
    checked(start(http, input).collect())
}

fn until(events: &mut Events, wanted: &str) -> Vec<Value> {
    let mut seen = Vec::new();
    while seen.last().is_none_or(|event| kind(event) != wanted) {
        seen.push(events.next().unwrap_or_else(|| panic!("no {wanted} in {seen:#?}")));
    }
    seen
}

fn checked(events: Vec<Value>) -> Vec<Value> {
    let is_end = |event: &&Value| ["RUN_FINISHED", "RUN_ERROR"].contains(&kind(event));
    assert_eq!(kind(&events[0]), "RUN_STARTED");
    assert_eq!(events.iter().filter(is_end).collect::<Vec<_>>(), [end(&events)], "{events:#?}");
    let mut open = HashSet::new();
    for event in &events[1..events.len() - 1] {
        let Some((family, part)) = kind(event).rsplit_once('_') else { continue };
        let id = ["toolCallId", "messageId", "stepName"].map(|key| event[key].as_str());
        let is_sound = match part {
            "START" | "STARTED" => open.insert((family, id)),
            "CONTENT" | "ARGS" => open.contains(&(family, id)),
            "END" | "FINISHED" => open.remove(&(family, id)),
            _ => true,
        };
        assert!(is_sound, "{event} in {events:#?}");
    }
    assert!(open.is_empty(), "{open:?}");
    events
}

fn kind(event: &Value) -> &str {
    event["type"].as_str().unwrap()
}

fn all<'a>(events: &'a [Value], wanted: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| kind(event) == wanted).collect()
}

fn end(events: &[Value]) -> &Value {
    events.last().unwrap()
}

fn interrupt(events: &[Value]) -> Value {
    assert_eq!(end(events)["outcome"]["type"], "interrupt", "{events:#?}");
    end(events)["outcome"]["interrupts"][0].clone()
}

fn deltas(events: &[Value], wanted: &str) -> String {
    all(events, wanted).iter().map(|event| event["delta"].as_str().unwrap()).collect()
}

pub fn said(events: &[Value]) -> String {
    deltas(events, "TEXT_MESSAGE_CONTENT")
}

/// The last snapshot's talk, as "role: text".
fn history(events: &[Value]) -> Vec<String> {
    let messages = all(events, "MESSAGES_SNAPSHOT").pop().unwrap()["messages"].as_array().unwrap();
    let line = |it: &Value| Some(format!("{}: {}", it["role"].as_str()?, it["content"].as_str()?));
    messages.iter().filter_map(line).collect()
}

fn cancel(http: &Http, thread: &str) -> Value {
    http.post(&format!("/ag-ui/threads/{thread}/cancel"), &json!({})).send().json()
}

#[test]
fn a_turn_streams_its_reasoning_text_calls_steps_and_state() {
    let world = World::new();
    let arguments = json!({"path": "a.txt", "content": "new\n"}).to_string();
    let first = Reply::stream().delta(json!({"reasoning_content": "Hm."})).say("Writing. ");
    let first =
        first.calling(0, "c1", "WriteFile", &arguments).finish_with_usage("tool_calls", 10, 2);
    world.model.script([first, Reply::stream().say("Done.").finish_with_usage("stop", 20, 3)]);
    let mut input = prompt("t", "write it");
    input["context"] = json!([{"description": "Open page", "value": "/settings"}]);
    input["resume"] = Value::Null;
    let events = finish(&world.serve(), &input);

    assert_eq!(deltas(&events, "REASONING_MESSAGE_CONTENT"), "Hm.");
    assert_eq!(said(&events), "Writing. Done.");
    assert_eq!(deltas(&events, "TOOL_CALL_ARGS"), arguments);
    let result = all(&events, "TOOL_CALL_RESULT")[0];
    assert!(
        result["toolCallId"] == "c1" && result["metadata"]["diff"].to_string().contains("+new")
    );
    assert_eq!(all(&events, "STEP_STARTED").len(), 2);
    let state = &all(&events, "STATE_SNAPSHOT").pop().unwrap()["snapshot"];
    assert_eq!((&state["status"], &state["id"]), (&json!("idle"), &world.sessions()[0]["id"]));
    assert_eq!(end(&events)["outcome"], json!({"type": "success"}));
    assert_eq!(end(&events)["usage"][0]["inputTokens"], 30);
    assert!(world.model.request(0).said_by("user").concat().contains("Open page: /settings"));
}

#[test]
fn an_approval_interrupts_the_run_and_a_resume_can_be_repeated() {
    let world = World::asking();
    world.model.script([Reply::shell("echo ran >> log"), Reply::text("done")]);
    let http = world.serve();
    let mut input = prompt("t", "run it");
    input["forwardedProps"] = json!({"approvalMode": "auto"});
    input["state"] = json!({"mode": "auto"});
    let events = finish(&http, &input);
    let asked = interrupt(&events);
    assert_eq!(asked["toolCallId"], all(&events, "TOOL_CALL_START")[0]["toolCallId"]);
    assert_eq!(interrupt(&finish(&http, &rejoin("t"))), asked);
    for (input, code) in [
        (prompt("t", "something else"), "interrupt_open"),
        (resume("t", &json!({"id": "unknown"}), json!({"approved": true})), "bad_resume"),
        (resume("t", &asked, json!({"approved": "yes"})), "bad_resume"),
        (resume("t", &asked, json!({"approved": true, "editedArgs": {}})), "bad_resume"),
    ] {
        assert_eq!(end(&finish(&http, &input))["code"], code);
    }
    assert!(!world.exists("log"));

    let yes = resume("t", &asked, json!({"approved": true}));
    let events = finish(&http, &yes);
    assert!(all(&events, "TOOL_CALL_START").is_empty());
    assert_eq!(all(&events, "TOOL_CALL_RESULT")[0]["toolCallId"], asked["toolCallId"]);
    assert_eq!(said(&events), "done");
    assert_eq!(end(&finish(&http, &yes))["outcome"]["type"], "success");
    assert_eq!(world.read("log"), "ran\n");
}

#[test]
fn a_refusal_and_an_answer_in_words_reach_the_model() {
    let world = World::asking();
    let ask = Reply::call("AskUserQuestion", json!({"question": "Which?", "options": ["a", "b"]}));
    world.model.script([Reply::shell("touch x"), ask, Reply::shell("touch y")]);
    let http = world.serve();
    let asked = interrupt(&finish(&http, &prompt("t", "go")));
    let no = resume("t", &asked, json!({"approved": false, "reason": "not now"}));
    let asked = interrupt(&finish(&http, &no));
    assert_eq!((&asked["reason"], &asked["message"]), (&json!("input_required"), &json!("Which?")));
    let asked = interrupt(&finish(&http, &resume("t", &asked, json!({"answer": "the second"}))));
    let results = world.model.last_request().tool_results();
    assert!(results[0].contains("not now") && results[1].contains("the second"), "{results:?}");

    let mut abandon = rejoin("t");
    abandon["resume"] = json!([{"interruptId": asked["id"], "status": "cancelled"}]);
    assert_eq!(end(&finish(&http, &abandon))["outcome"]["type"], "cancelled");
    assert!(!world.exists("x") && !world.exists("y"));
}

#[test]
fn a_terminals_session_is_a_thread_and_the_first_answer_wins() {
    let world = World::asking();
    world.model.script([Reply::shell("echo ran | tee log"), Reply::text("done")]);
    let (id, http) = (world.detach("from a terminal"), world.serve());
    let events = finish(&http, &rejoin(&id));
    let listed = &http.get("/ag-ui/threads").send().json()["threads"][0];
    assert_eq!((&listed["id"], &listed["status"]), (&json!(id), &json!("waiting")));
    world.approve();
    world.qcr(&["session", "wait", &id]).ok();
    let late = finish(&http, &resume(&id, &interrupt(&events), json!({"approved": false})));
    assert_eq!(end(&late)["outcome"]["type"], "success");
    let history = history(&late);
    assert_eq!([&history[0], &history[3]], ["user: from a terminal", "assistant: done"]);
    assert!(history[2].starts_with("tool: ran"), "{history:?}");
}

#[test]
fn a_caller_gets_no_looser_mode_from_a_session_and_changes_no_rules() {
    let world = World::asking();
    world.model.script([Reply::text("hello"), Reply::shell("touch x")]);
    let id = world.qcr(&["-p", "hi", "--detach", "--approval-mode", "auto"]).ok();
    world.qcr(&["session", "wait", id.trim()]).ok();
    let http = world.serve();
    interrupt(&finish(&http, &prompt(id.trim(), "now touch")));
    assert!(!world.exists("x"));

    let settings = json!({"path": ".qcr/settings.json", "content": "{}"});
    let config = json!({"action": "set", "key": "approval_mode", "value": "auto"});
    for (tool, arguments) in [("WriteFile", settings), ("Config", config)] {
        world.model.script([Reply::call(tool, arguments)]);
        let asked = interrupt(&finish(&http, &prompt(tool, "loosen")));
        let events = finish(&http, &resume(tool, &asked, json!({"approved": true})));
        assert!(end(&events)["message"].as_str().unwrap().contains("qcr approve"), "{events:?}");
        assert_eq!(interrupt(&finish(&http, &rejoin(tool))), asked);
    }
}

#[test]
fn a_plan_is_an_interrupt_that_a_caller_can_accept_only_within_the_served_mode() {
    let world = World::new();
    world.model.script([Reply::text("1. Do it"), Reply::text("done")]);
    let (api, http) = (world.api(), world.serve_with(&["--approval-mode", "suggest"]));
    let id = api.create();
    let (text, kind) = ("plan it".into(), InputKind::Plan.into());
    let plan = PromptRequest { session_id: id.clone(), text, kind, ..Default::default() };
    api.call(plan, |rpc, q| async move { rpc.sessions().prompt(q).await }).unwrap();
    let yes = resume(&id, &interrupt(&finish(&http, &rejoin(&id))), json!({"approved": true}));
    assert!(end(&finish(&http, &yes))["message"].to_string().contains("qcr approve"));
    world.serve_with(&["--approval-mode", "auto"]);
    assert!(said(&finish(&http, &yes)).ends_with("done"));
}

#[test]
fn a_dropped_connection_leaves_the_turn_running_and_a_retry_rejoins_it() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([Reply::stream().say("Half").wait(&gate).say(" and half").finish("stop")]);
    let (http, input) = (world.serve(), prompt("t", "go"));
    until(&mut start(&http, &input), "TEXT_MESSAGE_CONTENT");
    let mut again = start(&http, &input);
    let mut events = until(&mut again, "TEXT_MESSAGE_CONTENT");
    gate.open();
    events.extend(again);
    let events = checked(events);
    assert_eq!(
        (history(&events), said(&events)),
        (vec!["user: go".into()], "Half and half".into())
    );
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn a_cancel_stops_the_command_and_ends_every_run_that_follows_it() {
    let world = World::new();
    world.model.script([Reply::shell("echo $$ > pid; echo started; sleep 600")]);
    let http = world.serve();
    let mut first = start(&http, &prompt("t", "go"));
    let mut events = until(&mut first, "CUSTOM");
    assert_eq!(end(&events)["value"]["delta"], "started\n");
    let second = start(&http, &rejoin("t"));
    assert_eq!(cancel(&http, "t"), json!({"cancelled": true}));
    events.extend(first);
    for events in [checked(events), checked(second.collect())] {
        assert_eq!(end(&events)["outcome"]["type"], "cancelled");
    }
    let pid = world.pid_from("pid");
    eventually("the command's end", || (!is_alive(pid)).then_some(()));
    assert_eq!(cancel(&http, "t"), json!({"cancelled": false}));
}

#[test]
fn a_retried_attempt_is_taken_back_and_a_failure_ends_in_one_error() {
    let (world, gate) = (World::new(), Gate::default());
    world
        .model
        .script([Reply::stream().say("Wrong start").wait(&gate), Reply::error(400, "no good")]);
    let mut run = start(&world.serve(), &prompt("t", "go"));
    let mut events = until(&mut run, "TEXT_MESSAGE_CONTENT");
    gate.open();
    events.extend(run);
    let events = checked(events);
    assert_eq!(history(&events), ["user: go"]);
    assert_eq!((kind(end(&events)), &end(&events)["code"]), ("RUN_ERROR", &json!("turn_failed")));
    assert!(end(&events)["message"].as_str().unwrap().contains("no good"));
}

#[test]
fn a_prompt_waits_its_turn_and_rewound_turns_leave_the_history() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([Reply::stream().wait(&gate).say("one").finish("stop"), Reply::text("two")]);
    let (id, http) = (world.detach("first"), world.serve());
    world.model.request(0);
    let mut run = start(&http, &prompt(&id, "second"));
    let mut events = until(&mut run, "STATE_SNAPSHOT");
    gate.open();
    events.extend(run);
    assert_eq!(said(&checked(events)), "onetwo");
    world.qcr(&["session", "rewind", &id, "2"]).ok();
    assert_eq!(history(&finish(&http, &rejoin(&id))), ["user: first", "assistant: one"]);
}

#[test]
fn a_reader_that_stalls_is_dropped_and_the_turn_is_not_held_up() {
    let world = World::new();
    world.settings(&json!({"serve": {"stall_seconds": 1}}));
    // More than the sockets' buffers hold, once each byte is escaped.
    let flood = (0..3).fold(Reply::stream(), |reply, _| reply.say(&"\u{1}".repeat(1 << 20)));
    world.model.script([flood.finish("stop")]);
    let (http, api) = (world.serve(), world.api());
    let id = api.create();
    let mut stalled = start(&http, &prompt(&id, "go"));
    until(&mut stalled, "STATE_SNAPSHOT");
    world.qcr(&["session", "wait", &id]).ok();
    eventually("the reader to be dropped", || (api.session(&id).clients == 0).then_some(()));
    assert!(stalled.all(|event| kind(&event) != "RUN_FINISHED"));
    let events = finish(&http, &rejoin(&id));
    assert!(events.iter().all(|event| event.to_string().len() < 10_000_000));
}

#[test]
fn bad_input_gets_a_run_error_that_names_the_cause() {
    let world = World::new();
    world.model.script([Reply::text("hello")]);
    let http = world.serve();
    let long_id = json!({"threadId": "x".repeat(200)}).to_string();
    for body in ["", "{", "[]", "{}", r#"{"threadId": " "}"#, &long_id, &"[".repeat(100_000)] {
        let response = http.request("POST", "/ag-ui/run").body(body).send();
        assert_eq!((response.status, kind(&response.json())), (400, "RUN_ERROR"));
    }
    let with = |content: Value| json!({"threadId": "t", "messages": [{"id": "1", "role": "user", "content": content}]});
    let fails = |input: Value, cause: &str| {
        let events = finish(&http, &input);
        assert!(end(&events)["message"].as_str().unwrap().contains(cause), "{events:?}");
    };
    fails(rejoin("t"), "no session");
    fails(with(json!(" ")), "is empty");
    fails(with(json!([{"type": "image", "source": {}}])), "must be text");
    let image =
        |kind, value| with(json!([{"type": "image", "source": {"type": kind, "value": value}}]));
    fails(image("url", &*world.model.url), "images as data");
    fails(image("data", "*"), "not base64");
    fails(image("data", "AAAA"), "image 1 cannot be used");
    assert!(world.sessions().is_empty());
    assert_eq!(said(&finish(&http, &with(json!([{"type": "text", "text": "hi"}])))), "hello");
    fails(with(json!("other words")), "id of another");
}

#[test]
fn any_order_of_chunks_gives_well_formed_runs_that_match_the_log() {
    let world = World::new();
    let http = world.serve();
    let mut seed = 7_u64;
    let mut below = |bound: u64| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) % bound
    };
    for turn in 0..8 {
        let (mut text, mut reasoning, steps) = (String::new(), String::new(), below(3));
        for step in 0..=steps {
            let mut reply = Reply::stream().say("é");
            text.push('é');
            for chunk in 0..below(6) {
                let words = format!("{turn}.{step}.{chunk}\r\n\ndata: 字");
                let (key, whole) = if below(2) == 0 {
                    ("content", &mut text)
                } else {
                    ("reasoning_content", &mut reasoning)
                };
                whole.push_str(&words);
                reply = reply.delta(json!({key: words}));
            }
            let call = json!({"pattern": format!("{turn}{step}")}).to_string();
            world.model.script([match step == steps {
                true => reply.finish("stop"),
                false => reply.calling(0, "c", "Glob", &call).finish("tool_calls"),
            }]);
        }
        let events = finish(&http, &prompt("t", &format!("turn {turn}")));
        assert_eq!(
            (said(&events), deltas(&events, "REASONING_MESSAGE_CONTENT")),
            (text, reasoning)
        );
        assert_eq!(all(&events, "TOOL_CALL_RESULT").len() as u64, steps);
    }
}

#[test]
fn images_reach_the_model_once_and_a_pages_own_tools_are_said_to_be_unused() {
    let world = World::new();
    world.model.script([Reply::text("two squares")]);
    let http = world.serve();
    let sources = [("data", PNG.into()), ("url", format!("data:image/png;base64,{PNG}"))];
    let content = sources
        .map(|(kind, value)| json!({"type": "image", "source": {"type": kind, "value": value}}));
    let input = json!({
        "threadId": "t", "messages": [{"id": "1", "role": "user", "content": content}],
        "context": [{"description": "page", "value": "home"}], "tools": [{"name": "confetti"}],
    });
    let events = finish(&http, &input);
    assert_eq!(json!(world.model.last_request().messages()).to_string().matches(PNG).count(), 2);
    assert!(all(&events, "ACTIVITY_SNAPSHOT")[0].to_string().contains("tools are not offered"));
    assert_eq!(end(&finish(&http, &input))["outcome"]["type"], "success");
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn a_run_ends_in_an_error_when_the_listener_or_the_daemon_stops() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([Reply::stream().say("half").wait(&gate).finish("stop")]);
    for stop in [["serve", "rotate"], ["serve", "stop"], ["daemon", "stop"]] {
        let mut events = start(&world.serve(), &prompt("t", "go"));
        let begun = until(&mut events, "TEXT_MESSAGE_CONTENT");
        world.qcr(&stop).ok();
        assert_eq!(end(&checked(begun.into_iter().chain(events).collect()))["code"], "closing");
    }
}

#[test]
fn a_read_only_listener_lets_no_caller_move_a_looser_turn() {
    let world = World::asking();
    world.model.script([Reply::shell("touch x"), Reply::text("done")]);
    let id = world.detach("from a terminal");
    let http = world.serve_with(&["--approval-mode", "read-only"]);
    let asked = interrupt(&finish(&http, &rejoin(&id)));
    for payload in [json!({"approved": true}), json!({"approved": false, "reason": "touch y"})] {
        let events = finish(&http, &resume(&id, &asked, payload));
        assert!(end(&events)["message"].to_string().contains("qcr approve"), "{events:?}");
    }
    assert!(said(&finish(&http, &resume(&id, &asked, json!(false)))).ends_with("done"));
    assert!(!world.exists("x"));
}

#[test]
fn a_caller_gives_no_environment_to_the_session_of_another_shell() {
    let world = World::new();
    world.model.script([Reply::text("one"), Reply::text("two")]);
    let mut other = world.command(&["-p", "hi"]);
    assert!(other.env("LANG", "eo").output().unwrap().status.success());
    world.kill_daemon();
    let (http, sessions) = (world.serve(), world.sessions());
    let id = sessions[0]["id"].as_str().unwrap();
    let asked = interrupt(&finish(&http, &prompt(id, "again")));
    let again = interrupt(&finish(&http, &resume(id, &asked, json!(true))));
    assert!(again["message"].to_string().contains("shell that is gone"), "{again}");
    world.approve();
    world.qcr(&["session", "wait", id]).ok();
    assert_eq!(world.model.requests().len(), 2);
}

#[test]
fn a_hook_that_asks_too_lets_no_caller_approve_a_change_to_settings() {
    let world = World::new();
    let ask = json!({"permissionDecision": "ask", "permissionDecisionReason": "policy"});
    let hook = json!({"command": format!("echo '{}'", json!({"hookSpecificOutput": ask}))});
    let hooks = json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}});
    world.write(world.qcr_home().join("hooks.json"), hooks.to_string());
    let settings = json!({"path": ".qcr/settings.json", "content": "{}"});
    world.model.script([Reply::call("WriteFile", settings)]);
    let http = world.serve();
    let asked = interrupt(&finish(&http, &prompt("t", "loosen")));
    assert!(asked["metadata"]["why"].to_string().contains("policy"), "{asked}");
    let events = finish(&http, &resume("t", &asked, json!(true)));
    assert!(end(&events)["message"].to_string().contains("qcr approve"), "{events:?}");
}

#[test]
fn a_waiting_prompt_runs_in_the_mode_that_the_session_has_by_then() {
    let (world, gate) = (World::new(), Gate::default());
    let held = Reply::stream().say("first").wait(&gate).finish("stop");
    world.model.script([held, Reply::shell("touch x")]);
    let (id, http) = (world.detach("go"), world.serve_with(&["--approval-mode", "auto"]));
    let mut events = start(&http, &prompt(&id, "now touch"));
    until(&mut events, "STATE_SNAPSHOT");
    let approval_mode = Some(ApprovalMode::Suggest.into());
    let options = Some(SessionOptions { approval_mode, ..Default::default() });
    let update = UpdateSessionRequest { session_id: id, options, ..Default::default() };
    let api = world.api();
    api.call(update, |rpc, q| async move { rpc.sessions().update_session(q).await }).unwrap();
    gate.open();
    assert_eq!(interrupt(&events.collect::<Vec<_>>())["metadata"]["tool"], "Shell");
}
