//! How the dashboard looks.

use jiff::ZonedDateTime;
use qcr_client::show::{mode_name, short_id};
use qcr_proto::v1::SessionState;
use ratatui::text::Span;
use rust_i18n::t;
use tokio::time::Instant;

use super::{Dashboard, Focus};
use crate::keys::{Action, Context};
use crate::screen::Canvas;
use crate::text::{self, Frame, Row, format, theme};
use crate::transcript::note;
use crate::widgets::QuestionPanel;

impl Dashboard {
    /// When the view will change by itself, if ever.
    pub fn next_change(&self) -> Option<Instant> {
        self.question.as_ref().and_then(QuestionPanel::ready_at)
    }

    pub fn view(&mut self, canvas: Canvas) -> Frame {
        let footer = self.footer(canvas);
        let mut frame = Frame::from(vec![self.header(canvas.width), Row::default()]);
        frame.append(self.inbox.notices(canvas.width));
        let body = canvas.less(footer.rows.len());
        // A question needs the room more than the list does.
        let share = if matches!(self.focus, Focus::Question) { 6 } else { 3 };
        frame.append(self.list.view(
            canvas.width,
            (body.height / share).max(1),
            &ZonedDateTime::now(),
        ));
        frame.push(Row::default());
        frame.push(text::rule(canvas.width));
        frame.append(self.details(body.less(frame.rows.len())));
        frame.rows.truncate(body.height);
        frame.caret = frame.caret.filter(|&(_, y)| y < body.height);
        frame.pad(body.height);
        frame.append(footer);
        frame
    }

    fn header(&self, width: usize) -> Row {
        let title = vec![
            Span::styled("qcr ", theme::SELECTED),
            Span::styled(t!("dashboard.title"), theme::STRONG),
        ];
        let [waiting, running] =
            [SessionState::Waiting, SessionState::Running].map(|state| self.list.count(state));
        let unseen = self.inbox.unseen();
        let counts = [
            (waiting > 0).then(|| {
                Span::styled(
                    format!("  {}", t!("dashboard.waiting", count = waiting)),
                    theme::ATTENTION,
                )
            }),
            (unseen > 0).then(|| {
                Span::styled(format!("  {}", t!("dashboard.unseen", count = unseen)), theme::STRONG)
            }),
            (running > 0).then(|| {
                Span::styled(
                    format!("  {}", t!("dashboard.running", count = running)),
                    theme::ACCENT,
                )
            }),
        ];
        text::spread(title, counts.into_iter().flatten().collect(), width)
    }

    /// The selected session's question, or else how it is getting on.
    fn details(&mut self, canvas: Canvas) -> Frame {
        let width = canvas.width;
        let Some(session) = self.list.selected() else {
            let empty = match (self.is_loaded, self.list.filter()) {
                (false, _) => t!("dashboard.loading"),
                (true, "") => t!("dashboard.empty"),
                (true, _) => t!("picker.nothing"),
            };
            return note::info(&empty, width).into();
        };
        let facts = [
            short_id(&session.id),
            &session.model,
            mode_name(session.approval_mode()),
            &session.branch,
            &format::path(&session.directory),
        ];
        let facts: Vec<_> = facts.into_iter().filter(|fact| !fact.is_empty()).collect();
        let mut frame = Frame::from(vec![
            Span::styled(session.title.clone(), theme::STRONG).into(),
            Span::styled(facts.join(" · "), theme::FAINT).into(),
        ]);
        if let Some(question) = &mut self.question {
            let focused = matches!(self.focus, Focus::Question);
            let hint = if focused {
                canvas.keys.hints(&[
                    (Context::Confirmation, Action::Accept, t!("hint.choose")),
                    (Context::Dashboard, Action::Dismiss, t!("hint.back")),
                ])
            } else {
                canvas.keys.hints(&[(Context::Dashboard, Action::Answer, t!("hint.answer"))])
            };
            frame.push(Row::default());
            frame.append(question.view(canvas.less(frame.rows.len()), focused, hint));
            return frame;
        }
        frame.append(self.inbox.details(&session.id, width));
        if !session.fault.is_empty() {
            frame.append(note::warning(&session.fault, width));
        }
        frame.append(self.team.view(width, canvas.less(frame.rows.len() + 2).height));
        frame.append(self.preview.view(width, canvas.less(frame.rows.len()).height));
        frame
    }

    fn footer(&mut self, canvas: Canvas) -> Frame {
        let troubles = self.outage.iter().chain(&self.error);
        let mut frame = Frame::from(Vec::from_iter(
            troubles.flat_map(|trouble| note::error(trouble, canvas.width)),
        ));
        frame.push(text::rule(canvas.width));
        match &mut self.focus {
            Focus::Filter(field) => frame.append(field.view(canvas.width)),
            Focus::NewWork(field) => {
                let title =
                    t!("dashboard.new", directory = format::path(&self.daemon.shell.directory));
                frame.push(Span::styled(title, theme::STRONG).into());
                frame.append(field.view(canvas.width));
            }
            Focus::List | Focus::Question => {
                let can_dismiss = !self.inbox.dismissable(self.list.selected_id()).is_empty();
                let hints = [
                    (Action::Accept, t!("hint.attach")),
                    (Action::MarkSeen, t!("hint.dismiss")),
                    (Action::NewSession, t!("hint.new")),
                    (Action::Cancel, t!("hint.cancel")),
                    (Action::Search, t!("hint.filter")),
                    (Action::Dismiss, t!("hint.back")),
                ];
                let hints =
                    hints.into_iter().filter(|hint| can_dismiss || hint.0 != Action::MarkSeen);
                let hints = hints.map(|(action, meaning)| (Context::Dashboard, action, meaning));
                let hints = canvas.keys.hints(&hints.collect::<Vec<_>>());
                let filter = vec![Span::styled(self.list.filter(), theme::MATCH)];
                frame.push(text::spread(
                    vec![Span::styled(hints, theme::FAINT)],
                    filter,
                    canvas.width,
                ));
            }
        }
        frame
    }
}
