//! Budgets and `--until` from a window.

use super::window::Window;
use crate::support::{Reply, World};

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
