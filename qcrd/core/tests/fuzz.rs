//! Tool arguments, settings and the text helpers, on inputs that are changed at random.

#![allow(clippy::unwrap_used)]

use std::fs;

use qcr_core::arguments;
use qcr_core::settings::{Key, McpServer, edit};
use qcr_core::text::{head, one_line, tail, without_middle};
use qcr_fuzz::{holds, holds_for_some, json, text};
use serde_json::json;

#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
struct Args {
    path: String,
    start_line: Option<u64>,
    recursive: Option<bool>,
    names: Option<Vec<String>>,
}

#[test]
fn arguments_that_were_mended_need_no_more_mending() {
    let schema = json!({"properties": {
        "path": {"type": "string"}, "start_line": {"type": "integer"},
        "recursive": {"type": "boolean"}, "names": {"type": "array"},
    }});
    let check = |given: String| {
        if let Ok(args) = arguments::parse::<Args>(&given, &schema) {
            assert_eq!(arguments::parse::<Args>(&json!(args).to_string(), &schema).unwrap(), args);
        }
    };
    let samples = [
        r#"{"path": "a", "start_line": 5.0, "recursive": true, "names": ["x"]}"#,
        r#"{"filePath": "a", "line_start": "5", "recursive": "True", "names": "[\"x\"]", "reason": ""}"#,
    ];
    holds(text(&samples), check);
    let samples = samples.map(|sample| sample.parse().unwrap());
    holds(json(samples.into()), |value| check(value.to_string()));
}

const KEYS: &[&str] =
    &["model.max_tokens", "providers.x.models.gpt-4.1.window", "mcpServers.\"a.b\".args", "budget"];

#[test]
fn a_settings_key_is_written_as_it_is_read() {
    holds(text(KEYS), |text| {
        let Ok(key) = Key::parse(&text) else { return };
        assert_eq!(Key::parse(&key.to_string()).unwrap(), key);
        assert!(key.check().err().is_none_or(|error| !error.to_string().contains('\n')));
    });
}

#[test]
fn an_edit_of_any_settings_file_takes_effect_or_leaves_the_file_alone() {
    let files = [
        "{\n  // Mine.\n  \"model\": {\"max_tokens\": 5,},\n  \"permissions\": {\"allow\": [\"Shell(ls:*)\"]}\n}\n",
        r#"{"budget": {"run": {"cost": 2.5}}, /* c */ "mcpServers": {"a": {"command": "b"}}, "language": null}"#,
    ];
    let scratch = tempfile::tempdir().unwrap();
    let (path, key) = (scratch.path().join("settings.json"), Key::parse(KEYS[0]).unwrap());
    holds_for_some(text(&files), |file| {
        fs::write(&path, &file).unwrap();
        match edit(&path, &key, Some("4321")) {
            Ok(_) => {
                assert!(fs::read_to_string(&path).unwrap().contains("4321"));
                assert!(!edit(&path, &key, Some("4321")).unwrap());
            }
            Err(_) => assert_eq!(fs::read_to_string(&path).unwrap(), file),
        }
    });
}

#[test]
fn an_mcp_entry_is_read_or_refused_with_a_reason() {
    let entries = vec![
        json!({"command": "npx", "args": ["-y", "server"], "env": {"A": "${B:-c}"}, "startupSeconds": 5}),
        json!({"type": "http", "url": "https://example.com/mcp", "headers": {"a": "b"}, "oauth": {}}),
    ];
    holds(json(entries), |entry| {
        assert!(McpServer::parse(&entry).err().is_none_or(|reason| !reason.is_empty()));
    });
}

#[test]
fn cut_text_keeps_its_ends_and_its_limit() {
    holds((text(&["Some words,\n  and 中文 on two lines"]), 1..40_usize), |(text, max)| {
        let count = text.chars().count().min(max);
        let (start, end, line) = (head(&text, max), tail(&text, max), one_line(&text, max));
        assert!(text.starts_with(start) && text.ends_with(end));
        assert_eq!([start.chars().count(), end.chars().count()], [count; 2]);
        assert!(line.chars().count() <= max && !line.contains('\n'));
        let cut = without_middle(&text, max);
        assert!(cut.starts_with(head(&text, max / 2)) && cut.ends_with(tail(&text, max / 3)));
    });
}
