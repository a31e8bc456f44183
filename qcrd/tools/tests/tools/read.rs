use base64::prelude::{BASE64_STANDARD, Engine};
use qcr_core::tool::MAX_RESULT_CHARS;
use serde_json::json;

use crate::session::Session;

fn read(bytes: impl AsRef<[u8]>) -> String {
    Session::with("f", bytes).text("ReadFile", json!({"path": "f"}))
}

/// As much of a PNG as gives its size.
fn png(width: u32, height: u32) -> Vec<u8> {
    let start = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    [&start[..], &width.to_be_bytes(), &height.to_be_bytes(), b"\x08\x02\0\0\0"].concat()
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    for bytes in [&b"a\nb\n"[..], b"a\r\nb", b"\xEF\xBB\xBFa\nb\n", b"\xFF\xFEa\0\n\0b\0"] {
        assert_eq!(read(bytes), "1\ta\n2\tb\n");
    }
    assert!(read(b"caf\xE9\n").starts_with("1\tcaf\u{FFFD}\n[The file is not UTF-8"));
    assert_eq!(read("\n"), "1\t\n");
}

#[test]
fn following_the_hints_reads_every_line_once() {
    for width in [1, 100] {
        let lines: Vec<_> = (1..=4_000).map(|n| format!("{n:0width$}")).collect();
        let mut session = Session::with("f", lines.join("\n"));
        let (mut read, mut next) = (Vec::new(), Some("1".to_owned()));
        while let Some(start) = next {
            let page = session.text("ReadFile", json!({"path": "f", "start_line": start}));
            assert!(page.len() < MAX_RESULT_CHARS);
            read.extend(page.lines().filter_map(|line| Some(line.split_once('\t')?.1.to_owned())));
            next = page.split_once("start_line ").map(|(_, n)| n.trim_end_matches("]\n").into());
        }
        assert_eq!(read, lines);
    }
}

#[test]
fn a_long_line_is_cut_and_shown_longer_when_asked_for_alone() {
    let mut session = Session::with("f", format!("{}\nnext\n", "€".repeat(10_000)));
    let page = session.text("ReadFile", json!({"path": "f"}));
    assert!(page.starts_with(&format!("1\t{}[…]\n2\tnext\n[Lines that", "€".repeat(2_000))));
    assert!(!page.contains("UTF-8"));
    let alone = session.text("ReadFile", json!({"path": "f", "start_line": 1, "end_line": 1}));
    assert_eq!(alone, format!("1\t{}\n", "€".repeat(10_000)));
}

#[test]
fn a_wrong_path_or_range_says_what_is_there() {
    let mut session = Session::with("main.rs", "a\nb\n");
    session.fails("ReadFile", json!({"path": "mian.rs"}), "Did you mean main.rs?");
    session.fails("ReadFile", json!({"path": "."}), "ListDirectory");
    session.fails("ReadFile", json!({"path": "main.rs", "start_line": 3}), "only 2 lines");
    session.fails(
        "ReadFile",
        json!({"path": "main.rs", "start_line": 2, "end_line": 1}),
        "ends before",
    );
    session.fails("ReadFile", json!({"path": "a\0b"}), "NUL");
}

#[test]
fn images_are_passed_on_only_within_the_providers_limits() {
    let mut session = Session::with("f", png(3, 2));
    let content = session.call("ReadFile", json!({"path": "f"})).unwrap().content;
    assert_eq!(content.text, "[f: image/png, 3x2]");
    assert_eq!(BASE64_STANDARD.decode(&content.images[0].base64).unwrap(), png(3, 2));

    for (bytes, error) in [
        (png(8_001, 2), "8001x2"),
        (png(0, 0), "damaged"),
        ([png(3, 2), vec![0; 4 << 20]].concat(), "the limit is 3750000"),
    ] {
        session.put("f", bytes);
        session.fails("ReadFile", json!({"path": "f"}), error);
    }
}

#[test]
fn a_listing_shows_links_and_hidden_entries() {
    let mut session = Session::with("d/f", "a\n");
    std::os::unix::fs::symlink("f", session.path("d/link")).unwrap();
    assert_eq!(session.text("Ls", json!({"path": "d"})), "f 2 f\nl - link -> f\n");
    assert_eq!(session.text("Ls", json!({})), "d - .git/\nd - d/\n");
}
