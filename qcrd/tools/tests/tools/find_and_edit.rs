use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use bstr::{BString, ByteSlice};
use qcr_core::gate::{Effect, Mode};
use serde_json::{Value, json};

use crate::session::{RUNTIME, Session, TOOLS};

fn everywhere(pattern: &str, replacement: &str) -> Value {
    json!({"directory": ".", "pattern": pattern, "replacement": replacement})
}

#[track_caller]
fn check(old: &[u8], pattern: &str, replacement: &str, expected: &[u8]) {
    let mut session = Session::with("a", old);
    session.text("FindAndEdit", everywhere(pattern, replacement));
    assert_eq!(session.get("a"), BString::from(expected), "{pattern} → {replacement}");
}

#[test]
fn every_byte_outside_a_match_stays() {
    check(b"\xEF\xBB\xBFa\r\nb\na\rc\r\na", "a", "x", b"\xEF\xBB\xBFx\r\nb\nx\rc\r\nx");
    check(b"\xEF\xBB\xBFa 1\r\nb 2\r\n", r"^(\w) .*$", "$1", b"\xEF\xBB\xBFa\r\nb\r\n");
    check(b"a\r\nb\r\n", r"a\nb", "a\nnew\nb", b"a\r\nnew\r\nb\r\n");
    check(b"caf\xE9 old\n", "old", "new", b"caf\xE9 new\n");
}

#[test]
fn an_empty_match_is_never_inside_a_character_or_past_the_last_line() {
    check(b"a\nb\n", "^", "// ", b"// a\n// b\n");
    check(b"a\r\nb", "$", ";", b"a;\r\nb;");
    check("é名".as_bytes(), "x*", "-", "-é-名-".as_bytes());
}

#[test]
fn groups_are_filled_in_as_they_were_meant() {
    check(b"get_a", r"get_(\w)", "$1_old", b"a_old");
    check(b"k=v", "(?<key>k)=(v)", "${2}$key $$1 $ ", b"vk $1 $ ");
    let mut session = Session::with("a", "ab");
    session.fails("FindAndEdit", everywhere("(a)", "$2"), "no such group");
    session.fails("FindAndEdit", everywhere("a", "${HOME}/x"), "Write $$");
    session.fails("FindAndEdit", everywhere("(a)", r"\1\1"), "a group is written $1");
    session.fails("FindAndEdit", everywhere("", "x"), "is empty");
    session.fails("FindAndEdit", everywhere("f(", "x"), "unclosed group");
    assert_eq!(session.get("a"), "ab");
}

#[test]
fn what_cannot_be_edited_safely_is_skipped_and_named() {
    let mut session = Session::with("plain", "old x\n");
    session.cx.mode = Mode::Workspace;
    let files: [(&str, &[u8], &str); 6] = [
        ("image.png", b"old\0", "binary"),
        ("wide.txt", b"\xFF\xFEo\0l\0d\0", "UTF-16"),
        ("latin.txt", b"old caf\xE9 au lait\n", "not UTF-8"),
        ("locked", b"old\n", "read-only"),
        (".env", b"old\n", "reading needs its own approval"),
        (".qcr/settings.json", b"old\n", "changing needs its own approval"),
    ];
    files.iter().for_each(|(name, bytes, _)| session.put(name, bytes));
    fs::set_permissions(session.path("locked"), Permissions::from_mode(0o444)).unwrap();
    session.put("../outside", "old\n");
    symlink("../outside", session.path("link")).unwrap();

    let text = session.text("FindAndEdit", everywhere("old.*", "new"));
    assert!(text.starts_with("Made 1 replacement in 1 of 1 file.\n"), "{text}");
    for (name, bytes, reason) in files {
        assert!(text.contains(&format!("[Skipped, {reason}: {name}]")), "{text}");
        assert_eq!(session.get(name), bytes);
    }
    assert!(text.contains("special files: link]"), "{text}");
    assert_eq!((session.get("plain"), session.get("../outside")), ("new\n".into(), "old\n".into()));
}

#[test]
fn globs_and_ignore_files_choose_the_files() {
    let mut session = Session::with(".gitignore", "made.rs\n");
    let edited = ["a.rs", "src/.hidden.rs", "src/target.rs"];
    let spared = [
        "a.txt",
        "made.rs",
        "src/gen/deep/b.rs",
        "target/c.rs",
        "x/node_modules/d.rs",
        ".git/e.rs",
    ];
    edited.iter().chain(&spared).for_each(|name| session.put(name, "old"));
    let arguments = json!({"path": ".", "pattern": "old", "replacement": "new", "file_glob": "*.rs", "exclude_glob": "gen/"});
    session.text("FindAndEdit", arguments);
    assert!(edited.iter().all(|name| session.get(name) == "new"));
    assert!(spared.iter().all(|name| session.get(name) == "old"));

    session
        .text("FindAndEdit", json!({"directory": "a.txt", "pattern": "old", "replacement": "one"}));
    assert_eq!(session.get("a.txt"), "one");
    session.fails(
        "FindAndEdit",
        json!({"directory": "scr", "pattern": "a", "replacement": "b"}),
        "does not exist",
    );
}

