//! Trusting a project.

use rustix::process::Signal;
use serde_json::json;

use super::window::{ENTER, Window};
use crate::support::{World, signal};

fn project_sets(world: &World, mode: &str) {
    world.write(".qcr/settings.json", json!({ "approval_mode": mode }).to_string());
}

#[test]
fn a_project_with_something_to_trust_is_asked_about_until_it_is_trusted() {
    let world = World::asking();
    project_sets(&world, "auto");
    let window = Window::open(&world, &[]);
    let screen = window.wait_for("› 2. Not now");
    assert!(screen.contains(".qcr/settings.json\n┃   approval_mode = \"auto\""), "{screen}");
    window.press(ENTER);
    window.wait_for("scripted · suggest");

    let window = Window::open(&world, &[]);
    window.decide("┃ Trust", '1');
    window.wait_for("scripted · auto");

    let window = Window::chat(&world);
    window.submit("/trust");
    window.decide("You trust", '1');
    window.wait_for("scripted · suggest");
    assert!(!window.output().contains("Not now"));
}

#[test]
fn only_what_was_shown_is_trusted() {
    let world = World::asking();
    project_sets(&world, "workspace");
    let window = Window::open(&world, &[]);
    window.wait_for("\"workspace\"");
    project_sets(&world, "auto");
    window.decide("\"workspace\"", '1');
    assert!(window.wait_for("changed while you were reading").contains("\"auto\""));
    assert_eq!(world.qcr(&["trust", "--json"]).json()["state"], "untrusted");
}

#[test]
fn typing_begins_before_the_daemon_answers_and_the_question_does_not_cut_in() {
    let world = World::asking();
    project_sets(&world, "auto");
    world.qcr(&["daemon", "start"]).ok();
    let daemon = world.daemon_pid();
    signal(daemon, Signal::STOP);
    let window = Window::open(&world, &[]);
    window.wait_for("Ask anything");
    window.type_text("my draft");
    signal(daemon, Signal::CONT);
    window.wait_for("/trust shows them");
    assert_eq!(window.caret_row(), "› my draft");
}
