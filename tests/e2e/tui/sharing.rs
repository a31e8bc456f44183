//! Leaving, coming back, several terminals, and a daemon that goes away.

use serde_json::json;

use super::window::{ENTER, QCR, Window};
use crate::acp::editor::Editor;
use crate::agui;
use crate::support::{Gate, Reply, World};

#[test]
fn a_window_closed_mid_turn_loses_nothing() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([
        Reply::shell("echo one; until [ -e go ]; do sleep 0.01; done"),
        Reply::shell("echo two"),
        Reply::stream().say("Half of it").wait(&gate).say(", and the rest.").finish("stop"),
    ]);
    let mut first = Window::open(&world, &["long job"]);
    first.wait_for("│ one");
    first.close();
    assert_eq!(first.exit_code(), 0);
    world.write("go", "");
    world.model.request(2);

    let second = Window::open(&world, &["attach", "long job"]);
    second.wait_for("Half of it");
    gate.open();
    second.wait_for_answer("Half of it, and the rest.");
    for once in ["› long job", "│ one", "│ two", "Half of it"] {
        assert_eq!(second.history().matches(once).count(), 1, "{once}");
    }
}

#[test]
fn leaving_says_how_to_come_back() {
    let world = World::new();
    world.model.script([Reply::stream().say("Busy").hang()]);
    let mut window = Window::open(&world, &["work"]);
    window.wait_for("Busy");
    window.type_text("/detach");
    window.press(ENTER);
    assert_eq!(window.exit_code(), 0);
    let session = world.sessions().remove(0);
    assert_eq!(session["state"], "running");
    let prefix = &session["id"].as_str().unwrap()[..8];
    window.wait_for(&format!("qcr attach {prefix}"));
    Window::open(&world, &["session", "resume", prefix]).wait_for("● Busy");
}

#[test]
fn two_terminals_of_different_sizes_share_a_session_and_both_can_type() {
    let world = World::new();
    let long = "These words need two rows in the narrow window and one in the wide one.";
    world.model.script([Reply::text("Hello."), Reply::text(long), Reply::text("Third.")]);
    let wide = Window::sized(&world, &["shared"], 120, 40);
    wide.wait_for_answer("Hello.");
    let narrow = Window::sized(&world, &["attach", "shared"], 60, 20);
    narrow.wait_for("2 clients");
    wide.type_text("from the wide one");
    narrow.submit("from the narrow one");
    narrow.wait_for_answer("and one in\n  the wide one.");
    wide.wait_for(long);
    wide.press(ENTER);
    narrow.wait_for("Third.");
    for window in [&wide, &narrow] {
        window.wait_for_answer("Third.");
        assert!(
            ["› from the narrow one", "› from the wide one"]
                .iter()
                .all(|prompt| window.history().contains(prompt))
        );
    }
}

#[test]
fn only_a_shell_that_resumes_gives_the_session_its_environment() {
    let world = World::new().with("WHO", "maker");
    world.model.script([Reply::text("Hello.")]);
    let id = world.detach("hello");
    for (args, expected) in
        [(["attach", &id], "│ maker /agent"), (["--resume", &id], "│ visitor /agent")]
    {
        let mut command = Window::command(&world, QCR, &args);
        command.env("WHO", "visitor");
        command.env("SSH_AUTH_SOCK", "/agent");
        let window = Window::run(command, 80, 24);
        window.wait_for_answer("Hello.");
        window.submit("!echo $WHO $SSH_AUTH_SOCK");
        window.wait_for_answer(expected);
    }
}

#[test]
fn a_killed_daemon_comes_back_with_the_turn_and_the_draft_intact() {
    let world = World::new();
    world.model.script([
        Reply::shell("echo ran >> log"),
        Reply::stream().say("Before").hang(),
        Reply::text("After."),
        Reply::text("Next."),
    ]);
    let window = Window::open(&world, &["work"]);
    window.wait_for("Before");
    window.type_text("my draft");
    world.kill_daemon();
    window.wait_for("After.");
    assert_eq!(window.caret_row(), "› my draft");
    window.wait_for_no("Working");
    window.press(ENTER);
    window.wait_for_answer("Next.");
    assert_eq!(window.history().matches("echo ran").count(), 1);
    assert_eq!(world.read("log"), "ran\n");
}

