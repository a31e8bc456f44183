//! Drawing below the shell's prompt, so that finished rows scroll into the terminal's own history.
//!
//! ratatui's inline viewport has a fixed height and starts by asking where the cursor is. This one
//! grows and shrinks, and moves only relative to where it last left the cursor.

use std::io::{self, Write};

use crossterm::cursor::{MoveToColumn, MoveUp};
use crossterm::queue;
use crossterm::style::PrintStyledContent;
use crossterm::terminal::{Clear, ClearType, DisableLineWrap, EnableLineWrap};
use ratatui::backend::IntoCrossterm;

use super::Size;
use crate::text::{Frame, Row};

#[derive(Default)]
pub struct Inline {
    /// The live rows as they were drawn.
    shown: Vec<Row>,
    /// The cursor's column and row among them.
    cursor: (usize, usize),
    /// The size for which `shown` is known to be on the screen.
    size: Option<Size>,
}

impl Inline {
    pub fn invalidate(&mut self) {
        self.size = None;
    }

    pub fn draw(
        &mut self,
        out: &mut Vec<u8>,
        finished: &[Row],
        mut live: Frame,
        size: Size,
    ) -> io::Result<()> {
        live.pad(1);
        // Without wrapping, a terminal that finds some emoji wider than we do still uses one row.
        queue!(out, DisableLineWrap)?;
        move_up(out, self.rows_above_cursor(size.width))?;
        let intact = self.size == Some(size) && finished.is_empty();
        let last = finished.len() + live.rows.len() - 1;
        for (index, row) in finished.iter().chain(&live.rows).enumerate() {
            out.write_all(if index == 0 { b"\r" } else { b"\r\n" })?;
            if index == last && !(intact && self.shown.len() == live.rows.len()) {
                clear_down(out)?;
            } else if intact && self.shown.get(index) == Some(row) {
                continue;
            }
            queue!(out, Clear(ClearType::UntilNewLine))?;
            for span in &row.spans {
                queue!(out, PrintStyledContent(span.style.into_crossterm().apply(&span.content)))?;
            }
        }
        let (x, y) = live.caret.unwrap_or_default();
        move_up(out, live.rows.len() - 1 - y)?;
        queue!(out, MoveToColumn(x as u16), EnableLineWrap)?;
        *self = Self { shown: live.rows, cursor: (x, y), size: Some(size) };
        Ok(())
    }

    /// When its window narrows, a terminal wraps the rows that no longer fit.
    fn rows_above_cursor(&self, width: usize) -> usize {
        let (x, y) = self.cursor;
        let above = self.shown.iter().take(y).map(|row| row.width().div_ceil(width).max(1));
        above.sum::<usize>() + x / width
    }
}

fn move_up(out: &mut Vec<u8>, rows: usize) -> io::Result<()> {
    // To a terminal, a count of 0 means 1.
    if rows == 0 { Ok(()) } else { queue!(out, MoveUp(rows.try_into().unwrap_or(u16::MAX))) }
}

/// Starts from the second column: from the screen's corner, tmux would save it all as history.
fn clear_down(out: &mut Vec<u8>) -> io::Result<()> {
    queue!(out, MoveToColumn(1), Clear(ClearType::FromCursorDown), MoveToColumn(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(texts: &[&str]) -> Vec<Row> {
        texts.iter().map(|&text| Row::raw(text.to_owned())).collect()
    }

    #[test]
    fn only_finished_rows_reach_the_scrollback() {
        let mut emulator = vt100::Parser::new(4.try_into().unwrap(), 10.try_into().unwrap(), 100);
        let mut inline = Inline::default();
        let mut draw = |finished: &[&str], live: &[&str]| {
            let mut out = Vec::new();
            let live = Frame { rows: rows(live), caret: Some((1, live.len() - 1)) };
            inline.draw(&mut out, &rows(finished), live, Size { width: 10, height: 4 }).unwrap();
            emulator.process(&out);
            String::from_utf8(out).unwrap()
        };
        draw(&["one"], &["0123456789", "b", "c", ">"]);
        draw(&["two", "three"], &["working", "more", ">"]);
        assert!(!draw(&[], &["working", "more", "> x"]).contains("working"));
        draw(&[], &[">"]);
        assert_eq!(emulator.screen().contents().trim_end(), "three\n>");
        assert_eq!(emulator.screen().cursor_position(), (1, 1));
        emulator.screen_mut().set_scrollback(100);
        assert_eq!(emulator.screen().contents(), "one\ntwo\nthree\n>");
    }
}
