//! Questions that wait for the user.

use serde_json::json;

use super::window::{DOWN, ENTER, Window, from};
use crate::support::{Gate, Reply, World};

/// The mark that a question now takes an answer.
const READY: &str = "› 1. Yes";

#[test]
fn keys_typed_as_an_approval_appears_stay_in_the_draft() {
    let (world, gate) = (World::asking(), Gate::default());
    let call = |index, name: &str| (index, json!({"command": format!("touch {name}")}).to_string());
    let calls = [call(0, "first"), call(1, "second")].into_iter();
    let reply = calls.fold(Reply::stream().wait(&gate), |reply, (index, arguments)| {
        reply.calling(index, &format!("call_{index}"), "Shell", &arguments)
    });
    world.model.script([reply.finish("tool_calls"), Reply::text("Both done.")]);
    let window = Window::open(&world, &["work"]);
    window.wait_for("Working");
    window.type_text("ye");
    gate.open();
    window.wait_for("touch first");
    window.type_text("s, and 1 more y");
    assert_eq!(window.caret_row(), "› yes, and 1 more y");
    assert!(!world.exists("first") && world.question().to_string().contains("touch first"));

    for command in ["┃ touch first", "┃ touch second"] {
        window.wait_for(command);
        window.press("\t");
        window.wait_for(READY);
        window.press(ENTER);
    }
    window.wait_for("Both done.");
    assert!(world.exists("first") && world.exists("second"));
    assert_eq!(window.caret_row(), "› yes, and 1 more y");
}

#[test]
fn an_edit_shows_its_diff_and_a_no_carries_its_reason() {
    let world = World::asking();
    world.write("notes.txt", "one\ntwo\nthree\n");
    world.model.script([
        Reply::call("EditFile", json!({"path": "notes.txt", "old_text": "two", "new_text": "2"})),
        Reply::text("Understood."),
    ]);
    let window = Window::sized(&world, &["edit it"], 60, 24);
    insta::assert_snapshot!(from(&window.wait_for(READY), "┃"));
    assert!(window.output().contains("\x1b]9;qcr: Needs you"));
    window.press("4");
    window.wait_for("What should it do instead?");
    window.submit("spell numbers out");
    window.wait_for_answer("Understood.");
    assert!(world.model.request(1).tool_results()[0].contains("spell numbers out"));
    assert_eq!(world.read("notes.txt"), "one\ntwo\nthree\n");
}

#[test]
fn a_yes_for_the_session_is_not_asked_again() {
    let world = World::asking();
    world.model.script([
        Reply::shell("echo x >> log"),
        Reply::shell("echo x >> log"),
        Reply::text("Twice."),
    ]);
    let window = Window::open(&world, &["work"]);
    window.wait_for(READY);
    window.press([DOWN, ENTER].concat());
    window.wait_for_answer("Twice.");
    assert_eq!(world.read("log"), "x\nx\n");
}

#[test]
fn an_answer_in_one_terminal_clears_the_question_from_another() {
    let world = World::asking();
    world.model.script([Reply::shell("touch made"), Reply::text("Made.")]);
    let id = world.detach("work");
    let windows = [(); 2].map(|()| Window::open(&world, &["attach", &id]));
    windows.iter().for_each(|window| drop(window.wait_for(READY)));
    windows[0].press("1");
    windows[1].wait_for_answer("Made.");
    assert!(!windows[1].history().contains("Allow Shell"));
}

#[test]
fn a_plan_changes_nothing_until_it_is_approved() {
    let world = World::new();
    world.model.script([
        Reply::shell("touch early"),
        Reply::text("1. Make the file"),
        Reply::shell("touch made"),
        Reply::text("Carried out."),
    ]);
    let window = Window::sized(&world, &["/plan make a file"], 80, 40);
    insta::assert_snapshot!(from(&window.wait_for(READY), "› /plan"));
    window.press(ENTER);
    window.wait_for_answer("Carried out.");
    assert!(world.exists("made") && !world.exists("early"));
}

