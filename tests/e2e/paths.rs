//! The tools that work on whole paths and trees, and Now.

use serde_json::json;

use crate::support::{Reply, World};

#[test]
fn a_tree_is_made_copied_rewritten_moved_and_deleted() {
    let world = World::new();
    world.write("src/a.rs", "fn old_name() {}\r\n");
    let results = world.use_tools([
        ("CreateDirectory", json!({"path": "~/notes/today"})),
        ("CopyPath", json!({"source_path": "src", "destination_path": "copy"})),
        (
            "FindAndEdit",
            json!({"directory": "copy", "pattern": r"old_(\w+)", "replacement": "new_$1"}),
        ),
        ("MovePath", json!({"source_path": "copy", "destination_path": "lib/src"})),
        ("DeletePath", json!({"path": "src", "recursive": true})),
    ]);
    assert_eq!(
        results[3..],
        ["Moved copy to lib/src (1 item).", "Deleted directory src (1 item)."]
    );
    assert_eq!(world.read("lib/src/a.rs"), "fn new_name() {}\r\n");
    assert!(world.home.join("notes/today").is_dir());
    assert!(!world.exists("src") && !world.exists("copy") && !world.exists("~"));
}

#[test]
fn what_these_tools_changed_can_be_undone_file_by_file() {
    let world = World::new();
    world.write("src/a.rs", "old");
    world.write("src/b.rs", "old");
    let results = world.use_tools([
        ("FindAndEdit", json!({"directory": ".", "pattern": "old", "replacement": "new"})),
        ("DeletePath", json!({"path": "src/b.rs"})),
        ("UndoEdit", json!({"path": "src/a.rs"})),
        ("UndoEdit", json!({"path": "src/b.rs"})),
    ]);
    assert_eq!([world.read("src/a.rs"), world.read("src/b.rs")], ["old", "new"], "{results:?}");
}

#[test]
fn a_deletion_is_not_run_once_the_directory_holds_more_than_was_shown() {
    let world = World::asking();
    world.write("old/a", "");
    world.model.script([
        Reply::call("DeletePath", json!({"path": "old", "recursive": true})),
        Reply::text("done"),
    ]);
    let session = world.detach("tidy up");
    let question = world.question();
    assert!(question.to_string().contains(r"+++ /dev/null\n-a\n"), "{question}");
    world.write("old/new work", "");
    world.approve();
    world.qcr(&["session", "wait", &session]).ok();
    assert!(world.model.last_request().tool_results()[0].starts_with("Not run"));
    assert!(world.exists("old/a") && world.exists("old/new work"));
}

#[test]
fn giving_a_secret_a_plain_name_asks_even_where_edits_do_not() {
    let world = World::new().with("QCR_APPROVAL_MODE", "workspace");
    world.write(".env", "TOKEN=1");
    let ends = json!({"source_path": ".env", "destination_path": "plain.txt"});
    world.model.script([
        Reply::call("CopyPath", ends.clone()),
        Reply::call("MovePath", ends),
        Reply::text("done"),
    ]);
    world.qcr(&["-p", "rename it"]).exits(3);
    assert!(world.exists(".env") && !world.exists("plain.txt"));
}

#[test]
fn a_deny_rule_holds_inside_a_tree() {
    let world = World::new();
    world.settings(
        &json!({"permissions": {"deny": ["Read(app/hidden/**)", "Write(app/frozen/**)"]}}),
    );
    let paths = ["app/hidden/a", "app/frozen/a", "app/a"];
    paths.iter().for_each(|path| drop(world.write(path, "old")));
    let results = world.use_tools([
        ("CopyPath", json!({"source_path": "app", "destination_path": "copy"})),
        ("FindAndEdit", json!({"directory": "app", "pattern": "old", "replacement": "new"})),
    ]);
    assert!(!world.exists("copy"), "{results:?}");
    assert_eq!(paths.map(|path| world.read(path)), ["old", "old", "new"], "{results:?}");
}

#[test]
fn the_time_is_given_in_the_session_s_zone_or_in_utc() {
    let world = World::asking().with("TZ", "<+0545>-5:45");
    let before = jiff::Timestamp::now().as_second();
    let results = world
        .use_tools([("Now", json!({"timezone": "local"})), ("Now", json!({"timezone": "UTC"}))]);
    assert!(results[0].ends_with("+05:45") && results[1].ends_with('Z'), "{results:?}");
    for time in results {
        let second = time.parse::<jiff::Timestamp>().unwrap().as_second();
        assert!((before..=jiff::Timestamp::now().as_second()).contains(&second), "{time}");
    }
}