#[test]
fn a_stopped_daemon_stays_stopped_until_the_user_asks_for_work() {
    let world = World::new();
    world.model.script([Reply::text("One."), Reply::text("Two.")]);
    let window = Window::open(&world, &["work"]);
    window.wait_for_answer("One.");
    world.qcr(&["daemon", "stop"]).ok();
    window.wait_for("qcrd was stopped");
    assert_ne!(world.qcr(&["daemon", "status"]).code, Some(0));
    window.submit("more");
    assert!(!window.wait_for_answer("Two.").contains("qcrd was stopped"));
}

#[test]
fn an_attached_shell_lends_its_key_only_when_the_user_says_so() {
    let world = World::new();
    world.model.script([Reply::text("One."), Reply::text("Two.")]);
    world.qcr(&["-p", "hello"]).ok();
    world.qcr(&["daemon", "stop"]).ok();
    // As a reboot would.
    std::fs::remove_dir_all(&world.env["XDG_RUNTIME_DIR"]).unwrap();
    std::fs::create_dir(&world.env["XDG_RUNTIME_DIR"]).unwrap();
    let window = Window::open(&world, &["attach", "hello"]);
    window.wait_for_answer("One.");
    window.submit("more");
    window.wait_for("› 1. Yes, with this shell's environment");
    assert_eq!(world.model.requests().len(), 1);
    window.press(ENTER);
    window.wait_for_answer("Two.");
}

#[test]
fn a_terminal_an_editor_and_a_page_share_a_session_and_each_can_approve() {
    let world = World::asking();
    world.model.script([Reply::text("Hello.")]);
    let window = Window::open(&world, &["hello"]);
    window.wait_for_answer("Hello.");
    let id = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    let (mut editor, http) = (Editor::loading(&world, &id), world.serve());

    for approver in ["terminal", "editor", "page"] {
        let command = format!("echo {approver} >> log; echo {approver}-$((6 * 7))");
        let (output, answer) = (format!("{approver}-42"), format!("The {approver} said yes."));
        let gate = Gate::default();
        let reply = Reply::stream().wait(&gate).say(&answer).finish("stop");
        world.model.script([Reply::shell(&command), reply]);
        window.submit(approver);

        let request = editor.permission();
        assert_eq!(request["params"]["toolCall"]["title"], command);
        window.wait_for(&format!("┃ {command}"));
        let mut run = json!({"threadId": id, "runId": approver, "messages": []});
        let asked = agui::finish(&http, &run).pop().unwrap()["outcome"]["interrupts"][0].take();
        assert_eq!(asked["toolCallId"], request["params"]["toolCall"]["toolCallId"]);
        match approver {
            "terminal" => window.decide(&format!("┃ {command}"), '1'),
            "editor" => editor.pick(&request, "allow"),
            _ => {
                let yes = json!({"approved": true});
                run["resume"] =
                    json!([{"interruptId": asked["id"], "status": "resolved", "payload": yes}]);
            }
        }
        // The page's run ended at the question, so it joins again while the turn goes on.
        if approver != "page" {
            editor.update("tool_call_update", &output);
        }
        let page = http.post("/ag-ui/run", &run).events();
        gate.open();
        let page = json!(page.collect::<Vec<_>>()).to_string();
        assert!(page.contains(&output) && page.contains(&answer), "{page}");

        assert!(window.wait_for_answer(&answer).contains(&output));
        editor.update("tool_call_update", &output);
        editor.update("agent_message_chunk", &answer);
        let released =
            editor.heard.iter().any(|message| message["params"]["requestId"] == request["id"]);
        assert_eq!(released, approver != "editor");
    }
    assert_eq!(world.read("log"), "terminal\neditor\npage\n");
}
