//! The daemon's slash commands, and `/mcp`.

use super::window::{ENTER, Window};
use crate::support::{Reply, World};

fn add_command(world: &World, name: &str) {
    let text = "---\ndescription: Say hello\nargument-hint: <who>\n---\nBe polite to $ARGUMENTS.";
    world.write(world.home.join(format!(".claude/commands/{name}.md")), text);
}

#[test]
fn a_command_added_while_the_chat_is_open_is_completed_listed_and_sent() {
    let world = World::new();
    world.model.script([Reply::text("Hello.")]);
    let window = Window::sized(&world, &[], 80, 70);
    window.wait_for("scripted ·");
    add_command(&world, "greet");
    window.type_text("/gree");
    window.wait_for("/greet <who>  Say hello");
    window.press(ENTER);
    window.wait_until("the whole name", |_| window.caret_row() == "› /greet");
    window.submit("Ada");
    window.wait_for_answer("Hello.");
    assert!(world.model.request(0).text.contains("Be polite to Ada."));
    window.submit("/help");
    window.wait_for("/greet  Say hello");
}

#[test]
fn a_command_on_the_command_line_waits_for_the_daemons_list() {
    let world = World::new();
    add_command(&world, "greet");
    world.model.script([Reply::text("Hello.")]);
    Window::open(&world, &["/greet Ada"]).wait_for_answer("Hello.");
    assert!(world.model.request(0).text.contains("Be polite to Ada."));
    Window::open(&world, &["/grete Ada"]).wait_for("Did you mean /greet?");
}
