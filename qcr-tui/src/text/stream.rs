//! Markdown that is still arriving.

use pulldown_cmark::{CodeBlockKind, Event, Tag};
use ratatui::text::Span;

use super::markdown::{Renderer, parser};
use super::{Row, tail, wrap};

/// An open block up to this size is rendered for every frame. A larger one is previewed as plain
/// text and parsed only each time it has doubled, which keeps the total work linear.
const MAX_PREVIEW_BYTES: usize = 8 << 10;
/// A paragraph this long is settled line by line.
const LONG_PARAGRAPH_BYTES: usize = 1 << 10;

/// Gives out each row once no later text can change it, so that it can go into the scrollback.
#[derive(Default)]
pub struct Stream {
    /// The source whose rows have not been given out.
    open: String,
    renderer: Renderer,
    /// How much of `open` was last found to hold nothing settled.
    parsed: usize,
}

/// A place up to which the source is settled.
#[derive(Default)]
struct Cut {
    at: usize,
    /// It lies within a block.
    inside: bool,
    /// The opening line of the code fence that it lies in, which the rest needs again.
    fence: String,
}

impl Stream {
    /// Adds text, and returns the rows that are now final.
    pub fn push(&mut self, text: &str, width: usize) -> Vec<Row> {
        self.open.push_str(text);
        let Some(newline) = text.rfind('\n') else { return Vec::new() };
        let lines = self.open.len() - text.len() + newline + 1;
        if self.parsed > MAX_PREVIEW_BYTES && lines < self.parsed * 2 {
            return Vec::new();
        }
        let cut = last_cut(&self.open[..lines]);
        self.parsed = lines - cut.at;
        if cut.at == 0 {
            return Vec::new();
        }
        let rows = self.renderer.render(&self.open[..cut.at], width);
        if cut.inside {
            self.renderer.join();
        }
        self.open.replace_range(..cut.at, &cut.fence);
        rows
    }

    /// How the rest looks for now.
    pub fn preview(&self, width: usize) -> Vec<Row> {
        if self.open.len() > MAX_PREVIEW_BYTES {
            return wrap([Span::raw(tail(&self.open, MAX_PREVIEW_BYTES))], width);
        }
        self.renderer.clone().render(&self.open, width)
    }

    /// The remaining rows.
    pub fn finish(mut self, width: usize) -> Vec<Row> {
        self.renderer.render(&self.open, width)
    }
}

/// `source` is whole lines.
fn last_cut(source: &str) -> Cut {
    let line_start = |at: usize| source[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let mut cut = Cut::default();
    let (mut depth, mut block, mut fenced) = (0, 0, false);
    for (event, range) in parser(source).into_offset_iter() {
        match (&event, depth) {
            (Event::Start(_) | Event::Rule, 0) => {
                block = line_start(range.start);
                fenced = matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))));
                cut = Cut { at: block, ..Cut::default() };
            }
            (Event::Start(Tag::Item), 1) if line_start(range.start) > block => {
                cut = Cut { at: line_start(range.start), inside: true, ..Cut::default() };
            }
            (Event::SoftBreak, 1) if range.end - block > LONG_PARAGRAPH_BYTES => {
                cut = Cut { at: range.end, inside: true, ..Cut::default() };
            }
            (Event::Text(_), 1) if fenced && range.end == source.len() => {
                let fence = source[block..].split_inclusive('\n').next().unwrap_or_default();
                cut = Cut { at: range.end, inside: true, fence: fence.into() };
            }
            _ => {}
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    cut
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::markdown::{self, tests::SAMPLE};

    proptest! {
        #![proptest_config(qcr_fuzz::config(32))]
        #[test]
        fn any_split_gives_the_rows_of_the_whole(size in 1..80_usize) {
            let characters: Vec<char> = SAMPLE.chars().collect();
            let mut stream = Stream::default();
            let mut rows = Vec::new();
            for piece in characters.chunks(size) {
                rows.extend(stream.push(&String::from_iter(piece), 50));
            }
            rows.extend(stream.finish(50));
            prop_assert_eq!(rows, markdown::render(SAMPLE, 50));
        }
    }

    #[test]
    fn long_blocks_settle_as_they_arrive() {
        for (opening, line) in [("```\n", "code\n"), ("", "- item\n"), ("", "a line of prose\n")] {
            let mut stream = Stream::default();
            let mut rows = stream.push(opening, 80).len();
            for _ in 0..500 {
                rows += stream.push(line, 80).len();
                assert!(stream.open.len() < 2 * LONG_PARAGRAPH_BYTES, "{line:?} piles up");
            }
            assert_eq!(rows + stream.finish(80).len(), 500);
        }
    }
}
