//! Drawing on the alternate screen.
//!
//! This leaves out ratatui's `Terminal`, whose `Drop` panics when the terminal has gone away.

use std::io;

use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::Widget;

use super::Size;
use crate::text::Frame;

#[derive(Default)]
pub struct Full {
    shown: Buffer,
}

impl Full {
    pub fn draw(&mut self, out: &mut Vec<u8>, frame: &Frame, size: Size) -> io::Result<()> {
        let mut backend = CrosstermBackend::new(out);
        let area = Rect::new(0, 0, size.width as u16, size.height as u16);
        if self.shown.area != area {
            self.shown = Buffer::empty(area);
            backend.clear()?;
        }
        let mut next = Buffer::empty(area);
        for (row, area) in frame.rows.iter().zip(area.rows()) {
            row.render(area, &mut next);
        }
        backend.draw(self.shown.diff(&next).into_iter())?;
        self.shown = next;
        let (x, y) = frame.caret.unwrap_or_default();
        backend.set_cursor_position((x as u16, y as u16))
    }
}
