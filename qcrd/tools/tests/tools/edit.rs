use bstr::BStr;
use serde_json::{Value, json};

use crate::session::Session;

fn quote(old: &str, new: &str) -> Value {
    json!({"path": "f", "old_text": old, "new_text": new})
}

fn range(first: usize, last: usize, new: &str) -> Value {
    json!({"path": "f", "start_line": first, "end_line": last, "new_text": new})
}

#[track_caller]
fn check(before: impl AsRef<[u8]>, edit: Value, after: impl AsRef<[u8]>) {
    let mut session = Session::with("f", before);
    session.text("EditFile", edit);
    assert_eq!(session.get("f"), BStr::new(&after));
}

#[track_caller]
fn refused(before: impl AsRef<[u8]>, edit: Value, error: &str) {
    let mut session = Session::with("f", &before);
    session.fails("EditFile", edit, error);
    assert_eq!(session.get("f"), BStr::new(&before));
}

#[test]
fn new_lines_take_the_local_ending() {
    check("a\r\nb\r\n", quote("a\nb", "a\nx\nb"), "a\r\nx\r\nb\r\n");
    check("a\nb\r\nc\n", quote("a\nb\nc", "a\nb\nx\nc"), "a\nb\r\nx\nc\n");
    check("a\nb\r\nc\n", quote("b", "b\nx"), "a\nb\r\nx\r\nc\n");
    check("a\nb\n", quote("a\r\nb", "x\r\ny"), "x\ny\n");
    check("a\rb\r", quote("a\nb", "a\nx\nb"), "a\rx\rb\r");
    check("a\r\nb", quote("b", "b\nc"), "a\r\nb\r\nc");
    check("\u{FEFF}a\n50%\r99%\n", quote("a\n50%\r", "b\n"), "\u{FEFF}b\n99%\n");
}

#[test]
fn a_quote_must_name_one_place() {
    refused("x\ny\nx\n", quote("x", "z"), "occurs 2 times, at lines 1, 3");
    refused("aaa", quote("aa", "b"), "occurs 2 times");
    refused("x", quote("", "z"), "is empty");
    refused("x", quote("x", "x"), "would stay the same");
    let (mut all, mut within) = (quote("x", "z"), range(2, 3, "z"));
    all["replace_all"] = true.into();
    within["old_text"] = "x".into();
    check("x\ny\nx\n", all, "z\ny\nz\n");
    check("x\ny\nx\n", within, "x\ny\nz\n");
}

#[test]
fn ranges_replace_insert_and_delete_whole_lines() {
    check("a\nb\nc\n", range(2, 2, "x\ny"), "a\nx\ny\nc\n");
    check("a\r\nb\r\nc\r\n", range(1, 2, "x\n"), "x\r\nc\r\n");
    check("a\nb\nc\n", range(2, 3, ""), "a\n");
    check("a\nb\n", range(1, 0, "x"), "x\na\nb\n");
    check("a\nb\n", range(3, 2, "x"), "a\nb\nx\n");
    check("", range(1, 0, "x"), "x\n");
    check("a\nb", range(2, 2, "x\n"), "a\nx");
    check("a\nb", range(3, 2, "x"), "a\nb\nx");
    check("a\nb", range(2, 2, ""), "a");
    for (first, last) in [(0, 1), (1, 3), (3, 1), (usize::MAX, usize::MAX)] {
        refused("a\nb\n", range(first, last, "x"), "which has 2 lines");
    }
}

#[test]
fn line_numbers_that_have_moved_are_not_trusted() {
    let mut session = Session::with("f", "a\nb\nc\nd\n");
    session.text("ReadFile", json!({"path": "f"}));
    session.text("EditFile", range(3, 3, "c1\nc2"));
    session.fails("EditFile", range(4, 4, "D"), "new line numbers from 3 on");
    session.text("EditFile", range(1, 1, "A"));
    session.fails("EditFile", range(4, 4, "D"), "new line numbers from 3 on");
    session.text("ReadFile", json!({"path": "f"}));
    session.text("EditFile", range(5, 5, "D"));
    assert_eq!(session.get("f"), "A\nb\nc1\nc2\nD\n");

    session.put("f", "by hand\nA\n");
    session.fails("EditFile", range(1, 1, "x"), "changed since you read it");
}

