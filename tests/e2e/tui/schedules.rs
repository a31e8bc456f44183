//! `/loop`, and the offer to save a key.

use super::window::Window;
use crate::support::{Reply, World};

#[test]
fn a_loop_fires_in_its_session_and_can_be_paused_and_deleted() {
    let world = World::new();
    let window = Window::chat(&world);
    window.submit("/loop 0 0 30 2 * never");
    window.wait_for("never comes");
    drop(window);

    world.model.respond(|_| Some(Reply::text("All green.")));
    let window = Window::chat(&world);
    window.submit("/loop 1s check the build");
    window.wait_for("auto mode");
    window.wait_for("All green.");
    window.submit("/loop");
    window.pick("Scheduled in this session", "check");
    window.decide("Pause", '2');
    window.wait_for("· paused");
    let jobs = || world.qcr(&["cron", "list", "--json"]).json();
    assert!(jobs()[0]["state"] == "paused" && jobs()[0]["expires_at"].is_null());
    window.submit("/loop");
    window.pick("Scheduled in this session", "check");
    window.decide("Resume", '3');
    window.wait_for("is deleted");
    assert_eq!(jobs(), serde_json::json!([]));
}

#[test]
fn adding_a_job_at_a_terminal_offers_to_save_the_key() {
    let world = World::new();
    let window = Window::open(&world, &["cron", "add", "1h", "look"]);
    window.wait_for("[y/N]");
    window.press("y\r");
    window.wait_for("Saved.");
    let again = world.qcr(&["cron", "add", "1h", "look"]).exits(0);
    assert!(!again.stderr.contains("OPENAI_API_KEY"), "{again:#?}");
    let world = world.without("OPENAI_API_KEY").without("QCR_API_BASE");
    let providers = world.qcr(&["auth", "status", "--json"]).json();
    let openai = providers.as_array().unwrap().iter().find(|one| one["id"] == "openai").unwrap();
    assert!(openai["key_source"] == "saved" && openai["api_base"] == world.model.url, "{openai}");
}
