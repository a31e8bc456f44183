//! `/diff`, `/undo` and `/rewind`.

use serde_json::json;

use super::window::{ENTER, ESC, Window};
use crate::support::{Reply, World};

/// A chat after a turn that changed `notes` and one, begun by `prompt`, that made `extra`.
fn after_two_turns(world: &World, prompt: &str) -> Window {
    world.write("notes", "old\n");
    world.model.script([
        Reply::shell("echo new > notes"),
        Reply::text("Changed."),
        Reply::shell("echo more > extra"),
        Reply::text("Made."),
    ]);
    let window = Window::sized(world, &["change the notes"], 80, 50);
    window.wait_for_answer("Changed.");
    window.press(format!("\x1b[200~{prompt}\x1b[201~{ENTER}"));
    window.wait_for_answer("Made.");
    window
}

#[test]
fn diff_shows_the_changes_and_undo_takes_back_the_last_once_agreed() {
    let world = World::new();
    let window = after_two_turns(&world, "make another");
    window.submit("/diff");
    let screen = window.wait_for("Files changed by this session: 2");
    assert!(screen.contains("changed notes +1 -1\n  1 - old\n  1 + new"), "{screen}");
    assert!(screen.contains("added extra +1 -0"), "{screen}");

    window.submit("/undo");
    window.wait_for("┃ deleted extra +0 -1\n┃ 1 - more");
    window.press(ESC);
    window.wait_for("Ask anything");
    assert!(world.exists("extra"));
    window.submit("/undo");
    window.decide("Take back the files", '1');
    window.wait_for_answer("Files taken back");
    assert!(!world.exists("extra"));
    assert_eq!(world.read("notes"), "new\n");
}

#[test]
fn a_rewind_returns_the_whole_prompt_and_can_itself_be_taken_back() {
    let world = World::new();
    let prompt = format!("make another\n{}the very end", "at great length ".repeat(30));
    let window = after_two_turns(&world, &prompt);
    window.submit("/rewind");
    window.pick("Go back to just before", "another");
    window.pick("What should go back", "files and");
    window.decide("deleted extra", '1');
    window.wait_for("Files taken back:\n  deleted extra");
    assert!(window.caret_row().ends_with("the very end") && !world.exists("extra"));

    world.model.script([Reply::text("Again.")]);
    window.press(ENTER);
    window.wait_for_answer("Again.");
    let request = world.model.last_request();
    assert!(request.text.contains("Changed.") && !request.text.contains("Made."));
    assert!(request.said_by("user").last().unwrap().contains(&prompt));

    window.submit("/rewind");
    window.pick("Go back to just before", "a rewind");
    window.pick("What should go back", "the files");
    window.decide("┃ added extra", '1');
    window.wait_for("Files taken back:\n  added extra");
    assert_eq!(world.read("extra"), "more\n");
}

#[test]
fn a_rewind_can_leave_the_files_and_never_overwrites_the_users_edit() {
    let world = World::new();
    let window = after_two_turns(&world, "make another");
    world.write("notes", "mine\n");
    window.submit("/rewind");
    window.pick("Go back to just before", "notes");
    window.pick("What should go back", "the files");
    assert!(window.wait_for("› 2. No").contains("notes stays as it is"));
    window.press("1");
    window.wait_for("Files taken back");
    assert!(!world.exists("extra") && world.read("notes") == "mine\n");

    window.submit("/rewind");
    window.pick("Go back to just before", "notes");
    window.pick("What should go back", "the conv");
    window.decide("No file changes.", '1');
    window.wait_until("the prompt", |_| window.caret_row() == "› change the notes");
    assert_eq!(world.read("notes"), "mine\n");
}

#[test]
fn a_chat_that_has_not_begun_has_nothing_to_show_in_chinese_too() {
    let world = World::new().with("LANG", "zh_CN.UTF-8");
    let window = Window::chat(&world);
    for (command, said) in [
        ("/diff", "没有改动任何文件"),
        ("/rewind", "没有可回退的内容"),
        ("/jobs", "没有后台命令"),
        ("/agents", "没有启动子代理"),
    ] {
        window.submit(command);
        window.wait_for(said);
    }
    assert!(world.sessions().is_empty());
}

#[test]
fn a_session_works_in_its_worktree_and_shows_the_branch() {
    let world = World::new();
    let commit = "git -c user.name=U -c user.email=u@example.com commit -q --allow-empty -m first";
    assert!(world.program("sh").args(["-c", commit]).status().unwrap().success());
    let write = Reply::call("WriteFile", json!({"path": "new", "content": "x"}));
    world.model.script([write, Reply::text("Written.")]);
    let window = Window::open(&world, &["--worktree", "write it"]);
    window.wait_for_answer("Written.");
    let id = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    window.wait_for(&format!("qcr-{id:.8}"));
    assert!(!world.exists("new"));
    assert_eq!(world.qcr(&["session", "merge", &id]).ok(), "merged new\n");
}
