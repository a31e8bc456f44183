//! MCP servers: `/mcp`, their prompts and their questions.

use serde_json::json;

use super::window::{ESC, Window};
use crate::support::{Reply, World};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/fixtures/mcp_scripted.py");

fn world_with_servers() -> World {
    let world = World::new();
    let broken = r"printf '\033]0;title\007no database\n' >&2; exit 1";
    world.settings(&json!({"mcpServers": {
        "good": {"command": "python3", "args": [SERVER]},
        "bad": {"command": "sh", "args": ["-c", broken]},
    }}));
    world
}

#[test]
fn each_server_shows_its_state_tools_and_log_and_its_prompts_become_commands() {
    let world = world_with_servers();
    let window = Window::sized(&world, &["/mcp"], 100, 40);
    let screen = window.wait_for("✓ good ready");
    for part in ["✗ bad failed", r"│ \x1b]0;title\x07no database", "Tools: ", "echo", "greet"] {
        assert!(screen.contains(part), "no {part} on:\n{screen}");
    }
    assert!(!window.output().contains("\x1b]0;"));

    world.model.script([Reply::text("Hello.")]);
    window.submit("/mcp__good__greet Ada warmly");
    window.wait_for_answer("Hello.");
    assert!(world.model.request(0).text.contains("Greet Ada warmly"));
}

#[test]
fn a_question_without_options_names_who_asks_and_takes_words_or_a_refusal() {
    let world = world_with_servers();
    let form = || Reply::call("mcp__good__form", json!({}));
    world.model.script([form(), form(), Reply::text("Filled.")]);
    let window = Window::open(&world, &["fill it in"]);
    assert!(window.wait_for("┃ › Your answer").contains("┃ Asked by MCP server good"));
    window.submit("36");
    window.decide("1. Red", '1');
    window.decide("1. Skip", '1');
    window.wait_for("┃ › Your answer");
    window.press(ESC);
    window.decide("2. Give no answer", '2');
    window.wait_for_answer("Filled.");
    let results = world.model.request(2).tool_results();
    assert!(results[0].contains(r#""age": 36"#) && results[1].contains("decline"), "{results:?}");
}
