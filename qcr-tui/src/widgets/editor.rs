//! Text of several lines with a caret, and readline's ways of editing it.

use std::ops::Range;

use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;

use crate::keys::{Action, Input};
use crate::text::{self, Frame, Row, cells, theme};

const UNDO_DEPTH: usize = 50;

#[derive(Default)]
pub struct Editor {
    text: String,
    /// A byte offset into `text`, like all positions here.
    caret: usize,
    killed: String,
    /// The text and caret before each change of more than one letter.
    undo: Vec<(String, usize)>,
    /// The width at which it was last drawn, so that Up and Down follow the rows on screen.
    width: Option<usize>,
    /// The start of the first row on screen.
    top: usize,
}

impl Editor {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn before_caret(&self) -> &str {
        &self.text[..self.caret]
    }

    pub fn set(&mut self, text: &str) {
        self.replace(0..self.text.len(), text);
    }

    pub fn take(&mut self) -> String {
        let text = self.text.clone();
        self.set("");
        text
    }

    /// Leaves the caret after `text`. It can be undone.
    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        if self.undo.len() == UNDO_DEPTH {
            self.undo.remove(0);
        }
        self.undo.push((self.text.clone(), self.caret));
        self.splice(range, text);
    }

    /// Returns false for an input that means nothing here, such as Up on the first row.
    pub fn handle(&mut self, input: &Input) -> bool {
        let here = self.caret..self.caret;
        match input {
            Input::Char(c) => self.splice(here, c.encode_utf8(&mut [0; 4])),
            // Terminals paste a line break as CR.
            Input::Paste(text) => {
                self.replace(here, &text.replace("\r\n", "\n").replace('\r', "\n"))
            }
            Input::Action(action) => return self.act(*action),
        }
        true
    }

    fn act(&mut self, action: Action) -> bool {
        let caret = self.caret;
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        match action {
            Action::Left => self.caret = self.previous(),
            Action::Right => self.caret = self.next(),
            Action::WordLeft => self.caret = self.word_start(is_word),
            Action::WordRight => self.caret = self.word_end(is_word),
            Action::LineStart => self.caret = self.line().start,
            Action::LineEnd => self.caret = self.line().end,
            Action::Up => return self.change_row(-1),
            Action::Down => return self.change_row(1),
            Action::Newline => self.splice(caret..caret, "\n"),
            Action::Backspace => self.splice(self.previous()..caret, ""),
            Action::Delete | Action::Exit => self.splice(caret..self.next(), ""),
            Action::KillWordLeft => self.kill(self.word_start(is_word)..caret),
            Action::KillWordRight => self.kill(caret..self.word_end(is_word)),
            Action::KillToSpace => self.kill(self.word_start(|c| !c.is_whitespace())..caret),
            // At the edge of a line, these take the line break.
            Action::KillToStart => self.kill(self.line().start.min(self.previous())..caret),
            Action::KillToEnd => self.kill(caret..self.line().end.max(self.next())),
            Action::Yank => self.replace(caret..caret, &self.killed.clone()),
            Action::Undo => {
                if let Some(earlier) = self.undo.pop() {
                    (self.text, self.caret) = earlier;
                }
            }
            _ => return false,
        }
        true
    }

    fn splice(&mut self, range: Range<usize>, text: &str) {
        self.caret = range.start + text.len();
        self.text.replace_range(range, text);
    }

    fn kill(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.killed = self.text[range.clone()].into();
            self.replace(range, "");
        }
    }

    fn previous(&self) -> usize {
        self.caret - self.before_caret().graphemes(true).next_back().map_or(0, str::len)
    }

    fn next(&self) -> usize {
        self.caret + self.text[self.caret..].graphemes(true).next().map_or(0, str::len)
    }

    fn word_start(&self, is_word: impl Fn(char) -> bool) -> usize {
        self.caret - word_length(self.before_caret().graphemes(true).rev(), is_word)
    }

    fn word_end(&self, is_word: impl Fn(char) -> bool) -> usize {
        self.caret + word_length(self.text[self.caret..].graphemes(true), is_word)
    }

    fn line(&self) -> Range<usize> {
        self.lines_around(0)
    }

    /// The caret's line, and `reach` more on each side.
    fn lines_around(&self, reach: usize) -> Range<usize> {
        let start = self.before_caret().rmatch_indices('\n').nth(reach).map_or(0, |(at, _)| at + 1);
        let end = self.text[self.caret..].match_indices('\n').nth(reach);
        start..end.map_or(self.text.len(), |(at, _)| self.caret + at)
    }

    /// The rows near the caret, and the index of its own. A long paste is never laid out whole.
    fn rows_around(&self, reach: usize) -> (Vec<Range<usize>>, usize) {
        let lines = self.lines_around(reach);
        let rows = text::breaks(&self.text[lines.clone()], self.width.unwrap_or(usize::MAX));
        let rows: Vec<_> =
            rows.iter().map(|row| row.start + lines.start..row.end + lines.start).collect();
        let current = rows.partition_point(|row| row.start <= self.caret) - 1;
        (rows, current)
    }

    fn change_row(&mut self, step: isize) -> bool {
        let (rows, current) = self.rows_around(1);
        let Some(row) = current.checked_add_signed(step).and_then(|index| rows.get(index)) else {
            return false;
        };
        let column = cells(&self.text[rows[current].start..self.caret]);
        let places = self.text[row.clone()].grapheme_indices(true).map(|(at, _)| row.start + at);
        // The end of a wrapped row is the start of the next one.
        let end = rows.iter().all(|other| other.start != row.end).then_some(row.end);
        let places = places.chain(end).take_while(|&at| cells(&self.text[row.start..at]) <= column);
        self.caret = places.last().unwrap_or(row.start);
        true
    }

    /// Draws at most `height` rows around the caret, to the right of `marker`.
    pub fn view(
        &mut self,
        marker: Span<'static>,
        placeholder: &str,
        width: usize,
        height: usize,
    ) -> Frame {
        // One cell is kept for the caret.
        let room = width.saturating_sub(marker.width() + 1).max(1);
        let height = height.max(1);
        self.width = Some(room);
        let (rows, current) = self.rows_around(height);
        let first =
            rows.partition_point(|row| row.start < self.top).min(rows.len().saturating_sub(height));
        let first = first.clamp((current + 1).saturating_sub(height), current);
        self.top = rows[first].start;

        let row = |row: &Range<usize>| {
            Row::from(Span::raw(self.text[row.clone()].trim_end_matches(' ').to_owned()))
        };
        let mut shown: Vec<_> = rows[first..].iter().take(height).map(row).collect();
        if self.text.is_empty() {
            shown = vec![Span::styled(placeholder.to_owned(), theme::FAINT).into()];
        }
        let column = marker.width() + cells(&self.text[rows[current].start..self.caret]);
        let marker = if self.top == 0 { marker } else { Span::styled("↑ ", theme::FAINT) };
        Frame { rows: text::hang(marker, shown), caret: Some((column, current - first)) }
    }
}

