//! Sub-agents and teammates.

use serde_json::json;

use super::window::{ESC, Window};
use crate::support::{Gate, Reply, World};
use crate::teams::{enabled, part, spawn};

fn task() -> Reply {
    Reply::call("Task", json!({"task": "Count the sheep"}))
}

#[test]
fn a_sub_agent_shows_its_progress_and_can_be_watched_with_a_way_back() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([
        task(),
        Reply::shell("echo pasture"),
        Reply::stream().say("One sheep, ").wait(&gate).say("two sheep.").finish("stop"),
        Reply::text("There are two."),
    ]);
    let window = Window::sized(&world, &["delegate"], 80, 40);
    window.wait_until("the progress", |screen| {
        screen.split_once("○ Task").is_some_and(|(_, row)| row.contains("echo pasture"))
    });
    window.submit("/agents");
    window.pick("○ running", "sheep");
    window.wait_for("Watching a sub-agent");
    window.wait_for("● One sheep,");
    window.press(ESC);
    window.wait_for("Type to steer this turn");
    gate.open();
    window.wait_for_answer("There are two.");
    assert!(world.model.last_request().tool_results()[0].contains("two sheep."));
    assert_eq!(window.history().matches("› delegate").count(), 1);
}

#[test]
fn a_sub_agents_question_names_it_and_is_on_the_dashboard_once() {
    let world = World::asking();
    world.model.script([
        task(),
        Reply::shell("touch made"),
        Reply::text("Made."),
        Reply::text("It is made."),
    ]);
    let window = Window::open(&world, &["delegate"]);
    let asked = "┃ Asked by sub-agent: Count the sheep\n┃ Allow Shell?";
    window.wait_for(asked);

    let dashboard = Window::open(&world, &["attach"]);
    let screen = dashboard.wait_for(asked);
    assert!(screen.contains("1 waiting for you"), "{screen}");
    assert_eq!(screen.matches("● needs you").count(), 1, "{screen}");
    dashboard.press("a");
    dashboard.decide("touch made", '1');
    window.wait_for_answer("It is made.");
    assert!(world.exists("made"));
}

#[test]
fn the_leads_chat_asks_a_teammates_questions_and_opens_it() {
    let world = enabled(World::asking());
    let commands =
        [Reply::shell("touch one"), Reply::shell("touch two"), Reply::text("Ann rests.")];
    part(&world, "ann", commands);
    part(&world, "lead", [Reply::calls([spawn("ann")]), Reply::text("Ann has it.")]);
    let window = Window::sized(&world, &["split the job"], 80, 40);
    window.decide("Allow SpawnTeammate?", '1');
    window.wait_for("Teammates  ann: ● needs you");
    window.wait_for("┃ Asked by teammate ann\n┃ Allow Shell?");
    window.decide("touch one", '1');

    // A window that comes later finds the team too.
    let later = Window::sized(&world, &["--continue"], 80, 40);
    later.decide("touch two", '1');
    window.wait_for_no("Teammates");
    assert!(world.exists("one") && world.exists("two"));

    window.submit("/agents");
    window.pick("Watch a sub-agent or teammate", "ann");
    window.wait_for("● Ann rests.");
}
