//! Reading, writing and editing files: what changes, and what must not.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{Gate, Reply, Running, World};

fn read(path: &str) -> (&'static str, Value) {
    ("ReadFile", json!({ "path": path }))
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("WriteFile", json!({"path": path, "content": content}))
}

fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("EditFile", json!({"path": path, "old_text": old, "new_text": new}))
}

#[test]
fn an_edit_keeps_line_endings_and_every_byte_around_it() {
    let world = World::new();
    let files = [
        ("crlf", "a\r\none\r\ntwo\r\nz\r\n", "a\r\none\r\nnew\r\ntwo\r\nz\r\n"),
        ("mixed", "a\none\r\ntwo\r\nz\n", "a\none\r\nnew\r\ntwo\r\nz\n"),
        ("bare-cr", "a\rb\none\ntwo\n", "a\rb\none\nnew\ntwo\n"),
        ("bom", "\u{FEFF}one\ntwo\n", "\u{FEFF}one\nnew\ntwo\n"),
        ("unended", "one\r\ntwo", "one\r\nnew\r\ntwo"),
    ];
    world.use_tools(files.map(|(name, before, _)| {
        world.write(name, before);
        edit(name, "one\ntwo", "one\nnew\ntwo")
    }));
    for (name, _, after) in files {
        assert_eq!(world.read(name), after, "{name}");
    }
}

#[test]
fn bytes_of_another_encoding_are_kept_or_the_edit_is_refused() {
    let world = World::new();
    let latin = world.write("latin", b"caf\xE9 = 1\n");
    let wide = world.write("wide", b"\xFF\xFEa\0=\x001\0");
    let results = world.use_tools([
        edit("latin", "= 1", "= 2"),
        write("latin", "caf\u{FFFD} = 3\n"),
        read("wide"),
        edit("wide", "1", "2"),
    ]);

    assert_eq!(fs::read(latin).unwrap(), b"caf\xE9 = 2\n");
    assert_eq!(fs::read(wide).unwrap(), b"\xFF\xFEa\0=\x001\0");
    assert!(results[1].contains("is not UTF-8"), "{results:?}");
    assert!(results[2].contains("a=1") && results[3].contains("is UTF-16"), "{results:?}");
}

#[test]
fn modes_and_links_survive_a_change() {
    let world = World::new();
    let at = |name: &str| world.project.join(name);
    for (name, mode) in [("script", 0o755), ("private", 0o600), ("real", 0o644), ("first", 0o644)] {
        fs::set_permissions(world.write(name, "old\n"), Permissions::from_mode(mode)).unwrap();
    }
    symlink("real", at("link")).unwrap();
    fs::hard_link(at("first"), at("second")).unwrap();
    world.use_tools([
        edit("script", "old", "newer"),
        write("private", "newer\n"),
        edit("link", "old", "newer"),
        write("second", "newer\n"),
    ]);

    for name in ["script", "private", "real", "first", "second"] {
        assert_eq!(world.read(name), "newer\n", "{name}");
    }
    let mode = |name| at(name).metadata().unwrap().mode() & 0o777;
    assert_eq!((mode("script"), mode("private")), (0o755, 0o600));
    assert!(at("link").is_symlink());
    assert_eq!(at("first").metadata().unwrap().nlink(), 2);
}

#[test]
fn a_write_that_runs_out_of_space_leaves_the_old_content() {
    let world = World::new();
    let old = "x".repeat(10_000);
    world.write("plain", &old);
    fs::hard_link(world.write("linked", &old), world.home.join("other-name")).unwrap();
    // A limit on the size of files stands in for a full disk: both cut a write short.
    let start = r#"trap '' XFSZ; ulimit -f 8192; exec "$0" daemon start"#;
    Running::start(world.program("bash").args(["-c", start, env!("CARGO_BIN_EXE_qcr")]))
        .finish()
        .ok();

    let grow = |path| json!({"path": path, "old_text": "x", "new_text": "y".repeat(1_000), "replace_all": true});
    let results = world.use_tools([("EditFile", grow("plain")), ("EditFile", grow("linked"))]);
    assert!(results.iter().all(|result| result.contains("File too large")), "{results:?}");
    assert!(world.read("plain") == old && world.read("linked") == old);
    assert_eq!(fs::read_dir(&world.project).unwrap().count(), 3, "no draft is left beside them");
}

#[test]
fn two_edits_in_one_reply_both_land() {
    let world = World::new();
    world.write("f", "a\nb\n");
    world
        .model
        .script([Reply::calls([edit("f", "a", "A\nA"), edit("f", "b", "B")]), Reply::text("ok")]);
    world.qcr(&["-p", "edit"]).ok();
    assert_eq!(world.read("f"), "A\nA\nB\n");
}

