//! The frame in which the user decides something: a headline, a body to page through, and
//! numbered choices.

use std::time::Duration;

use ratatui::text::Span;
use rust_i18n::t;
use tokio::time::Instant;

use super::Outcome;
use crate::keys::{Action, Context, Input};
use crate::screen::Canvas;
use crate::text::{self, Frame, Row, theme};

/// A key that comes sooner after the sheet, or after typing, was meant for something else.
pub const GRACE: Duration = Duration::from_millis(500);
const BAR: &str = "┃ ";

pub struct Sheet {
    pub selected: usize,
    ready_at: Instant,
    /// The body, and the width that it was laid out for.
    body: (Vec<Row>, usize),
    top: usize,
    /// How many rows of the body were last shown.
    page: usize,
}

impl Sheet {
    pub fn new() -> Self {
        let ready_at = Instant::now() + GRACE;
        Self { selected: 0, ready_at, body: Default::default(), top: 0, page: 1 }
    }

    /// Takes no choice for a moment.
    pub fn hold_off(&mut self) {
        self.ready_at = Instant::now() + GRACE;
    }

    /// When it will start to take a choice, if it does not yet.
    pub fn ready_at(&self) -> Option<Instant> {
        Some(self.ready_at).filter(|&at| at > Instant::now())
    }

    /// The body has grown. A reader who was at its end stays there.
    pub fn extend(&mut self) {
        let rows = self.body.0.len();
        if self.top == 0 && rows <= self.page + 1 || self.top.saturating_add(self.page) >= rows {
            self.top = usize::MAX;
        }
        self.body = Default::default();
    }

    /// Pages through a long body. Returns false for any other input.
    pub fn scroll(&mut self, input: &Input) -> bool {
        match input {
            Input::Action(Action::PageUp) => self.top = self.top.saturating_sub(self.page),
            Input::Action(Action::PageDown) => self.top = self.top.saturating_add(self.page),
            _ => return false,
        }
        true
    }

    /// Picks one of `count` choices. `Dismissed` means that the input is not for the sheet.
    pub fn choose(&mut self, input: &Input, count: usize) -> Outcome<usize> {
        let last = count.saturating_sub(1);
        let (selected, is_taken) = match input {
            Input::Action(Action::Up) => (self.selected.saturating_sub(1), false),
            Input::Action(Action::Down) => (last.min(self.selected + 1), false),
            _ if self.ready_at().is_some() => return Outcome::Dismissed,
            Input::Action(Action::Accept) => (self.selected, true),
            Input::Action(Action::Yes) => (0, true),
            Input::Action(Action::No) => (last, true),
            Input::Char(digit @ '1'..='9') => (*digit as usize - '1' as usize, true),
            _ => return Outcome::Dismissed,
        };
        if selected >= count {
            return Outcome::Dismissed;
        }
        self.selected = selected;
        if is_taken { Outcome::Done(selected) } else { Outcome::Pending }
    }

    /// The cells to the right of the bar.
    pub fn room(canvas: Canvas) -> usize {
        canvas.width.saturating_sub(text::cells(BAR))
    }

    /// The rows of the choices, each a tick box or nothing, and a label. Only a `focused` sheet
    /// marks one.
    pub fn choices<'a>(
        &self,
        choices: impl IntoIterator<Item = (&'a str, String)>,
        focused: bool,
        width: usize,
    ) -> Frame {
        let mut frame = Frame::from(vec![Row::default()]);
        let active = focused && self.ready_at().is_none();
        for (index, (tick, label)) in choices.into_iter().enumerate() {
            let (marker, style) = match (active, index == self.selected) {
                (true, true) => ('›', theme::SELECTED),
                (true, false) => (' ', theme::PLAIN),
                (false, _) => (' ', theme::FAINT),
            };
            let number = Span::styled(format!("{marker} {}. {tick}", index + 1), style);
            frame.append(text::item(number, [Span::styled(label, style)], width));
        }
        frame
    }

    /// The body gets the rows that `headline` and `footer` leave.
    pub fn view(
        &mut self,
        canvas: Canvas,
        headline: &str,
        lay_out: impl FnOnce(usize) -> Vec<Row>,
        footer: Frame,
    ) -> Frame {
        let width = Self::room(canvas);
        if self.body.1 != width {
            self.body = (lay_out(width), width);
        }
        let mut frame = Frame::from(text::wrap([Span::styled(headline, theme::ATTENTION)], width));
        frame.append(self.body_view(canvas.less(frame.rows.len() + footer.rows.len())));
        frame.append(footer);
        Frame {
            rows: text::indent(&Span::styled(BAR, theme::ATTENTION), frame.rows),
            caret: frame.caret.map(|(x, y)| (x + text::cells(BAR), y)),
        }
    }

    fn body_view(&mut self, canvas: Canvas) -> Vec<Row> {
        let body = &self.body.0;
        self.page = canvas.less(1).height.max(1);
        if body.len() <= canvas.height.max(1) {
            self.top = 0;
            return body.clone();
        }
        self.top = self.top.min(body.len() - self.page);
        let mut rows = body[self.top..][..self.page].to_vec();
        let place = t!(
            "question.rows",
            first = self.top + 1,
            last = self.top + self.page,
            count = body.len()
        );
        let keys = canvas.keys.hints(&[
            (Context::Scroll, Action::PageDown, t!("hint.more")),
            (Context::Scroll, Action::PageUp, t!("hint.back")),
        ]);
        rows.push(Span::styled(format!("{place} · {keys}"), theme::ATTENTION).into());
        rows
    }
}
