//! Turns, steering and slash commands.

use serde_json::json;

use super::window::{ENTER, ESC, UP, Window, ctrl, from};
use crate::support::{Gate, Reply, World};

#[test]
fn a_turn_shows_its_calls_and_its_answer_in_sixty_columns() {
    let world = World::new().with("QCR_CONTEXT_WINDOW", "100000");
    world.write("greet.py", "def greet():\n    print('helo')\n");
    let answer =
        "Fixed **one** typo:\n\n| File | Line |\n|-|-:|\n| greet.py | 2 |\n\n```py\ngreet()\n```";
    world.model.script([
        Reply::call("ReadFile", json!({"path": "greet.py"})),
        Reply::call(
            "EditFile",
            json!({"path": "greet.py", "old_text": "helo", "new_text": "hello"}),
        ),
        Reply::shell("seq 9"),
        Reply::stream()
            .delta(json!({"reasoning_content": "That was all."}))
            .say(answer)
            .finish_with_usage("stop", 25_000, 9),
    ]);
    let window = Window::sized(&world, &["Fix the typo"], 60, 50);
    insta::assert_snapshot!(from(&window.wait_for_answer("Fixed one typo"), "› Fix"));
    assert!(window.output().contains("\x1b]9;qcr: Done · Fix the typo\x07"));
}

#[test]
fn opening_and_quitting_leaves_no_session() {
    let world = World::new();
    let mut window = Window::chat(&world);
    window.press(ctrl('c'));
    window.wait_for("again to leave");
    window.press(ctrl('c'));
    assert_eq!(window.exit_code(), 0);
    assert!(world.sessions().is_empty());
}

#[test]
fn a_running_command_shows_its_output_and_takes_steering_after_it() {
    let world = World::new();
    world.model.script([
        Reply::shell("echo $((6*7)); until [ -e go ]; do sleep 0.01; done"),
        Reply::text("Fine."),
    ]);
    let window = Window::open(&world, &["work"]);
    window.wait_for("│ 42");
    window.submit("delete everything");
    window.wait_for("take back");
    window.press(UP);
    window.wait_until("the text to come back", |screen| {
        screen.contains("› delete everything") && !screen.contains("steering:")
    });
    window.press(ctrl('u'));
    window.submit("leave the tests alone");
    window.wait_for("take back");
    world.write("go", "");
    window.wait_for_answer("Fine.");
    let request = world.model.request(1);
    assert!(request.messages().last().unwrap().to_string().contains("leave the tests alone"));
    assert!(!request.text.contains("delete everything"));
}

#[test]
fn escape_cancels_and_returns_unread_steering_to_the_editor() {
    let world = World::new();
    world.model.script([Reply::stream().say("Half an answer").hang()]);
    let window = Window::open(&world, &["work"]);
    window.wait_for("Half an answer");
    window.submit("use the other file");
    window.press(ESC);
    let screen = window.wait_until("the cancel", |screen| {
        screen.contains("Cancelled")
            && screen.contains("› use the other file")
            && !screen.contains("steering:")
    });
    assert!(screen.contains("Half an answer"), "{screen}");
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn tab_queues_a_draft_for_a_turn_of_its_own() {
    let (world, gate) = (World::new(), Gate::default());
    world
        .model
        .script([Reply::stream().say("First.").wait(&gate).finish("stop"), Reply::text("Second.")]);
    let window = Window::open(&world, &["one"]);
    window.wait_for("First.");
    window.type_text("two");
    window.press("\t");
    window.wait_for("queued: two");
    gate.open();
    window.wait_for_answer("Second.");
}

#[test]
fn a_shell_command_runs_without_the_model_which_sees_it_next() {
    let world = World::asking();
    world.model.script([Reply::text("Seen.")]);
    let window = Window::chat(&world);
    window.submit("!seq 101 110");
    assert!(window.wait_for_answer("│ 110").contains("│ 101"));
    assert!(world.model.requests().is_empty());
    window.submit("what was that?");
    assert!(world.model.request(0).text.contains("109\\n110"));
}

#[test]
fn commands_change_the_session_and_clear_starts_another() {
    let world = World::new();
    world.model.script([Reply::text("One."), Reply::text("Two.")]);
    let window = Window::chat(&world);
    window.submit("/model other");
    window.wait_for("other · auto");
    window.submit("first prompt");
    window.wait_for_answer("One.");
    window.submit("/title Renamed");
    window.wait_for("Title: Renamed");
    window.submit("/mode");
    window.type_text("read");
    window.press(ENTER);
    window.wait_for("other · read-only");
    window.submit("/cost");
    insta::assert_snapshot!(from(&window.wait_for("This session"), "Title: Renamed"));
    window.submit("/clear");
    window.submit("second prompt");
    window.wait_for_answer("Two.");

    let request = world.model.request(1);
    assert!(request.body["model"] == "other" && !request.text.contains("first prompt"));
    let titles: Vec<_> = world.sessions().iter().map(|session| session["title"].clone()).collect();
    assert_eq!(titles, ["second prompt", "Renamed"]);
}

#[test]
fn a_misspelt_command_is_named_and_stays_in_the_editor() {
    let world = World::new();
    let window = Window::chat(&world);
    window.type_text("/plna tidy up");
    window.press(ENTER);
    window.wait_for("Did you mean /plan?");
    assert_eq!(window.caret_row(), "› /plna tidy up");
}

#[test]
fn a_prompt_that_cannot_be_sent_comes_back_with_the_reason() {
    let world = World::new();
    world.write(world.qcr_home().join("settings.json"), "{\n  oops");
    let window = Window::open(&world, &["keep these words"]);
    assert!(window.wait_for("› keep these words").contains("settings.json"));
}

#[test]
fn chinese_follows_the_locale_or_the_setting() {
    let world = World::new().with("LANG", "zh_CN.UTF-8");
    let window = Window::chat(&world);
    window.press("/mo");
    insta::assert_snapshot!(from(&window.wait_for("› /mo\n"), "──"));

    let world = World::new();
    world.settings(&json!({"language": "zh-CN"}));
    Window::open(&world, &[]).wait_for("输入任务");
}

#[test]
fn the_flags_hold_a_windows_prompts_and_cost_shows_what_is_left() {
    let world = World::new();
    world.model.script([Reply::text("Done?"), Reply::shell("touch fixed"), Reply::text("Mended.")]);
    let args = ["work", "--max-tokens", "200", "--until", "test -e fixed"];
    let window = Window::sized(&world, &args, 100, 40);
    window.decide("budget of 200 tokens is used up", '1');
    window.wait_for_answer("Mended.");
    window.submit("/cost");
    window.wait_for("Run budget  110 of 200 tokens");

    // The command was for the first prompt; the budget is for each.
    world.model.script([Reply::shell("rm fixed"), Reply::text("Removed.")]);
    window.submit("remove it");
    window.wait_for_answer("Removed.");
    window.submit("/cost");
    window.wait_for("Run budget  220 of 200 tokens");
    assert_eq!(world.sessions()[0]["state"], "idle");
}
