//! What passes between the main loop and a screen.

use qcr_proto::v1::{Outcome, Session, SessionOptions, SessionState};
use rust_i18n::t;

use crate::keys::Keymap;

/// What a view needs in order to draw itself.
#[derive(Clone, Copy)]
pub struct Canvas<'a> {
    pub width: usize,
    /// The most rows that it may use.
    pub height: usize,
    /// For hints, which name the keys that are really bound.
    pub keys: &'a Keymap,
}

impl Canvas<'_> {
    /// What is left after `rows` are taken.
    pub fn less(self, rows: usize) -> Self {
        Self { height: self.height.saturating_sub(rows), ..self }
    }
}

/// Something that a screen cannot do by itself.
pub enum Wish {
    Leave,
    /// Close the dashboard.
    Back,
    Dashboard,
    Attach(Box<Session>),
    NewSession(SessionOptions),
    Help,
    /// Open this draft in the user's editor.
    Edit(String),
    Notify(String),
}

impl Wish {
    /// The notification for a session whose turn has just ended or stopped at a question.
    pub fn alert(session: &Session) -> Option<Self> {
        let news = match (session.state(), session.last_outcome()) {
            (SessionState::Waiting, _) => t!("notify.waiting"),
            (SessionState::Running, _) | (_, Outcome::Cancelled) => return None,
            (_, Outcome::Done) => t!("notify.done"),
            _ => t!("notify.stopped"),
        };
        Some(Self::Notify(format!("{news} · {}", session.title)))
    }
}
