//! Making, finding, sharing and leaving sessions.

use serde_json::json;

use super::editor::Editor;
use crate::support::{Gate, Reply, World};

#[test]
fn a_load_replays_a_long_history_before_it_responds_and_a_resume_none() {
    let world = World::new();
    world.write("a.txt", "text");
    let reads = |reply| {
        (0..40).map(move |n| ("ReadFile", json!({"path": "a.txt", "end_line": reply * 40 + n + 1})))
    };
    world
        .model
        .script((0..15).map(|reply| Reply::calls(reads(reply))).chain([Reply::text("Read.")]));
    world.qcr(&["-p", "read on"]).ok();

    let mut editor = Editor::start(&world);
    let listed = editor.ok("session/list", json!({"cwd": world.project}));
    assert_eq!(listed["sessions"][0]["title"], "read on");
    assert_eq!(editor.ok("session/list", json!({"cwd": world.home})), json!({"sessions": []}));
    let id = listed["sessions"][0]["sessionId"].as_str().unwrap();
    editor.reopen("session/load", id);
    assert_eq!(
        (editor.text("user_message_chunk"), editor.said()),
        ("read on".into(), "Read.".into())
    );
    let calls = editor.calls();
    assert!(calls.len() == 600 && calls.iter().all(|call| call["status"] == "completed"));

    let mut editor = Editor::start(&world);
    editor.reopen("session/resume", id);
    world.model.script([Reply::text("Again.")]);
    editor.turn("more");
    assert_eq!((editor.said(), editor.calls().len()), ("Again.".into(), 0));
    editor.reopen("session/load", id);
    assert_eq!(editor.text("user_message_chunk"), "read onmore");
}

#[test]
fn a_turn_outlives_the_editor_and_a_terminals_turn_streams_to_the_next() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([
        Reply::stream().say("Half").wait(&gate).say(" and all.").finish("stop"),
        Reply::text("To the terminal."),
    ]);
    let mut editor = Editor::open(&world);
    editor.prompt("work");
    editor.update("agent_message_chunk", "Half");
    let id = editor.session.clone();
    editor.quit();

    let mut editor = Editor::loading(&world, &id);
    assert_eq!(editor.said(), "Half");
    gate.open();
    // Editors make a session as soon as their panel opens.
    Editor::open(&world).quit();
    assert_eq!(world.qcr(&["-p", "from a terminal", "--continue"]).ok(), "To the terminal.\n");
    editor.update("agent_message_chunk", "To the terminal.");
    assert_eq!(editor.said(), "Half and all.To the terminal.");
    assert_eq!(editor.text("user_message_chunk"), "workfrom a terminal");
}

#[test]
fn a_close_cancels_only_the_editors_own_turn() {
    let world = World::new();
    world
        .model
        .respond(|request| (request.method == "POST").then(|| Reply::stream().say("Busy").hang()));
    let mut editor = Editor::open(&world);
    let (own, prompt) = (editor.session.clone(), editor.prompt("work"));
    editor.update("agent_message_chunk", "Busy");
    editor.ok("session/close", json!({}));
    editor.ends(prompt, "cancelled");
    let late = editor.prompt("more");
    assert_eq!(editor.response(late)["error"]["code"], -32002);

    let other = world.detach("a terminal's");
    editor.reopen("session/resume", &other);
    editor.ok("session/close", json!({}));
    editor.ok("session/delete", json!({"sessionId": own}));
    let left = world.sessions();
    assert!(left.len() == 1 && left[0]["state"] == "running", "{left:?}");
}

#[test]
fn the_mode_and_the_model_can_be_picked() {
    let world = World::asking();
    let models = json!({"data": [{"id": "scripted"}, {"id": "other"}]});
    world
        .model
        .respond(move |request| (request.method == "GET").then(|| Reply::json(200, &models)));
    world.model.script([Reply::shell("touch made"), Reply::text("Done.")]);
    let mut editor =
        Editor::run(&world, &mut world.command(&["acp", "--approval-mode", "read-only"]));
    let made = editor.new_session(json!([]));
    assert_eq!(made["modes"]["currentModeId"], "read-only");
    assert_eq!(made["configOptions"][1]["currentValue"], "openai:scripted");
    editor.until(|message| message.to_string().contains("openai:other"));

    editor.ok("session/set_mode", json!({"modeId": "auto"}));
    editor.update("current_mode_update", "auto");
    let set = editor
        .ok("session/set_config_option", json!({"configId": "model", "value": "openai:other"}));
    assert_eq!(set["configOptions"][0]["currentValue"], "auto");
    assert_eq!(set["configOptions"][1]["currentValue"], "openai:other");
    editor.turn("go");
    assert!(world.exists("made") && world.model.last_request().body["model"] == "other");
    assert_eq!(editor.ask("session/set_mode", json!({"modeId": "bold"}))["error"]["code"], -32602);
}

#[test]
fn an_editor_gives_its_environment_only_to_a_session_that_it_makes() {
    let world = World::new().with("WHO", "shell");
    world.model.respond(|request| {
        let is_result = request.body["messages"].as_array()?.last()?["role"] == "tool";
        Some(if is_result {
            Reply::text("Done.")
        } else {
            Reply::shell("echo $WHO $SSH_AUTH_SOCK > seen")
        })
    });
    let id = world.detach("first");
    world.qcr(&["session", "wait", &id]).ok();
    let mut editor = Editor::run(
        &world,
        world.command(&["acp"]).env("WHO", "editor").env("SSH_AUTH_SOCK", "agent"),
    );
    editor.reopen("session/load", &id);
    editor.turn("second");
    assert_eq!(world.read("seen"), "shell agent\n");

    editor.new_session(json!([]));
    world.kill_daemon();
    editor.turn("third");
    assert_eq!(world.read("seen"), "editor agent\n");
}

#[test]
fn a_provider_without_a_key_asks_for_authentication() {
    let world = World::new().without("OPENAI_API_KEY").without("QCR_API_BASE");
    let mut editor = Editor::start(&world);
    let error =
        editor.ask("session/new", json!({"cwd": world.project, "mcpServers": []}))["error"].take();
    assert!(
        error["code"] == -32000 && error["message"].as_str().unwrap().contains("qcr auth login"),
        "{error}"
    );
    let method = editor.heard[0]["result"]["authMethods"][0]["id"].clone();
    editor.ok("authenticate", json!({"methodId": method}));
    assert!(world.sessions().is_empty());
}
