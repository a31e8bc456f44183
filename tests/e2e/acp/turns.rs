//! Prompts, and what the editor is told of their turns.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::editor::Editor;
use crate::support::{Gate, Reply, World, eventually, is_alive};

#[test]
fn a_turn_streams_its_text_output_todos_title_and_usage() {
    let (world, gate) = (World::new().with("QCR_CONTEXT_WINDOW", "100000"), Gate::default());
    world.model.script([
        Reply::call("TodoWrite", json!({"todos": [{"content": "Look", "status": "in_progress"}]})),
        Reply::shell("echo '```' early; until [ -e go ]; do sleep 0.01; done; echo late"),
        Reply::stream()
            .delta(json!({"reasoning_content": "Hm."}))
            .say("Hälf")
            .wait(&gate)
            .say(" and all.")
            .finish("stop"),
    ]);
    let mut editor = Editor::open(&world);
    let prompt = editor.prompt("look around");
    let running = editor.update("tool_call_update", "early\\n");
    assert_eq!(running["content"][0]["content"]["text"], "````\n``` early\n````");
    world.write("go", "");
    editor.update("agent_message_chunk", "Hälf");
    gate.open();
    editor.ends(prompt, "end_turn");

    assert_eq!(editor.said(), "Hälf and all.");
    assert_eq!(editor.text("agent_thought_chunk"), "Hm.");
    assert_eq!(editor.text("user_message_chunk"), "");
    let shell = &editor.calls()[1];
    assert_eq!((&shell["kind"], &shell["status"]), (&json!("execute"), &json!("completed")));
    assert!(shell["content"].to_string().contains("late"));
    let entries = json!([{"content": "Look", "priority": "medium", "status": "in_progress"}]);
    assert_eq!(editor.updates("plan")[0]["entries"], entries);
    assert_eq!(editor.updates("session_info_update")[0]["title"], "look around");
    let usage = editor.updates("usage_update").pop().unwrap();
    assert_eq!((&usage["used"], &usage["size"]), (&json!(110), &json!(100_000)));
}

