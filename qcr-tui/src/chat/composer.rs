//! The input box: an editor with completion and history.

use qcr_proto::v1::SlashCommand;
use ratatui::text::Span;

use super::completion::Completion;
use super::history::{History, HistoryError};
use crate::keys::{Action, Input};
use crate::screen::Canvas;
use crate::text::{self, Frame, Row, theme};
use crate::widgets::Editor;

const MENU_ROWS: usize = 8;

pub struct Composer {
    editor: Editor,
    completion: Completion,
    pub history: History,
    /// The daemon's commands.
    pub added: Vec<SlashCommand>,
}

impl Composer {
    pub fn new(history: History) -> Self {
        Self {
            editor: Editor::default(),
            completion: Completion::default(),
            history,
            added: Vec::new(),
        }
    }

    pub fn text(&self) -> &str {
        self.editor.text()
    }

    pub fn is_empty(&self) -> bool {
        self.text().is_empty()
    }

    pub fn is_completing(&self) -> bool {
        self.completion.is_open()
    }

    pub fn set(&mut self, text: &str) {
        self.editor.set(text);
        self.completion = Completion::default();
    }

    pub fn set_added(&mut self, added: Vec<SlashCommand>, directory: &str) {
        if self.added != added {
            self.added = added;
            if self.completion.is_on_command() {
                self.completion.refresh(&self.editor, directory, &self.added);
            }
        }
    }

    /// Puts text that came back before whatever has been typed since.
    pub fn restore(&mut self, text: &str) {
        self.set(format!("{text}\n{}", self.text()).trim_matches('\n'));
    }

    /// Empties the box into the history.
    pub fn put_away(&mut self) -> Result<(), HistoryError> {
        self.completion = Completion::default();
        self.history.add(&self.editor.take())
    }

    /// Handles Enter. Returns whether the draft is now to be sent.
    pub fn enter(&mut self, directory: &str) -> bool {
        // A newline key that needs nothing of the terminal.
        if self.editor.before_caret().ends_with('\\') {
            self.edit(&Input::Action(Action::Backspace), directory);
            self.edit(&Input::Action(Action::Newline), directory);
            return false;
        }
        if !self.completion.enter(&mut self.editor) {
            self.completion.refresh(&self.editor, directory, &self.added);
            return false;
        }
        !self.text().trim().is_empty()
    }

    /// `directory` is where `@` looks for files.
    pub fn handle(&mut self, input: &Input, directory: &str) -> Result<(), HistoryError> {
        if self.is_completing() && self.completion.menu.handle(input) {
            return Ok(());
        }
        match input {
            Input::Action(Action::Dismiss) => self.completion = Completion::default(),
            Input::Action(Action::Complete) => {
                self.completion.complete(&mut self.editor);
                self.completion.refresh(&self.editor, directory, &self.added);
            }
            _ if self.edit(input, directory) => {}
            Input::Action(Action::Up) => self.recall(1)?,
            Input::Action(Action::Down) => self.recall(-1)?,
            _ => {}
        }
        Ok(())
    }

    fn edit(&mut self, input: &Input, directory: &str) -> bool {
        let handled = self.editor.handle(input);
        match input {
            Input::Char(_) | Input::Action(Action::Backspace) => {
                self.completion.refresh(&self.editor, directory, &self.added)
            }
            _ => self.completion = Completion::default(),
        }
        handled
    }

    fn recall(&mut self, step: isize) -> Result<(), HistoryError> {
        if let Some(entry) = self.history.step(step, self.editor.text())? {
            self.editor.set(entry);
        }
        Ok(())
    }

    pub async fn update(&mut self) {
        self.completion.update().await;
    }

    /// `status` goes below the box, unless there are completions to show there.
    pub fn view(&mut self, canvas: Canvas, placeholder: &str, status: Row) -> Frame {
        let style = if self.text().starts_with('!') { theme::ATTENTION } else { theme::SELECTED };
        let height = canvas.height / 3;
        let editor = self.editor.view(Span::styled("› ", style), placeholder, canvas.width, height);
        let mut frame = Frame::from(vec![text::rule(canvas.width)]);
        frame.append(editor);
        frame.push(text::rule(canvas.width));
        let menu = self.completion.menu.view(canvas.width, MENU_ROWS.min(height.max(1)));
        frame.append(if menu.is_empty() { vec![status] } else { menu });
        frame
    }
}
