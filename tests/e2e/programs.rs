//! FormatFile, Mermaid and Browser, as far as they go without the programs that they drive.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Reply, World};

/// A world whose `PATH` has only these scripts.
fn with_scripts(world: World, scripts: &[(&str, &str)]) -> World {
    let bin = world.root.join("bin");
    for (name, script) in scripts {
        let path = world.write(bin.join(name), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    }
    world.with("PATH", bin.to_str().unwrap())
}

#[test]
fn a_missing_program_is_named_and_the_diagram_is_still_saved() {
    let world = with_scripts(World::new(), &[]);
    world.write("a.go", "package a");
    let results = world.use_tools([
        ("FormatFile", json!({"path": "a.go"})),
        ("Mermaid", json!({"diagram": "graph TD\na-->b", "path": "a.mmd", "render": true})),
        ("Browser", json!({"action": "snapshot"})),
    ]);
    assert_eq!(results[0], "Warning: a.go was not formatted: gofmt is not installed.");
    assert!(results[1].contains("mmdc is not installed"), "{results:?}");
    assert!(results[2].contains("npm install -g agent-browser"), "{results:?}");
    assert_eq!(world.read("a.mmd"), "graph TD\na-->b\n");
}

#[test]
fn no_program_runs_unasked_in_an_untrusted_project() {
    let leaves_a_trace = r#": >"$HOME/ran""#;
    let scripts = ["agent-browser", "mmdc", "own", "prettier"].map(|name| (name, leaves_a_trace));
    let world = with_scripts(World::asking(), &scripts);
    world.write("a.js", "a");
    let calls = [
        ("FormatFile", json!({"path": "a.js"})),
        ("FormatFile", json!({"path": "a.js", "formatter": "own"})),
        ("Mermaid", json!({"diagram": "graph TD\na", "validate_only": true, "render": true})),
        ("Browser", json!({"action": "snapshot", "extra_args": ["--executable-path", "own"]})),
        ("Browser", json!({"action": "eval", "text": "1"})),
        ("Browser", json!({"action": "snapshot"})),
    ];
    world.model.script([Reply::calls(calls), Reply::text("done")]);
    world.qcr(&["-p", "go"]).exits(3);
    let results = world.model.last_request().tool_results();
    assert!(results[..5].iter().all(|result| result.starts_with("Denied")), "{results:?}");
    assert!(results[5].starts_with("No browser is open"), "{results:?}");
    assert!(!world.home.join("ran").exists());
}
