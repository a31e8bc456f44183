//! The input box.

use super::window::{BACKSPACE, ENTER, UP, Window, ctrl};
use crate::support::{Reply, World};

fn sent(world: &World, request: usize, text: &str) -> bool {
    world.model.request(request).said_by("user").iter().any(|said| said.contains(text))
}

#[test]
fn five_hundred_pasted_lines_make_one_draft_with_or_without_brackets() {
    let lines: Vec<_> = (1..=500).map(|number| format!("/quit\t!line {number}")).collect();
    for (open, newline, close) in
        [("\x1b[200~", "\r", "\x1b[201~"), ("", "\r", ""), ("", "\r\n", "")]
    {
        let world = World::new();
        world.model.script([Reply::text("Got it.")]);
        let window = Window::chat(&world);
        window.type_text("see:");
        window.press([open, &lines.join(newline), newline, close].concat());
        window.wait_for("!line 500\n");
        assert!(world.sessions().is_empty());
        window.press(BACKSPACE);
        window.submit(" edited");
        assert!(sent(&world, 0, &format!("see:{} edited", lines.join("\n"))));
    }
}

#[test]
fn a_newline_can_be_typed_in_any_terminal() {
    let world = World::new();
    world.model.script([Reply::text("Got it.")]);
    let window = Window::chat(&world);
    for (line, newline) in [("a", "\n"), ("b", "\x1b\r"), ("c", "\x1b[13;2u"), ("d", "\\\r")] {
        window.type_text(line);
        window.press(newline);
        window.wait_until("a new line", |_| window.caret_row().is_empty());
    }
    window.submit("e");
    assert!(sent(&world, 0, "a\nb\nc\nd\ne"));
}

#[test]
fn wide_text_survives_a_window_that_shrinks_to_one_cell() {
    let text = "中文👨‍👩‍👧e\u{301}";
    let world = World::new();
    world.model.script([Reply::text(&format!("{} end", text.repeat(20))), Reply::text("Again.")]);
    let window = Window::open(&world, &["go"]);
    window.wait_for_answer(" end");
    window.press(text);
    for full_screen in [false, true] {
        if full_screen {
            window.press(ctrl('o'));
            window.wait_for("Transcript");
        }
        for (columns, rows) in [(7, 5), (2, 2), (1, 1), (80, 24)] {
            let frames = || window.output().matches("\x1b[?2026l").count();
            let before = frames();
            window.resize(columns, rows);
            window.wait_until("a redraw", |_| frames() > before);
        }
    }
    window.press("q");
    let caret_is = |column| {
        window
            .wait_until("the caret", |_| window.look(|screen| screen.cursor_position().1 == column))
    };
    caret_is(9);
    window.press(BACKSPACE);
    caret_is(8);
    window.press(BACKSPACE);
    caret_is(6);
    assert_eq!(window.caret_row(), "› 中文");
    window.submit("!");
    assert!(sent(&world, 1, "中文!"));
}

#[test]
fn a_mention_is_completed_and_attached() {
    let world = World::new();
    world.write("docs/my notes.md", "the password is swordfish");
    world.model.script([Reply::text("Read.")]);
    let window = Window::chat(&world);
    window.press("read @mynot");
    window.wait_until("the offer", |screen| {
        screen.contains("@mynot") && screen.contains("› docs/my notes.md")
    });
    window.press("\t");
    window.wait_for("› read @\"docs/my notes.md\"");
    window.press(ENTER);
    window.wait_for("attached docs/my notes.md");
    assert!(sent(&world, 0, "swordfish"));
}

#[test]
fn enter_runs_the_command_that_is_offered() {
    let world = World::new();
    let window = Window::sized(&world, &[], 80, 50);
    window.wait_for("scripted");
    window.submit("/he");
    window.wait_for("Search earlier prompts");
}

#[test]
fn history_outlives_the_window_and_holds_an_unsent_draft() {
    let world = World::new();
    world.model.script([Reply::text("Done.")]);
    let mut first = Window::open(&world, &["rename the parser"]);
    first.wait_for_answer("Done.");
    first.type_text("half a thought");
    first.close();
    first.exit_code();

    let second = Window::chat(&world);
    second.press(UP);
    second.wait_for("› half a thought");
    second.press(ctrl('r'));
    second.submit("pars");
    second.wait_for_no("Earlier prompts");
    assert_eq!(second.caret_row(), "› rename the parser");
}

#[test]
fn the_users_editor_gets_the_draft_and_the_keyboard() {
    let world = World::new().with("EDITOR", "sh edit.sh");
    world.write("edit.sh", "echo editing; read more; [ \"$more\" ] && echo \" $more\" >> \"$1\"");
    world.write(
        world.home.join(".claude/keybindings.json"),
        r#"{"bindings": [{"context": "Chat", "bindings": {"ctrl+e": "chat:externalEditor"}}]}"#,
    );
    let window = Window::chat(&world);
    window.type_text("draft");
    for (typed, shown) in [("and more\r", "› draft and more"), ("\r", "the draft is unchanged")] {
        window.press(ctrl('e'));
        window.wait_until("the editor", |screen| screen.ends_with("editing"));
        window.press(typed);
        window.wait_for(shown);
        assert_eq!(window.caret_row(), "› draft and more");
    }
}
