use qcr_core::gate::Effect;
use serde_json::json;

use crate::session::{Session, TOOLS};

#[test]
fn each_scope_keeps_its_own_notes() {
    let mut session = Session::new();
    assert_eq!(session.text("Memory", json!({"action": "read"})), "[The memory is empty]");
    session.text("Memory", json!({"action": "write", "content": "one"}));
    session.text("Memory", json!({"action": "append", "content": "two\n"}));
    session.text("Memory", json!({"action": "append", "content": "mine", "scope": "user"}));
    assert_eq!(session.text("Memory", json!({"action": "read"})), "one\ntwo\n");
    assert_eq!(session.get(".qcr/QCR.md"), "one\ntwo\n");
    assert_eq!(session.get("../.qcr/QCR.md"), "mine\n");
}

#[test]
fn a_bad_write_loses_nothing() {
    let mut session = Session::with(".qcr/QCR.md", "kept\n");
    session.fails("Memory", json!({"action": "write"}), "`content` is needed");
    let long = "x".repeat(100 << 10);
    session.fails("Memory", json!({"action": "append", "content": long}), "the limit is 102400");
    assert_eq!(session.get(".qcr/QCR.md"), "kept\n");
}

#[test]
fn the_gate_is_shown_where_a_linked_memory_file_leads() {
    let session = Session::with(".qcr/other", "");
    std::os::unix::fs::symlink("../.env", session.path(".qcr/QCR.md")).unwrap();
    let intent = TOOLS.parse("Memory", r#"{"action": "read"}"#).unwrap().intent(&session.cx);
    assert_eq!(intent.unwrap().effects, [Effect::Read(session.path(".env"))]);
}
