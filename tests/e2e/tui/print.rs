//! `qcr -p` on a terminal.

use super::window::{ENTER, Window, ctrl};
use crate::support::{Gate, Reply, World};

#[test]
fn text_streams_and_is_printed_once() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([Reply::stream().say("early ").wait(&gate).say("late").finish("stop")]);
    let mut window = Window::open(&world, &["-p", "go"]);
    window.wait_for("early");
    gate.open();
    assert_eq!(window.wait_for("early late").matches("early").count(), 1);
    assert_eq!(window.exit_code(), 0);
}

#[test]
fn it_asks_and_takes_only_a_clear_answer() {
    let world = World::asking();
    world.model.script([
        Reply::shell("touch first"),
        Reply::shell("touch second"),
        Reply::text("done"),
    ]);
    let mut window = Window::open(&world, &["-p", "go"]);
    let answer = |asked: usize, keys: String| {
        window.wait_until("the question", |screen| screen.matches("Go ahead?").count() == asked);
        window.press(keys);
    };
    answer(1, ctrl('d'));
    answer(2, format!("yes, but{ENTER}"));
    answer(3, format!("y{ENTER}"));
    answer(4, format!("n not that one{ENTER}"));
    assert_eq!(window.exit_code(), 0);
    assert_eq!((world.exists("first"), world.exists("second")), (true, false));
    assert_eq!(world.model.last_request().tool_results()[1], "Denied by the user: not that one");
}
