//! Parts that several screens use. Each holds its own state, takes `Input` and makes rows.

mod choices;
mod editor;
mod field;
mod menu;
mod picker;
mod question;
mod sheet;
mod state;
mod team;

pub use editor::Editor;
pub use field::Field;
pub use menu::{Item, Menu};
pub use picker::Picker;
pub use question::{Answer, QuestionPanel};
pub use sheet::Sheet;
pub use state::session_state;
pub use team::TeamPanel;

/// What became of an input that went to a dialog.
pub enum Outcome<T> {
    Pending,
    Dismissed,
    Done(T),
}

impl<T> Outcome<T> {
    /// Gives a result to `take`. Returns whether the dialog stays open.
    pub fn settle(self, take: impl FnOnce(T)) -> bool {
        match self {
            Self::Pending => return true,
            Self::Dismissed => {}
            Self::Done(value) => take(value),
        }
        false
    }
}
