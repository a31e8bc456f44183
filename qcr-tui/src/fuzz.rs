//! What the interface draws, on text that is changed at random.

use qcr_client::show::{is_live, printable};
use qcr_fuzz::{holds, text};

use crate::text::{Row, Stream, diff, fit, markdown};

const PAGES: &[&str] = &[
    "# Title\n\nSome *soft* **bold** `code` ~~gone~~ [link](http://a.b) ![i](c) <b>x</b>\\\nnext\n\n---\n",
    "1. one\n   - [x] two\n\n     > three\n10. four\n\n    indented\n",
    "| a | 中 |\n|:-|-:|\n| b `|` | c |\n\n```rust\nfn main() { \"é\" }\n```\n",
];
const DIFFS: &[&str] = &[
    "--- a.rs\n+++ a.rs\n@@ -1,2 +9,2 @@\n same\n-old é\n+new\t中\n\\ No newline\n@@ -7 +18 @@\n--- a\n",
];

fn assert_drawable(rows: Vec<Row>, width: usize) {
    for row in rows {
        let row = fit(row.spans, width);
        assert!(row.width() <= width && !row.to_string().contains(|c| is_live(c) || c == '\n'));
    }
}

#[test]
fn any_markdown_can_be_drawn_whole_or_as_it_streams() {
    holds((text(PAGES), 0..60_usize, 1..200_usize), |(page, width, size)| {
        assert_drawable(markdown::render(&page, width), width);
        let mut stream = Stream::default();
        for piece in Vec::from_iter(page.chars()).chunks(size.max(page.len() / 20)) {
            assert_drawable(stream.push(&String::from_iter(piece), width), width);
            assert_drawable(stream.preview(width), width);
        }
        assert_drawable(stream.finish(width), width);
    });
}

#[test]
fn any_diff_can_be_drawn() {
    holds((text(DIFFS), 0..60_usize), |(text, width)| {
        assert_drawable(diff::render(&text, width), width);
        assert_drawable(vec![Row::from_iter(diff::summary(&text))], width);
    });
}

#[test]
fn printable_text_holds_nothing_that_a_terminal_acts_on() {
    holds(text(&["a\r\nb\rc\x1b]0;t\x07\u{9b}\u{2066}"]), |text| {
        let shown = printable(&text);
        assert!(!shown.contains(is_live));
        assert_eq!(shown.matches('\n').count(), text.matches('\n').count());
    });
}