#[test]
fn edits_from_two_sessions_both_land() {
    let (world, start) = (World::new(), Gate::default());
    let lines = |state: &str| -> String { (0..40).map(|n| format!("<{n} {state}>\n")).collect() };
    world.write("f", lines("old"));
    let edits = |numbers: std::ops::Range<usize>| {
        let reply = numbers.enumerate().fold(Reply::stream().wait(&start), |reply, (index, n)| {
            let (tool, arguments) = edit("f", &format!("<{n} old>"), &format!("<{n} new>"));
            reply.calling(index, &format!("call_{n}"), tool, &arguments.to_string())
        });
        reply.finish("tool_calls")
    };
    world.model.script([edits(0..20), edits(20..40), Reply::text("ok"), Reply::text("ok")]);
    let runs = [world.spawn(&["-p", "one"]), world.spawn(&["-p", "two"])];
    world.model.request(1);
    start.open();

    assert_eq!(runs.map(|run| run.finish().ok()), ["ok\n", "ok\n"]);
    assert_eq!(world.read("f"), lines("new"));
}

#[test]
fn a_file_changed_since_it_was_read_is_not_overwritten_even_after_a_restart() {
    let world = World::new();
    world.write("f", "first\n");
    world.use_tools([read("f")]);
    world.qcr(&["daemon", "stop"]).ok();
    world.write("f", "by hand\n");

    let calls = [write("f", "blind\n"), read("f"), write("f", "informed\n")];
    world.model.script(calls.map(|call| Reply::calls([call])));
    world.model.script([Reply::text("ok")]);
    world.qcr(&["-p", "go on", "--continue"]).ok();
    let results = world.model.last_request().tool_results();
    assert!(results[1].contains("changed since you read it. Read it again"), "{results:?}");
    assert!(results[2].contains("by hand"), "{results:?}");
    assert_eq!(world.read("f"), "informed\n");
}

#[test]
fn a_file_changed_while_approval_waited_is_not_overwritten() {
    let world = World::asking();
    world.write("f", "first\n");
    world.model.script([Reply::calls([write("f", "approved\n")]), Reply::text("ok")]);
    let session = world.detach("write");
    world.question();
    world.write("f", "by hand\n");
    world.approve();
    world.qcr(&["session", "wait", &session]).ok();

    assert_eq!(world.read("f"), "by hand\n");
    let result = world.model.last_request().tool_results().remove(0);
    assert!(result.starts_with("Not run") && result.contains("Read the file again"), "{result}");
}

#[test]
fn an_empty_quote_is_an_error() {
    let world = World::new();
    world.write("f", "kept\n");
    assert!(world.use_tools([edit("f", "", "x")])[0].contains("`old_text` is empty"));
    assert_eq!(world.read("f"), "kept\n");
}

#[test]
fn reading_odd_files_gives_short_answers_that_explain_themselves() {
    let world = World::new();
    assert!(world.program("mkfifo").arg("fifo").status().unwrap().success());
    world.write("binary", b"\x7FELF\0\0");
    world.write("empty", "");
    world.write("line", "€".repeat(2_000_000));
    // The rest is a hole, so it takes no space.
    let log = world.write("log", "an entry\n".repeat(100_000));
    File::options().write(true).open(log).unwrap().set_len(2 << 30).unwrap();

    let expected = [
        ("fifo", "a named pipe"),
        ("/dev/zero", "a device"),
        ("binary", "a binary file of 6 bytes"),
        ("empty", "The file is empty"),
        ("line", "€[…]\n[Lines that end in […] are cut at 2000 characters. Read such a line alone"),
        ("log", "2000\tan entry\n[The file goes on. Continue with start_line 2001]"),
    ];
    let results = world.use_tools(expected.map(|(path, _)| read(path)));
    for ((path, words), result) in expected.iter().zip(results) {
        assert!(result.contains(words) && result.len() < 50_000, "{path}: {result}");
    }
}

#[test]
fn a_tilde_is_the_sessions_home_for_every_tool() {
    // The daemon has another home than the session.
    let world = World::new();
    world.qcr(&["daemon", "start"]).ok();
    let home = world.root.join("second-home");
    fs::create_dir(&home).unwrap();
    let world = world.with("HOME", home.to_str().unwrap());

    let results = world.use_tools([
        write("~/notes.txt", "one\n"),
        edit("~/notes.txt", "one", "two"),
        read("~/notes.txt"),
        ("Grep", json!({"pattern": "two", "path": "~/notes.txt"})),
        ("Shell", json!({"command": "cat notes.txt", "working_dir": "~"})),
        ("Glob", json!({"pattern": "*.txt", "base": "~"})),
        ("ListDirectory", json!({"path": "~"})),
    ]);
    assert_eq!(world.read(home.join("notes.txt")), "two\n");
    assert!(results[2..5].iter().all(|result| result.ends_with("two\n")), "{results:?}");
    assert!(results[5..].iter().all(|result| result.ends_with("notes.txt\n")), "{results:?}");
    assert!(!world.exists("~") && !world.exists(world.home.join("notes.txt")));
}