/// The bytes of the first word, with whatever comes before it.
fn word_length<'a>(
    graphemes: impl Iterator<Item = &'a str>,
    is_word: impl Fn(char) -> bool,
) -> usize {
    let mut inside = false;
    let word = graphemes.take_while(|grapheme| {
        let is_word = grapheme.starts_with(&is_word);
        inside |= is_word;
        is_word || !inside
    });
    word.map(str::len).sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::keys::ACTIONS;
    use crate::keys::Action::*;

    /// The text after `actions` at a width of 12, with `|` at the caret.
    fn edit(text: &str, actions: &[Action]) -> String {
        let mut editor = Editor::default();
        editor.set(text);
        editor.view("> ".into(), "", 12, 5);
        for &action in actions {
            editor.handle(&Input::Action(action));
        }
        format!("{}|{}", editor.before_caret(), &editor.text[editor.caret..])
    }

    #[test]
    fn backspace_removes_one_grapheme() {
        assert_eq!(edit("中文👨‍👩‍👧e\u{301}", &[Backspace]), "中文👨‍👩‍👧|");
        assert_eq!(edit("中文👨‍👩‍👧e\u{301}", &[Backspace, Backspace]), "中文|");
    }

    #[test]
    fn readline_keys_move_kill_and_yank() {
        assert_eq!(edit("cat src/main.rs", &[KillWordLeft]), "cat src/main.|");
        assert_eq!(edit("cat src/main.rs ", &[KillToSpace, LineStart, Yank]), "src/main.rs |cat ");
        assert_eq!(edit("one two", &[LineStart, WordRight, KillWordRight]), "one|");
        assert_eq!(edit("one\ntwo", &[KillToStart, KillToStart]), "one|");
        assert_eq!(edit("one two", &[WordLeft, KillToEnd, Undo]), "one |two");
    }

    #[test]
    fn up_and_down_follow_the_rows_on_screen() {
        assert_eq!(edit("first second", &[Up]), "first| second");
        assert_eq!(edit("中文字\nabcd", &[Up]), "中文|字\nabcd");
        assert_eq!(edit("a\n\nb", &[Up, Up, Down]), "a\n|\nb");
    }

    #[test]
    fn a_long_draft_scrolls_to_keep_the_caret_in_view() {
        let mut editor = Editor::default();
        editor.handle(&Input::Paste("1\r2\r\n3\n中文".into()));
        let frame = editor.view("> ".into(), "", 12, 2);
        assert_eq!((text::plain(&frame.rows).as_str(), frame.caret), ("↑ 3\n  中文", Some((6, 1))));
    }

    proptest! {
        #![proptest_config(qcr_fuzz::config(256))]
        #[test]
        fn the_caret_stays_on_screen_whatever_is_done(
            text in "[a 中\n\t\u{301}\u{200d}\x1b]{0,30}",
            steps in prop::collection::vec((0..ACTIONS.len(), 0..12_usize), 0..30),
        ) {
            let mut editor = Editor::default();
            editor.set(&text);
            for (action, size) in steps {
                editor.handle(&Input::Action(ACTIONS[action].2));
                let frame = editor.view("> ".into(), "", size, size / 3);
                prop_assert!(frame.caret.unwrap().1 < frame.rows.len());
            }
        }
    }
}
