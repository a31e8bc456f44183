use serde_json::json;

use crate::session::{Session, TOOLS};

#[test]
fn the_declarations_stay_small() {
    let declared = TOOLS.specs().iter().map(|spec| {
        let function = json!({"name": spec.name, "description": spec.description, "parameters": spec.parameters});
        json!({"type": "function", "function": function})
    });
    let declared = json!(declared.collect::<Vec<_>>()).to_string();
    assert!(declared.len() <= 6_500, "{} bytes: {declared}", declared.len());
}

#[test]
fn slips_with_a_clear_meaning_are_accepted() {
    let mut session = Session::with("a", "one\ntwo\nthree\n");
    for arguments in [
        json!({"file_path": "a", "start_line": "2", "end_line": 2.0}),
        json!({"filePath": "a", "startLine": 2, "endLine": " 2 ", "description": "look"}),
        json!({"path": "a", "file": "a", "offset": 2, "limit": 1, "end_line": null}),
    ] {
        assert_eq!(session.text("ReadFile", arguments), "2\ttwo\n");
    }
    let edit = json!({"path": "a", "old_string": "t", "new_string": "5", "replace_all": "True"});
    session.text("EditTool", edit);
    assert_eq!(session.get("a"), "one\n5wo\n5hree\n");
    assert_eq!(session.text("Glob", json!({"pattern": "*", "path": "."})), "a\n");
    assert_eq!(session.text("Shell", json!({"cmd": "echo 1", "timeout_ms": ""})), "1\n");
}

#[test]
fn an_argument_that_cannot_be_honoured_is_refused() {
    let mut session = Session::with("a", "kept");
    let append = json!({"path": "a", "content": "x", "append": true});
    session.fails("WriteFile", append, "there is no `append`; this tool takes");
    session.fails("WriteFile", json!({"path": "a", "file_path": "b", "content": ""}), "twice");
    session.fails("WriteFile", json!({"path": "a"}), "missing field `content`");
    session.fails("WriteFile", json!({"path": "b/", "content": ""}), "file name");
    session.fails("EditFile", json!({"path": "a", "new_text": "x"}), "give `old_text`");
    session.fails("ReadFile", json!({"path": "a", "start_line": 1.5}), "start_line");
    session.fails("Shell", json!({"command": "rm a", "timeout": 5}), "timeout_ms");
    session.fails("Shell", json!({"command": "rm a", "timeout_ms": 0}), "must be 1 to");
    assert_eq!(session.get("a"), "kept");
}
