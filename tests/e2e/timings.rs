//! The local file of step timings.

use serde_json::{Value, json};

use crate::support::{World, eventually};

#[test]
fn timings_are_written_only_on_request_without_content_and_within_a_cap() {
    let world = World::new();
    let file = world.qcr_home().join("logs/timings.jsonl");
    let turn = || world.use_tool("Shell", json!({"command": "echo private"}));
    turn();
    assert!(!file.exists());

    world.settings(&json!({"telemetry_enabled": true}));
    world.write(&file, vec![b'\n'; 2 << 20]);
    turn();
    let text =
        eventually("the turn's line", || Some(world.read(&file)).filter(|it| it.contains("turn")));
    let steps: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let kinds: Vec<_> = steps.iter().map(|step| &step["step"]).collect();
    assert_eq!(kinds, ["model", "tool", "model", "turn"]);
    assert!(steps.iter().all(|step| step["ms"].is_u64()) && !text.contains("private"), "{text}");
    assert!(file.with_extension("jsonl.1").exists());
}
