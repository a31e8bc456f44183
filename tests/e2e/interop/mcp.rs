//! qcr as the client of real MCP servers, and of the protocol's conformance suite.

use std::net::{TcpListener, TcpStream};

use serde_json::json;

use super::world;
use crate::mcp::{serving, status};
use crate::support::{Reply, Running, World, eventually};

const SERVERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/fixtures");

#[test]
#[ignore = "needs tests/interop/run"]
fn the_reference_server_gives_tools_images_resources_and_prompts() {
    let world = serving(world(), json!({"command": "mcp-server-everything"}));
    let results = world.use_tools([
        ("ToolSearch", json!({"query": "mcp__s__get-sum"})),
        ("mcp__s__get-sum", json!({"a": 2, "b": 40})),
        ("mcp__s__get-tiny-image", json!({})),
        ("mcp__s__list_resources", json!({})),
        ("mcp__s__read_resource", json!({"uri": "demo://resource/dynamic/text/1"})),
    ]);
    let expected = ["First number", "is 42", "image/png", "demo://", "Resource 1"];
    for (result, expected) in results.iter().zip(expected) {
        assert!(result.contains(expected), "{result}");
    }
    assert!(world.model.last_request().text.contains("data:image/png;base64,"));
    assert_eq!(status(&world)[0]["protocol_version"], "2025-11-25");
    assert!(prompt(&world, "/mcp__s__args-prompt Oslo").contains("weather in Oslo"));
}

#[test]
#[ignore = "needs tests/interop/run"]
fn a_stateless_python_server_works_over_stdio_and_http() {
    let script = format!("{SERVERS}/mcp_stateless.py");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let host = world();
    let _server = Running::start(host.program("mcp-python").arg(&script).arg(port.to_string()));
    eventually("the server's port", || TcpStream::connect(("127.0.0.1", port)).ok());
    let url = format!("http://127.0.0.1:{port}/mcp");
    for entry in [json!({"command": "mcp-python", "args": [script]}), json!({ "url": url })] {
        let world = serving(world(), entry);
        let results = world.use_tools([
            ("mcp__s__add", json!({"a": 2, "b": 40})),
            ("mcp__s__read_resource", json!({"uri": "greeting://Ada"})),
        ]);
        assert_eq!(results, ["42", "[greeting://Ada]\nHello, Ada"]);
        assert_eq!(status(&world)[0]["protocol_version"], "2026-07-28");
        assert!(prompt(&world, "/mcp__s__review main.rs").contains("Please review main.rs"));
    }
}

#[test]
#[ignore = "needs tests/interop/run"]
fn the_conformance_suite_passes_for_the_last_revision_with_a_handshake() {
    // The suite starts all its scenarios at once, which leaves the one that times a reconnection
    // to the mercy of the others. So that one is judged by a run of its own.
    const TIMED: &str = "sse-retry";
    let (_, report) = conformance("2025-11-25", ["--suite", "all"]);
    let verdicts =
        report.lines().filter(|line| line.contains(" passed, ") && !line.starts_with("Total"));
    let others: Vec<_> = verdicts.filter(|line| !line.contains(TIMED)).collect();
    let is_clean = |line: &&str| line.starts_with('✓') && line.ends_with(" 0 failed");
    assert!(others.len() == 18 && others.iter().all(is_clean), "{report}");
    assert_clean(conformance("2025-11-25", ["--scenario", TIMED]));
}

#[test]
#[ignore = "needs tests/interop/run"]
fn the_conformance_suite_passes_for_the_stateless_revision() {
    assert_clean(conformance("2026-07-28", ["--suite", "all"]));
}

/// What the model is told for a slash command.
fn prompt(world: &World, command: &str) -> String {
    world.model.script([Reply::text("done")]);
    world.qcr(&["-p", command]).ok();
    world.model.last_request().said_by("user").concat()
}

/// The suite's servers listen on every interface, so it gets a network that has only loopback.
fn conformance(revision: &str, selection: [&str; 2]) -> (bool, String) {
    let client = format!("python3 {SERVERS}/mcp_conformance.py {}", env!("CARGO_BIN_EXE_qcr"));
    let world = world();
    let mut suite = world.program("unshare");
    suite.args(["-rn", "sh", "-c", "PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec \"$@\""]);
    suite.args(["sh", "conformance", "client", "--timeout", "100000"]).args(selection);
    let output = suite.args(["--spec-version", revision, "--command", &client]).output().unwrap();
    let [report, errors] = [&output.stdout, &output.stderr].map(|out| String::from_utf8_lossy(out));
    (output.status.success(), format!("{report}\n{errors}"))
}

fn assert_clean((succeeded, report): (bool, String)) {
    assert!(succeeded && report.contains(" 0 failed, 0 warnings"), "{report}");
}