#[test]
fn links_embedded_text_and_images_reach_the_model() {
    let world = World::new();
    let linked = world.write("a b#1.txt", "linked words");
    world.write("private.txt", "never asked for");
    world.model.script([Reply::text("Seen.")]);
    let png =
        BASE64_STANDARD.encode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x02\0\0\0\x02\x08\x02\0\0\0");
    let uri =
        format!("file://{}#L1:2", linked.to_str().unwrap().replace(' ', "%20").replace('#', "%23"));
    let buffer = json!({"uri": format!("file://{}/new.rs", world.project.display()), "text": "unsaved @private.txt"});
    let mut editor = Editor::open(&world);
    let blocks = json!([
        {"type": "text", "text": "compare"},
        {"type": "resource_link", "name": "a b", "uri": uri},
        {"type": "resource", "resource": buffer},
        {"type": "resource_link", "name": "docs", "uri": "https://example.com/d"},
        {"type": "image", "mimeType": "image/png", "data": png},
    ]);
    editor.ok("session/prompt", json!({"prompt": blocks}));
    let sent = world.model.request(0).said_by("user").join("");
    for part in
        ["(L1:2) new.rs docs (https://example.com/d)", "linked words", "unsaved @private", &png]
    {
        assert!(sent.contains(part), "{part} in {sent}");
    }
    assert!(!sent.contains("never asked for"));

    for (block, words) in [
        (
            json!({"type": "image", "mimeType": "image/png", "data": "AAAA"}),
            "image 1 cannot be used",
        ),
        (json!({"type": "image", "mimeType": "image/png", "data": "*"}), "not base64"),
        (json!({"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}), "a prompt takes"),
        (json!({"type": "text", "text": " "}), "empty"),
    ] {
        let error = editor.ask("session/prompt", json!({"prompt": [block]}))["error"].take();
        assert!(
            error["code"] == -32602 && error["message"].as_str().unwrap().contains(words),
            "{error}"
        );
    }
}

#[test]
fn a_cancel_stops_the_command_and_the_session_goes_on() {
    let world = World::new();
    world.model.script([Reply::shell("echo $$ > pid; sleep 600"), Reply::text("Next.")]);
    let mut editor = Editor::open(&world);
    let (running, queued) = (editor.prompt("wait"), editor.prompt("then this"));
    let pid = world.pid_from("pid");
    editor.cancel();
    editor.ends(running, "cancelled");
    editor.ends(queued, "cancelled");
    eventually("the command's end", || (!is_alive(pid)).then_some(()));
    assert_eq!(editor.calls()[0]["status"], "failed");
    editor.turn("again");
    assert_eq!(editor.said(), "Next.");

    world.model.respond(|_| Some(Reply::stream().hang()));
    let hasty = editor.prompt("never mind");
    editor.cancel();
    editor.ends(hasty, "cancelled");
}

#[test]
fn each_way_to_end_has_its_stop_reason() {
    let world = World::new();
    let mut editor = Editor::open(&world);
    for (finish, reason) in [("length", "max_tokens"), ("content_filter", "refusal")] {
        world.model.script([Reply::stream().say("So").finish(finish)]);
        let prompt = editor.prompt("go");
        editor.ends(prompt, reason);
    }
    world.model.script([Reply::error(400, "no such luck")]);
    let prompt = editor.prompt("go");
    assert!(editor.response(prompt)["error"]["message"].as_str().unwrap().contains("no such luck"));

    world.settings(&json!({"max_turns": 1}));
    world.model.script([Reply::shell("true")]);
    let prompt = editor.prompt("go");
    editor.ends(prompt, "max_turn_requests");
}

#[test]
fn a_crash_of_the_daemon_is_ridden_out_and_a_stop_is_reported() {
    let world = World::new();
    world.model.script([
        Reply::shell("echo $$ > pid; sleep 600"),
        Reply::text("Recovered."),
        Reply::stream().say("Busy").hang(),
    ]);
    let mut editor = Editor::open(&world);
    let prompt = editor.prompt("work");
    world.pid_from("pid");
    world.kill_daemon();
    editor.ends(prompt, "end_turn");
    assert_eq!(editor.said().matches("Recovered.").count(), 1);
    assert!(editor.calls()[0]["content"].to_string().contains("interrupted"));

    let prompt = editor.prompt("more");
    editor.update("agent_message_chunk", "Busy");
    world.qcr(&["daemon", "stop"]).ok();
    assert!(editor.response(prompt)["error"]["message"].as_str().unwrap().contains("stopped"));
    world.model.script([Reply::text("Resumed."), Reply::text("Awake.")]);
    editor.turn("wake up");
    assert!(editor.said().ends_with("Awake."));
    assert_eq!(editor.said().matches("Busy").count(), 1);
}

#[test]
fn commands_are_offered_and_carried_out() {
    let world = World::new();
    world.write(world.qcr_home().join("commands/greet.md"), "Say hello to $ARGUMENTS");
    world.model.script([
        Reply::call("WriteFile", json!({"path": "made.txt", "content": "hello\n"})),
        Reply::text("Done."),
    ]);
    let mut editor = Editor::open(&world);
    let offered = editor.update("available_commands_update", "greet").to_string();
    assert!(offered.contains(r#""name":"plan""#) && offered.contains("spec-driven"), "{offered}");
    editor.turn("/greet Ada");
    assert!(world.model.request(0).text.contains("Say hello to Ada"));

    editor.turn("/diff");
    let made =
        json!({"type": "diff", "path": world.project.join("made.txt"), "newText": "hello\n"});
    assert_eq!(editor.calls()[0]["content"][0], made);
    assert_eq!(editor.calls()[1]["content"], json!([made]));
    editor.turn("/undo");
    assert!(!world.exists("made.txt"));
    editor.turn("/title Greetings");
    editor.update("session_info_update", "Greetings");
    let bare = editor.prompt("/plan");
    assert_eq!(editor.response(bare)["error"]["message"], "write it as: /plan task");
    assert_eq!(world.model.requests().len(), 2);
}