#[test]
fn a_dry_run_and_a_preview_show_the_diff_and_change_nothing() {
    let mut session = Session::with("a", "old\n");
    let diff = "--- a\n+++ a\n@@ -1,1 +1,1 @@\n-old\n+new\n";
    let mut arguments = everywhere("old", "new");
    assert_eq!(session.preview("FindAndEdit", &arguments), diff);
    arguments["dry_run"] = true.into();
    assert_eq!(
        session.text("FindAndEdit", arguments),
        format!("[dry-run] Would make 1 replacement in 1 of 1 file.\n{diff}")
    );
    assert_eq!(session.get("a"), "old\n");
}

#[test]
fn a_preview_tells_the_model_nothing_of_a_file_that_it_may_not_read() {
    let session = Session::with("../outside/a", "TOKEN=1\n");
    let guess = json!({"directory": "~/outside", "pattern": "TOKEN=2", "replacement": ""});
    assert_eq!(session.preview("FindAndEdit", &guess), "");
    let near = json!({"path": "~/outside/a", "old_text": "TOKEN=2", "new_text": ""});
    assert_eq!(session.preview("EditFile", &near), "");
}

#[test]
fn in_the_project_it_declares_each_file_and_changes_no_other() {
    let session = Session::with("src/a", "old");
    session.put("b", "other");
    let call = TOOLS.parse("FindAndEdit", &everywhere("old", "new").to_string()).unwrap();
    let declared = [Effect::Read(session.path("")), Effect::Write(session.path("src/a"))];
    assert_eq!(call.intent(&session.cx).unwrap().effects, declared);
    session.put("b", "old");
    RUNTIME.block_on(call.run(session.cx.clone())).unwrap();
    assert_eq!((session.get("src/a"), session.get("b")), ("new".into(), "old".into()));
}

#[test]
fn elsewhere_it_declares_the_directory_and_looks_only_once_that_is_passed() {
    let mut session = Session::with("../notes/a", "old");
    let arguments = json!({"directory": "~/notes", "pattern": "old", "replacement": "new"});
    let notes = session.path("../notes").canonicalize().unwrap();
    assert_eq!(
        session.effects("FindAndEdit", &arguments),
        [Effect::Read(notes.clone()), Effect::Write(notes)]
    );
    session.text("FindAndEdit", arguments);
    assert_eq!(session.get("../notes/a"), "new");
}

#[test]
fn two_names_of_one_file_are_edited_once() {
    let mut session = Session::with("a", "x");
    fs::hard_link(session.path("a"), session.path("b")).unwrap();
    session.text("FindAndEdit", everywhere("x", "xx"));
    assert_eq!((session.get("a"), session.get("b")), ("xx".into(), "xx".into()));
}

#[test]
fn a_failure_at_one_file_puts_the_others_back() {
    let session = Session::with("a", "old");
    session.put("b", "old");
    let held = File::open(session.path("b")).unwrap();
    held.lock().unwrap();
    let call = TOOLS.parse("FindAndEdit", &everywhere("old", "new").to_string()).unwrap();
    let running = RUNTIME.spawn(call.run(session.cx.clone()));
    while session.get("a") != "new" && !running.is_finished() {
        std::thread::yield_now();
    }
    session.put("b", "the user's");
    drop(held);
    let error = RUNTIME.block_on(running).unwrap().unwrap_err().to_string();
    assert!(error.starts_with("No file was changed"), "{error}");
    assert_eq!((session.get("a"), session.get("b")), ("old".into(), "the user's".into()));
}

#[test]
fn a_change_past_the_limits_is_not_made() {
    let mut session = Session::with("grows", "x".repeat(20_000));
    let text = session.text("FindAndEdit", everywhere("x", &"y".repeat(1_000)));
    assert!(text.contains("[Skipped, too large: grows]"), "{text}");
    (0..2_001).for_each(|number| session.put(&format!("many/{number}"), "old"));
    session.fails("FindAndEdit", everywhere("old", "new"), "at most 2000 files");
    assert!(session.get("many/0").contains_str("old"));
}
