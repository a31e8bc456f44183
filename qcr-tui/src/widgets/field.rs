//! Asking for one value.

use ratatui::text::Span;

use super::{Editor, Outcome};
use crate::keys::{Action, Context, Input};
use crate::text::{self, Frame, theme};

const MAX_ROWS: usize = 4;

#[derive(Default)]
pub struct Field {
    editor: Editor,
    placeholder: String,
    is_secret: bool,
}

impl Field {
    pub const CONTEXTS: &[Context] = &[Context::Select, Context::Editor];

    pub fn new(placeholder: impl Into<String>) -> Self {
        Self { placeholder: placeholder.into(), ..Self::default() }
    }

    /// Never shows what is typed.
    pub fn secret(self) -> Self {
        Self { is_secret: true, ..self }
    }

    pub fn holding(mut self, text: &str) -> Self {
        self.editor.set(text);
        self
    }

    pub fn text(&self) -> &str {
        self.editor.text().trim()
    }

    pub fn handle(&mut self, input: &Input) -> Outcome<String> {
        match input {
            Input::Action(Action::Accept) => return Outcome::Done(self.text().into()),
            Input::Action(Action::Dismiss | Action::Interrupt) => return Outcome::Dismissed,
            input => self.editor.handle(input),
        };
        Outcome::Pending
    }

    pub fn view(&mut self, width: usize) -> Frame {
        let marker = Span::styled("› ", theme::SELECTED);
        if !self.is_secret || self.editor.text().is_empty() {
            return self.editor.view(marker, &self.placeholder, width, MAX_ROWS);
        }
        let row = text::fit([marker, "•".repeat(self.text().chars().count()).into()], width);
        Frame { caret: Some((row.width(), 0)), rows: vec![row] }
    }
}
