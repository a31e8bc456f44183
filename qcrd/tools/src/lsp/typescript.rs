//! Diagnostics from typescript-language-server, asked of the compiler behind it.
//!
//! What it publishes has no version, comes in parts, and is left out while a file stays clean, so
//! there is no telling when it is whole.

use lsp_types::{Diagnostic, DiagnosticSeverity, NumberOrString, Position, Range};
use serde::Deserialize;
use serde_json::{Value, json};

const COMMAND: &str = "typescript.tsserverRequest";

#[derive(Deserialize)]
pub struct Answer {
    #[serde(default)]
    body: Vec<Problem>,
}

#[derive(Deserialize)]
struct Problem {
    start: Place,
    text: String,
    code: Option<i32>,
    category: String,
}

/// From 1.
#[derive(Deserialize)]
struct Place {
    line: u32,
    offset: u32,
}

pub fn is(capabilities: &Value) -> bool {
    let commands = capabilities["executeCommandProvider"]["commands"].as_array();
    commands.is_some_and(|commands| commands.iter().any(|command| command == COMMAND))
}

/// The parameters of the `workspace/executeCommand` requests that together cover a file.
pub fn requests(uri: &Value) -> [Value; 2] {
    ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"]
        .map(|request| json!({"command": COMMAND, "arguments": [request, { "file": uri }]}))
}

impl Answer {
    pub fn diagnostics(self) -> impl Iterator<Item = Diagnostic> {
        self.body.into_iter().map(|Problem { start, text, code, category }| {
            let start = Position::new(start.line.saturating_sub(1), start.offset.saturating_sub(1));
            let severity = match category.as_str() {
                "error" => DiagnosticSeverity::ERROR,
                "warning" => DiagnosticSeverity::WARNING,
                _ => DiagnosticSeverity::HINT,
            };
            Diagnostic {
                range: Range::new(start, start),
                severity: Some(severity),
                code: code.map(NumberOrString::Number),
                message: text,
                ..Diagnostic::default()
            }
        })
    }
}
