//! Approvals, plans, the model's questions and pauses.

use serde_json::{Value, json};

use super::editor::Editor;
use crate::support::{Reply, World};

fn options(request: &Value) -> Vec<&str> {
    let options = request["params"]["options"].as_array().unwrap();
    options.iter().map(|option| option["optionId"].as_str().unwrap()).collect()
}

#[test]
fn an_edit_is_shown_with_the_whole_old_and_new_text() {
    let world = World::asking();
    let old: String = (1..=30).map(|number| format!("line {number}\r\n")).collect();
    let (path, new) = (world.write("a.txt", &old), old.replace("line 20", "twenty"));
    world.model.script([
        Reply::call("ReadFile", json!({"path": "a.txt", "start_line": 18})),
        Reply::call(
            "EditFile",
            json!({"path": "a.txt", "old_text": "line 20", "new_text": "twenty"}),
        ),
        Reply::shell("touch never"),
        Reply::text("Done."),
    ]);
    let mut editor = Editor::open(&world);
    let prompt = editor.prompt("edit");
    let request = editor.permission();
    let diff = json!({"type": "diff", "path": path, "oldText": old, "newText": new});
    assert_eq!(request["params"]["toolCall"]["content"][1], diff);
    assert_eq!(world.read("a.txt"), old);
    editor.pick(&request, "allow");
    let request = editor.permission();
    assert_eq!(options(&request), ["allow", "session", "always", "deny"]);
    editor.pick(&request, "deny");
    editor.ends(prompt, "end_turn");

    assert!(world.read("a.txt") == new && !world.exists("never"));
    let calls = editor.calls();
    assert_eq!(calls[0]["locations"], json!([{"path": path, "line": 18}]));
    assert_eq!(calls[1]["locations"], json!([{"path": path, "line": 20}]));
    assert_eq!((&calls[1]["content"][0], &calls[2]["status"]), (&diff, &json!("failed")));

    let replayed = &Editor::loading(&world, &editor.session).calls()[1]["content"][0];
    assert!(
        replayed["oldText"].as_str().unwrap().starts_with("line 17\nline 18\nline 19\nline 20\n")
    );
}

#[test]
fn an_answer_from_elsewhere_releases_the_editor_and_its_own_is_then_ignored() {
    let world = World::asking();
    world.model.script([
        Reply::shell("touch one"),
        Reply::shell("touch two"),
        Reply::text("Done."),
    ]);
    let mut editor = Editor::open(&world);
    let prompt = editor.prompt("go");
    let first = editor.permission();
    world.approve();
    let released = editor.until(|message| message["method"] == "$/cancel_request");
    assert_eq!(released["params"]["requestId"], first["id"]);
    let second = editor.permission();
    editor.pick(&first, "allow");
    editor.pick(&second, "no such option");
    editor.update("agent_message_chunk", "waits in `qcr inbox`");
    editor.cancel();
    editor.ends(prompt, "cancelled");
    assert!(world.exists("one") && !world.exists("two"));
}

#[test]
fn a_question_outlives_the_editor_and_is_asked_again() {
    let world = World::asking();
    world.model.script([Reply::shell("touch made"), Reply::text("Done.")]);
    let mut editor = Editor::open(&world);
    editor.prompt("go");
    editor.permission();
    let id = editor.session.clone();
    editor.quit();

    let mut editor = Editor::start(&world);
    editor.reopen("session/resume", &id);
    let request = editor.permission();
    editor.pick(&request, "session");
    editor.update("agent_message_chunk", "Done.");
    assert!(world.exists("made") && editor.calls()[0]["status"] == "completed");
}

#[test]
fn a_plan_is_approved_and_carried_out_within_one_prompt() {
    let world = World::new();
    world.model.script(["First this.", "Did it.", "Or this.", "Or that."].map(Reply::text));
    let mut editor = Editor::open(&world);
    let prompt = editor.prompt("/plan tidy up");
    let request = editor.permission();
    assert_eq!(request["params"]["toolCall"]["content"][0]["content"]["text"], "First this.");
    editor.pick(&request, "allow");
    editor.ends(prompt, "end_turn");
    assert_eq!(editor.said(), "First this.Did it.");
    assert_eq!(editor.calls()[0]["status"], "completed");

    let prompt = editor.prompt("/plan more");
    let request = editor.permission();
    editor.pick(&request, "deny");
    editor.ends(prompt, "end_turn");
    let prompt = editor.prompt("/plan again");
    editor.permission();
    editor.cancel();
    editor.ends(prompt, "cancelled");
    assert_eq!(world.sessions()[0]["state"], "idle");
}

#[test]
fn the_models_question_takes_an_option_or_the_next_message() {
    let world = World::new();
    let ask = |question| {
        Reply::call("AskUserQuestion", json!({"question": question, "options": ["Red", "Blue"]}))
    };
    world.model.script([ask("Walls?"), ask("Door?"), Reply::text("Painted.")]);
    let mut editor = Editor::open(&world);
    let prompt = editor.prompt("paint");
    let request = editor.permission();
    assert_eq!(options(&request), ["option-1", "option-2", "words", "deny"]);
    editor.pick(&request, "option-2");
    let request = editor.permission();
    editor.pick(&request, "words");
    editor.ends(prompt, "end_turn");
    editor.turn("Mauve");
    assert!(editor.said().ends_with("Painted."));
    let answers = world.model.last_request().tool_results();
    assert!(answers[0].contains("Blue") && answers[1].contains("Mauve"), "{answers:?}");
}

#[test]
fn a_sub_agents_approval_is_asked_in_its_name() {
    let world = World::asking();
    world.model.script([
        Reply::call("Task", json!({"description": "helper", "prompt": "make it"})),
        Reply::shell("touch made"),
        Reply::text("Made."),
        Reply::text("Done."),
    ]);
    let mut editor = Editor::open(&world);
    let prompt = editor.prompt("go");
    let request = editor.permission();
    let title = request["params"]["toolCall"]["title"].as_str().unwrap();
    assert!(title.starts_with('[') && title.ends_with("] touch made"), "{title}");
    editor.pick(&request, "allow");
    editor.ends(prompt, "end_turn");
    assert!(world.exists("made"));
    assert!(editor.calls().iter().all(|call| call["status"] == "completed"));
}

#[test]
fn a_session_whose_key_is_gone_takes_the_editors_only_when_told_to() {
    let world = World::new();
    world.model.script(["One.", "Two."].map(Reply::text));
    let id = world.detach("first");
    world.qcr(&["session", "wait", &id]).ok();
    world.kill_daemon();
    let mut editor = Editor::loading(&world, &id);
    let prompt = editor.prompt("second");
    let request = editor.permission();
    assert_eq!(request["params"]["options"][0]["name"], "Go on, with this editor's environment");
    editor.pick(&request, "allow");
    editor.ends(prompt, "end_turn");
    assert_eq!(editor.said(), "One.Two.");
}
