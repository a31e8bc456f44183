//! A session's state in a word or two.

use qcr_proto::v1::{Outcome, Session, SessionState};
use ratatui::text::Span;
use rust_i18n::t;

use crate::text::theme;

pub fn session_state(session: &Session) -> Span<'static> {
    match (session.state(), session.last_outcome()) {
        (SessionState::Waiting, _) => Span::styled(t!("state.waiting"), theme::ATTENTION),
        (SessionState::Running, _) => Span::styled(t!("state.running"), theme::ACCENT),
        (SessionState::Damaged, _) => Span::styled(t!("state.damaged"), theme::BAD),
        (_, Outcome::Failed) => Span::styled(t!("state.failed"), theme::BAD),
        (_, Outcome::Done) => Span::styled(t!("state.done"), theme::GOOD),
        (_, Outcome::Unspecified) => Span::styled(t!("state.idle"), theme::FAINT),
        _ => Span::styled(t!("state.stopped"), theme::FAINT),
    }
}
