//! The terminal itself: its modes, its keys and the two ways of drawing on it.
//!
//! Nothing here asks the terminal a question, so nothing waits for an answer.

mod full;
mod inline;
mod keyboard;
mod modes;

use std::io::{self, Write};
use std::sync::LazyLock;

use crossterm::cursor::{Hide, Show};
use crossterm::event::Event;
use crossterm::queue;
use crossterm::terminal::{BeginSynchronizedUpdate, EndSynchronizedUpdate};
use ratatui::text::Span;

use self::full::Full;
use self::inline::Inline;
use self::keyboard::Keyboard;
use crate::text::{self, Frame, Row};

static NO_COLOR: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()));

/// Columns and rows, each at least 1.
#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl Size {
    fn current() -> Self {
        match crossterm::terminal::window_size() {
            Ok(size) if size.columns > 0 && size.rows > 0 => {
                Self { width: size.columns.into(), height: size.rows.into() }
            }
            // A serial line, or a pseudo-terminal that nobody has sized.
            _ => Self { width: 80, height: 24 },
        }
    }
}

/// Holds the terminal in raw mode until it is dropped.
pub struct Terminal {
    size: Size,
    keyboard: Keyboard,
    inline: Inline,
    /// Set while the alternate screen shows.
    full: Option<Full>,
    /// True only if the terminal has said so.
    focused: bool,
}

impl Terminal {
    pub fn open() -> io::Result<Self> {
        modes::restore_on_panic();
        modes::enter()?;
        let keyboard = Keyboard::start().or_else(|error| modes::leave().and(Err(error)))?;
        let size = Size::current();
        Ok(Self { size, keyboard, inline: Inline::default(), full: None, focused: false })
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn measure(&mut self) -> Size {
        self.size = Size::current();
        self.size
    }

    /// The next key or paste; `None` once the terminal is gone.
    pub async fn read(&mut self) -> Option<Event> {
        loop {
            match self.keyboard.next().await? {
                Event::FocusGained => self.focused = true,
                Event::FocusLost => self.focused = false,
                event => return Some(event),
            }
        }
    }

    /// Whether more keys wait to be read.
    pub fn has_input(&self) -> bool {
        !self.keyboard.is_empty()
    }

    /// Adds `finished` to the scrollback and shows `live` below it.
    pub fn draw_inline(&mut self, finished: Vec<Row>, live: Frame) -> io::Result<()> {
        if self.full.take().is_some() {
            modes::set_full_screen(false)?;
        }
        let finished: Vec<_> = finished.into_iter().map(|row| self.prepare_row(row)).collect();
        let live = self.prepare(live);
        update(live.caret.is_some(), |out| self.inline.draw(out, &finished, live, self.size))
    }

    /// Covers the screen with `frame`, and leaves the scrollback alone.
    pub fn draw_full(&mut self, frame: Frame) -> io::Result<()> {
        if self.full.is_none() {
            // A terminal may not reflow the screen that is hidden, so leave nothing live on it.
            self.draw_inline(Vec::new(), Frame::default())?;
            modes::set_full_screen(true)?;
        }
        let frame = self.prepare(frame);
        let full = self.full.get_or_insert_default();
        update(frame.caret.is_some(), |out| full.draw(out, &frame, self.size))
    }

    /// Makes the next frame repaint every row.
    pub fn invalidate(&mut self) {
        self.inline.invalidate();
        self.full = self.full.take().map(|_| Full::default());
    }

    /// Rings the bell and posts a desktop notification, unless the user is known to be looking.
    pub fn notify(&self, message: &str) -> io::Result<()> {
        if self.focused {
            return Ok(());
        }
        let message = text::fit([Span::raw(message)], 120);
        send(format!("\x1b]9;qcr: {message}\x07\x07").as_bytes())
    }

    /// Hands the terminal to something else, such as an editor, until `guest` is done.
    pub async fn lend<T>(&mut self, guest: impl Future<Output = T>) -> io::Result<T> {
        self.draw_inline(Vec::new(), Frame::default())?;
        self.keyboard.stop();
        modes::leave()?;
        let result = guest.await;
        modes::enter()?;
        self.keyboard = Keyboard::start()?;
        self.measure();
        Ok(result)
    }

    fn prepare(&self, mut frame: Frame) -> Frame {
        frame.crop(self.size.height);
        Frame {
            rows: frame.rows.into_iter().map(|row| self.prepare_row(row)).collect(),
            caret: frame.caret.map(|(x, y)| (x.min(self.size.width - 1), y)),
        }
    }

    /// Every row passes through here on its way to the terminal.
    fn prepare_row(&self, row: Row) -> Row {
        let mut row = text::fit(row.spans, self.size.width);
        // Trailing blanks would end up in copied text.
        while row.spans.pop_if(|span| span.content.trim_start_matches(' ').is_empty()).is_some() {}
        if *NO_COLOR {
            row.spans.iter_mut().for_each(|span| span.style.fg = None);
        }
        row
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // This fails only if the terminal is gone, and then there is nothing to restore.
        modes::leave().ok();
    }
}

/// Sends what `paint` writes as one update, so that no half-drawn frame shows.
fn update(caret: bool, paint: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
    let mut out = Vec::new();
    queue!(out, BeginSynchronizedUpdate, Hide)?;
    paint(&mut out)?;
    if caret {
        queue!(out, Show)?;
    }
    queue!(out, EndSynchronizedUpdate)?;
    send(&out)
}

fn send(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}
