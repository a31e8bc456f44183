//! Turning text into rows that are safe to draw.
//!
//! [`wrap`] and [`fit`] write whatever a terminal would act on as a visible escape. The terminal
//! passes every row through [`fit`], so no view can forget to.

pub mod diff;
pub mod format;
mod frame;
mod highlight;
pub mod markdown;
mod stream;
mod table;
pub mod theme;

use std::borrow::Cow;
use std::ops::Range;

use qcr_client::show::printable;
use ratatui::text::{Line, Span};
use rust_i18n::t;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub use self::frame::Frame;
pub use self::stream::Stream;

/// One row of the screen.
pub type Row = Line<'static>;

/// Breaks styled text into rows of at most `width` cells.
pub fn wrap<'a>(spans: impl IntoIterator<Item = Span<'a>>, width: usize) -> Vec<Row> {
    let mut text = String::new();
    let mut styles = Vec::new();
    for span in spans {
        let start = text.len();
        text.push_str(&visible(&span.content));
        styles.push((start..text.len(), span.style));
    }
    let row = |range: Range<usize>| {
        let range = range.start..range.start + text[range].trim_end_matches(' ').len();
        let first = styles.partition_point(|(part, _)| part.end <= range.start);
        let parts = styles[first..].iter().take_while(|(part, _)| part.start < range.end);
        Row::from_iter(parts.map(|(part, style)| {
            let part = part.start.max(range.start)..part.end.min(range.end);
            Span::styled(text[part].to_owned(), *style)
        }))
    };
    breaks(&text, width).into_iter().map(row).collect()
}

/// Wraps `spans` to the right of `marker`.
pub fn item<'a>(
    marker: Span<'static>,
    spans: impl IntoIterator<Item = Span<'a>>,
    width: usize,
) -> Vec<Row> {
    let rows = wrap(spans, width.saturating_sub(marker.width()));
    hang(marker, rows)
}

/// Puts `marker` before the first row, and as many spaces before the others.
pub fn hang(marker: Span<'static>, rows: Vec<Row>) -> Vec<Row> {
    let blank = Span::raw(" ".repeat(marker.width()));
    let mut rows = indent(&blank, rows);
    if let Some(first) = rows.first_mut() {
        first.spans[0] = marker;
    }
    rows
}

/// Puts `margin` before every row.
pub fn indent(margin: &Span<'static>, mut rows: Vec<Row>) -> Vec<Row> {
    for row in &mut rows {
        row.spans.insert(0, margin.clone());
    }
    rows
}

/// Makes one row of at most `width` cells, with an ellipsis if something was cut.
pub fn fit<'a>(spans: impl IntoIterator<Item = Span<'a>>, width: usize) -> Row {
    let mut row = Row::default();
    let mut used = 0;
    for span in spans {
        let text = visible(&span.content).replace('\n', " ↵ ");
        used += text.width();
        row.push_span(Span::styled(text, span.style));
        if used > width {
            return shorten(row, width);
        }
    }
    row
}

fn shorten(row: Row, width: usize) -> Row {
    let mut short = Row::default();
    let Some(mut room) = width.checked_sub(1) else { return short };
    for span in row.spans {
        let mut kept = String::new();
        for grapheme in span.content.graphemes(true) {
            let Some(left) = room.checked_sub(grapheme.width()) else {
                short.push_span(Span::styled(kept + "…", span.style));
                return short;
            };
            room = left;
            kept.push_str(grapheme);
        }
        short.push_span(Span::styled(kept, span.style));
    }
    short
}

/// One row with `left` and `right` at its edges. `left` gives way when both do not fit.
pub fn spread(left: Vec<Span<'_>>, right: Vec<Span<'_>>, width: usize) -> Row {
    let right = fit(right, width);
    let mut row = fit(left, width.saturating_sub(right.width() + 1));
    row.push_span(" ".repeat(width.saturating_sub(row.width() + right.width())));
    row.extend(right.spans);
    row
}

/// A line across the screen.
pub fn rule(width: usize) -> Row {
    Span::styled("─".repeat(width), theme::FAINT).into()
}

/// Keeps the first `limit` rows and says how many more there are.
pub fn fold(mut rows: Vec<Row>, limit: usize) -> Vec<Row> {
    // The note takes a row itself, so hiding a single row would gain nothing.
    if rows.len().saturating_sub(limit) > 1 {
        let hidden = rows.drain(limit..).len();
        rows.push(more(hidden));
    }
    rows
}

