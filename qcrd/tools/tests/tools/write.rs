use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::fs::{XattrFlags, getxattr, setxattr};
use serde_json::{Value, json};

use crate::session::Session;

fn write(content: &str) -> Value {
    json!({"path": "f", "content": content})
}

#[test]
fn a_new_file_gets_its_directories_and_the_usual_mode() {
    let mut session = Session::with("usual", "");
    let output = session.call("WriteFile", json!({"path": "a/b/c", "content": "x"})).unwrap();
    assert_eq!(
        output.diff,
        "--- /dev/null\n+++ a/b/c\n@@ -0,0 +1,1 @@\n+x\n\\ No newline at end of file\n"
    );
    let mode = |name| fs::metadata(session.path(name)).unwrap().permissions();
    assert_eq!(mode("a/b/c"), mode("usual"));
    assert_eq!(session.text("Ls", json!({"path": "a/b"})), "f 1 c\n");
    session.fails("WriteFile", json!({"path": "usual/x", "content": ""}), "ot a directory");
    session.fails("WriteFile", json!({"path": "a", "content": ""}), "this is a directory");
}

#[test]
fn what_the_model_cannot_see_is_kept() {
    let mut session = Session::with("f", "\u{FEFF}a\r\n");
    assert!(session.text("WriteFile", write("b\nc\n")).contains("CRLF"));
    assert_eq!(session.get("f"), "\u{FEFF}b\r\nc\r\n");
}

#[test]
fn an_edit_does_not_excuse_reading_what_others_changed() {
    let mut session = Session::with("f", "a\n");
    session.text("ReadFile", json!({"path": "f"}));
    session.put("f", "a\nby hand\n");
    session.text("EditFile", json!({"path": "f", "old_text": "a\n", "new_text": "b\n"}));
    session.fails("WriteFile", write("c\n"), "changed since you read it");
    session.text("ReadFile", json!({"path": "f"}));
    session.text("WriteFile", write("c\n"));
    session.text("WriteFile", write("d\n"));
    assert_eq!(session.get("f"), "d\n");
}

#[test]
fn a_read_only_file_is_left_alone() {
    let mut session = Session::with("f", "a");
    fs::set_permissions(session.path("f"), Permissions::from_mode(0o444)).unwrap();
    session.call("WriteFile", write("b")).unwrap_err();
    assert_eq!(session.get("f"), "a");
}

#[test]
fn extended_attributes_survive() {
    let mut session = Session::with("f", "a long first version");
    let supported = setxattr(session.path("f"), "user.tag", b"1", XattrFlags::empty()).is_ok();
    session.text("WriteFile", write("short"));
    assert_eq!(session.get("f"), "short");
    assert_eq!(getxattr(session.path("f"), "user.tag", &mut [0; 8]).is_ok(), supported);
}

#[test]
fn a_huge_diff_is_bounded_yet_tells_versions_apart() {
    let numbers =
        |step: usize| (0..200_000).map(|n| format!("{}\n", n * step % 200_003)).collect::<String>();
    let (session, arguments) = (Session::with("f", numbers(1)), write(&numbers(7)));
    let first = session.preview("WriteFile", &arguments);
    assert!(first.len() < 300_000 && first.contains("The rest is not shown"));
    assert_eq!(session.preview("WriteFile", &arguments), first);
    session.put("f", numbers(1).replace("\n190000\n", "\n19000x\n"));
    assert_ne!(session.preview("WriteFile", &arguments), first);
}
