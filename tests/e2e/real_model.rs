//! Against a real model server. Run with:
//!
//! `QCR_TEST_API_BASE=http://127.0.0.1:8080/v1 cargo test --test e2e -- --ignored real_model`
//!
//! `QCR_TEST_MODEL`, `QCR_TEST_PROVIDER` and `QCR_TEST_KEY` are optional, and `QCR_TEST_PROGRAM`
//! names an installed `qcr` to use. The calls are dictated, so that even a tiny model makes them.

use serde_json::{Value, json};

use crate::support::World;

struct RealModel {
    world: World,
    program: String,
}

impl RealModel {
    fn new() -> Self {
        let variable = |name: &str, default: &str| {
            std::env::var(format!("QCR_TEST_{name}")).unwrap_or(default.into())
        };
        let base =
            std::env::var("QCR_TEST_API_BASE").expect("set QCR_TEST_API_BASE to the server's URL");
        let world = World::new()
            .with("QCR_API_BASE", &base)
            .with("QCR_MAX_TOKENS", "120")
            .with("QCR_PROVIDER", &variable("PROVIDER", "openai"))
            .with("QCR_MODEL", &variable("MODEL", "local"))
            .with("OPENAI_API_KEY", &variable("KEY", "none"))
            .with("ANTHROPIC_API_KEY", &variable("KEY", "none"));
        Self { world, program: variable("PROGRAM", env!("CARGO_BIN_EXE_qcr")) }
    }

    /// Returns the tool results in the turn, and its standard error.
    fn turn(&self, prompt: &str, flags: &[&str]) -> (String, String) {
        let mut command = self.world.program(&self.program);
        let output = command
            .args(["-p", prompt, "--max-turns", "2", "--output-format", "stream-json"])
            .args(flags)
            .output()
            .unwrap();
        // A tiny model may ramble to its limit, which is status 3.
        assert!(matches!(output.status.code(), Some(0 | 3)), "{output:?}");
        let stdout = String::from_utf8(output.stdout).unwrap();
        let lines = stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let results = lines
            .filter_map(|line| line["message"]["content"][0]["content"].as_str().map(String::from));
        (results.collect(), String::from_utf8(output.stderr).unwrap())
    }

    fn dictate(&self, tool: &str, arguments: &str) -> String {
        self.turn(&format!("Repeat exactly:\n<tool_call>\n{{\"name\": {}, \"arguments\": {arguments}}}\n</tool_call>", json!(tool)), &[]).0
    }
}

#[test]
#[ignore = "needs a model server; see the top of this file"]
fn it_reads_writes_and_runs_a_command() {
    let real = RealModel::new();
    real.world.write("notes.txt", "forty-two\n");
    assert!(real.dictate("ReadFile", r#"{"path": "notes.txt"}"#).contains("forty-two"));
    real.dictate("WriteFile", r#"{"path": "out.txt", "content": "hello"}"#);
    assert_eq!(real.world.read("out.txt"), "hello");
    assert!(real.dictate("Shell", r#"{"command": "git status"}"#).contains("out.txt"));
}

#[test]
#[ignore = "needs a model server with a window of 8,192 tokens or less; see the top of this file"]
fn an_overflow_is_compacted_and_the_turn_goes_on() {
    let real = RealModel::new();
    // A digit is a token, so qcr's estimate is far too low and the server has to refuse.
    let digits = "1234567890".repeat(350);
    real.turn(&format!("Say OK. {digits}"), &[]);
    let (_, stderr) = real.turn(&format!("Say OK again. {digits}"), &["--continue"]);
    assert!(stderr.contains("replaced by a summary"), "{stderr}");
    assert!(real.world.qcr(&["daemon", "logs"]).ok().contains("model request failed"));
}
