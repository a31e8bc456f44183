//! The model's checklist.

use serde_json::json;

use super::window::{Window, ctrl};
use crate::support::{Reply, World};

fn todos(statuses: [&str; 3]) -> Reply {
    let items = ["Read", "Mend", "Test"].into_iter().zip(statuses);
    let items =
        items.map(|(content, status)| json!({"id": content, "content": content, "status": status}));
    Reply::call("TodoWrite", json!({"todos": Vec::from_iter(items)}))
}

#[test]
fn the_checklist_stays_above_the_editor_until_it_is_done_and_can_be_hidden() {
    let world = World::new();
    world.model.script([
        todos(["completed", "in_progress", "pending"]),
        Reply::text("Halfway."),
        todos(["completed"; 3]),
        Reply::text("Finished."),
    ]);
    let window = Window::sized(&world, &["work"], 60, 40);
    let screen = window.wait_for_answer("Halfway.");
    assert!(screen.contains("✓ TodoWrite 1/3\n  [→] Mend\n\n"), "{screen}");
    window.wait_for("Todos 1/3  ctrl+t hide\n  [✓] Read\n  [→] Mend\n  [ ] Test\n\n──");
    window.press(ctrl('t'));
    window.wait_for("Todos 1/3  ctrl+t show\n\n──");

    let other = Window::open(&world, &["--continue"]);
    other.wait_for("[ ] Test");
    other.submit("go on");
    let screen = window.wait_for_answer("Finished.");
    assert!(screen.contains("3/3\n  [✓] Read\n  [✓] Mend\n  [✓] Test"), "{screen}");
    assert!(!screen.contains("Todos"), "{screen}");
}