/// Stands for `hidden` lines that are left out.
pub fn more(hidden: usize) -> Row {
    Span::styled(t!("text.more", count = hidden), theme::FAINT).into()
}

/// The last `limit` rows.
pub fn last(mut rows: Vec<Row>, limit: usize) -> Vec<Row> {
    rows.split_off(rows.len().saturating_sub(limit))
}

/// At most the last `bytes` of `text`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// Of a progress bar, which redraws itself after a CR, its last state. Any other line is itself.
pub fn last_drawn(line: &str) -> &str {
    line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default()
}

/// The cells that `text` takes once it is escaped.
pub fn cells(text: &str) -> usize {
    visible(text).width()
}

fn visible(text: &str) -> Cow<'_, str> {
    let text = printable(text);
    if text.contains('\t') { text.replace('\t', "    ").into() } else { text }
}

/// The byte range of each row of `text`. Spaces at the end of a row may overhang `width`.
pub fn breaks(text: &str, width: usize) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let mut offset = 0;
    for line in text.split('\n') {
        let mut start = offset;
        for cut in cuts(line, width).into_iter().chain([line.len()]) {
            rows.push(start..offset + cut);
            start = offset + cut;
        }
        offset += line.len() + 1;
    }
    rows
}

/// Where one line must be cut.
fn cuts(line: &str, width: usize) -> Vec<usize> {
    let mut cuts = Vec::new();
    if cells(line) <= width {
        return cuts;
    }
    // Unicode also allows a break after `/` and `-`, which would tear paths and flags apart.
    let indentation = line.len() - line.trim_start().len();
    let between_words = |&at: &usize| {
        let is_glued = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
        at > indentation
            && !(is_glued(line.as_bytes().get(at - 1)) && is_glued(line.as_bytes().get(at)))
    };
    let allowed = unicode_linebreak::linebreaks(line).map(|(at, _)| at);
    let mut allowed = allowed.filter(between_words).peekable();
    let (mut used, mut word) = (0, None);
    for (at, grapheme) in line.grapheme_indices(true) {
        while let Some(start) = allowed.next_if(|&start| start <= at) {
            if start == at {
                word = Some((at, used));
            }
        }
        let size = cells(grapheme);
        while used > 0 && used + size > width && grapheme != " " {
            let (cut, before) = word.take().unwrap_or((at, used));
            cuts.push(cut);
            used -= before;
        }
        used += size;
    }
    cuts
}

/// The rows as plain text, for tests.
#[cfg(test)]
pub fn plain(rows: &[Row]) -> String {
    let rows: Vec<_> = rows.iter().map(|row| row.to_string().trim_end().to_owned()).collect();
    rows.join("\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn wrapped(text: &str, width: usize) -> String {
        plain(&wrap([Span::raw(text)], width))
    }

    #[test]
    fn words_and_paths_stay_whole_where_they_can() {
        assert_eq!(wrapped("see src/main.rs --dry-run", 12), "see\nsrc/main.rs\n--dry-run");
        assert_eq!(wrapped("  abcdefgh", 6), "  abcd\nefgh");
    }

    #[test]
    fn wrapping_counts_cells() {
        assert_eq!(wrapped("中文👨‍👩‍👧é", 4), "中文\n👨‍👩‍👧é");
        assert_eq!(wrapped("你好，世界", 4), "你\n好，\n世界");
    }

    #[test]
    fn a_cut_row_ends_in_an_ellipsis() {
        assert_eq!(fit([Span::raw("ab"), Span::raw("中文")], 5).to_string(), "ab中…");
        assert_eq!(fit([Span::raw("ab"), Span::raw("中文")], 6).to_string(), "ab中文");
    }

    proptest! {
        #![proptest_config(qcr_fuzz::config(256))]
        #[test]
        fn any_text_fits_and_holds_no_control(
            text in "(\\PC|[\\x00-\\x1f\u{9b}\u{202e} ]){0,60}",
            width in 0..30_usize,
        ) {
            let is_live = |c: char| c.is_control() || c == '\u{202e}';
            for row in wrap([Span::raw(text.as_str())], width) {
                let row = fit(row.spans, width);
                prop_assert!(!row.to_string().contains(is_live));
                prop_assert!(row.width() <= width);
            }
        }

        #[test]
        fn wrapping_loses_only_spaces(text in "[a-c 中é/]{0,60}", width in 0..12_usize) {
            prop_assert_eq!(wrapped(&text, width).replace([' ', '\n'], ""), text.replace(' ', ""));
        }
    }
}