#[test]
fn control_sequences_from_the_model_a_tool_or_a_file_name_are_only_shown() {
    let world = World::asking();
    let hostile = "\x1b]52;c;aGk=\x07\x1b]0;title\x07\x1b[9A\u{202e}";
    world.write(format!("odd{hostile}.txt"), hostile);
    world.model.script([
        Reply::shell(&format!("cat odd?* # {hostile}\rls")),
        Reply::text(&format!("Said {hostile} &#27;[9A")),
    ]);
    let window = Window::sized(&world, &[&format!("go {hostile}")], 100, 40);
    let escaped = r"\x1b]52;c;aGk=\x07\x1b]0;title\x07\x1b[9A\u{202e}";
    assert!(window.wait_for(READY).contains(&format!(r"┃ cat odd?* # {escaped}\rls")));
    window.press(ENTER);
    assert!(window.wait_for_answer("Said").contains(&format!("│ {escaped}")));
    window.press("@odd");
    window.wait_for(&format!("odd{escaped}.txt"));
    window.press("\x0f");
    window.wait_for("Transcript");
    window.press("q\x1bs");
    window.wait_for("qcr sessions");
    window.wait_for("Said");
    let output = window.output();
    for live in ["\x1b]52", "\x1b]0;", "\x1b[9A\u{202e}", "\u{202e}", "\rls"] {
        assert!(!output.contains(live), "{live:?} reached the terminal");
    }
}

#[test]
fn the_models_question_takes_one_option_several_or_free_words() {
    let world = World::new();
    let ask = |question: &str, several| {
        let options = ["Red", "Green", "Blue"];
        let arguments = json!({"question": question, "options": options, "multi_select": several});
        Reply::call("AskUserQuestion", arguments)
    };
    world.model.script([
        ask("One?", false),
        ask("Several?", true),
        ask("Other?", false),
        Reply::text("Thanks."),
    ]);
    let window = Window::open(&world, &["ask me"]);
    window.decide("┃ One?", '2');
    window.decide("┃ Several?", '1');
    window.decide("[x] Red", '3');
    insta::assert_snapshot!(from(&window.wait_for("[x] Blue"), "┃"));
    window.press("4");
    window.decide("┃ Other?", '4');
    window.wait_for("Your answer");
    window.submit("Mauve");
    window.wait_for_answer("Thanks.");
    let named = |result: &String| {
        ["Red", "Green", "Blue", "Mauve"].into_iter().filter(|name| result.contains(name)).collect()
    };
    let answers: Vec<Vec<_>> = world.model.request(3).tool_results().iter().map(named).collect();
    assert_eq!(answers, [vec!["Green"], vec!["Red", "Blue"], vec!["Mauve"]]);
}

#[test]
fn a_yes_for_always_holds_in_the_next_session() {
    let world = World::asking();
    for _ in 0..2 {
        world.model.script([Reply::shell("touch made"), Reply::text("Made.")]);
    }
    let window = Window::open(&world, &["work"]);
    window.decide("3. Yes, and always: Shell(touch", '3');
    assert!(window.wait_for_answer("Made.").contains("Allowed in this project from now on"));
    std::fs::remove_file(world.project.join("made")).unwrap();
    Window::open(&world, &["again"]).wait_for_answer("Made.");
    assert!(world.exists("made"));
}

#[test]
fn the_workspace_mode_edits_the_project_unasked_but_asks_about_the_rest() {
    let world = World::asking();
    let outside = world.home.join("outside");
    let write = |path: &str| Reply::call("WriteFile", json!({"path": path, "content": "x"}));
    world.model.script([write("inside"), write(outside.to_str().unwrap())]);
    let window = Window::chat(&world);
    window.submit("/mode workspace");
    window.wait_for("scripted · workspace");
    window.submit("write both");
    assert!(from(&window.wait_for(READY), "┃").contains("outside"));
    assert!(world.exists("inside") && !outside.exists());
}

#[test]
fn a_pasted_line_that_starts_with_a_digit_goes_to_the_draft() {
    let world = World::asking();
    world.model.script([Reply::shell("touch made")]);
    let window = Window::open(&world, &["work"]);
    window.wait_for(READY);
    window.type_text("1 file is wrong");
    assert_eq!(window.caret_row(), "› 1 file is wrong");
    assert!(!world.exists("made") && world.question().to_string().contains("touch made"));
}