#[test]
fn a_near_miss_in_whitespace_is_fitted_to_the_file() {
    check("a  \nb\t\nc\n", quote("a\nb\n", "a\nx\n"), "a  \nx\nc\n");
    check(
        "    if a:\n        b\n",
        quote("if a:\n    b", "if a:\n    c\nd"),
        "    if a:\n        c\n    d\n",
    );
    check(
        "\tif a {\n\t}\n",
        quote("    if a {\n    }", "    if a {\n        b\n    }"),
        "\tif a {\n\t\tb\n\t}\n",
    );
    check("\u{A0}\u{A0}x\u{A0}= 1\n", quote("  x = 1", "  y"), "\u{A0}\u{A0}y\n");
    check("a\r\nx  =  1\r\nb\r\n", quote("x = 1\n", ""), "a\r\nb\r\n");
}

#[test]
fn a_near_miss_that_takes_a_guess_is_refused() {
    refused("x  = 1\nx =  1\n", quote("x = 1", "y"), "occurs at lines 1, 2");
    refused("if a:\n    b\n    c\n", quote("if a:\n  b\nc", "d"), "indented differently");
    refused("if a:\n    b\nc\n", quote("if a:\n  b\n  c", "d"), "indented differently");
    refused("let ab = 1;\n", quote("let a b = 1;", "y"), "was not found");
    refused("a\n", quote(" \n\t", "y"), "was not found");
}

#[test]
fn a_miss_shows_the_closest_lines() {
    let file = "fn one() {}\n\nfn total(items: &[u32]) -> u32 {\n    items.iter().sum()\n}\n";
    let by_line = quote("fn total(items: Vec<u32>) {\n    items.iter().sum()", "");
    refused(file, by_line, ":\n3\tfn total(items: &[u32]) -> u32 {\n4\t    items.iter().sum()");
    refused(file, quote("item.iter().sum();", ""), ":\n4\t    items.iter().sum()");
    refused(file, quote("zzzz", ""), "nor anything like it");
}

#[test]
fn files_that_are_not_utf8_are_kept_or_refused() {
    check(b"caf\xE9 = 1\n", quote("= 1", "= 2"), b"caf\xE9 = 2\n");
    refused(b"caf\xE9 = 1\n", range(1, 1, "caf\u{FFFD} = 2"), "is not UTF-8");
    refused(b"caf\xE9 = 1\n", quote("1", "é"), "is not UTF-8");
    refused(b"\xFF\xFEa\0", quote("a", "b"), "is UTF-16");
    refused(b"a\0", quote("a", "b"), "is a binary file");
}

#[test]
fn the_preview_is_the_diff_and_changes_nothing() {
    let before: String = (1..=20).map(|n| format!("{n}\r\n")).collect();
    let mut session = Session::with("f", before.trim_end());
    let edit = range(10, 10, "ten");
    let preview = session.preview("EditFile", &edit);
    assert_eq!(preview, "--- f\n+++ f\n@@ -7,7 +7,7 @@\n 7\n 8\n 9\n-10\n+ten\n 11\n 12\n 13\n");
    assert_eq!(session.get("f"), before.trim_end());
    assert_eq!(session.call("EditFile", edit).unwrap().diff, preview);
}

#[test]
fn edits_from_many_sessions_at_once_all_land() {
    let lines = |state: &str| (0..16).map(|n| format!("<{n} {state}>\n")).collect::<String>();
    let session = Session::with("f", lines("old"));
    std::thread::scope(|threads| {
        for n in 0..16 {
            let mut session = session.clone();
            let edit = quote(&format!("<{n} old>"), &format!("<{n} new>"));
            threads.spawn(move || session.text("EditFile", edit));
        }
    });
    assert_eq!(session.get("f"), lines("new"));
}

#[test]
fn a_result_past_the_size_limit_is_refused_before_it_is_built() {
    let mut edit = quote("x", &"y".repeat(1 << 20));
    edit["replace_all"] = true.into();
    refused("x".repeat(100_000), edit, "over 16 MiB");
}
