//! How the chat looks.

use std::borrow::Cow;

use qcr_proto::v1::InputKind;
use ratatui::text::Span;
use rust_i18n::t;
use tokio::time::Instant;

use super::{Chat, Dialog, status};
use crate::keys::{Action, Context};
use crate::screen::Canvas;
use crate::text::{self, Frame, Row, theme};
use crate::transcript::{note, todos, typed};
use crate::widgets::QuestionPanel;

const QUEUE_ROWS: usize = 4;
const TEAM_ROWS: usize = 2;
const TODO_ROWS: usize = 8;

impl Chat {
    /// When the view will change by itself, if ever.
    pub fn next_change(&self) -> Option<Instant> {
        let spins = self.is_working() && !matches!(self.dialog, Some(Dialog::Transcript(_)));
        let spin = spins.then(|| Instant::now() + status::SPINNER_STEP);
        spin.or(self.errands.ready_at())
            .or(self.question.as_ref().and_then(QuestionPanel::ready_at))
    }

    fn is_working(&self) -> bool {
        self.link.is_busy() && self.link.session.question.is_none() && self.link.outage.is_none()
    }

    /// The transcript, while it is open.
    pub fn full_view(&mut self, canvas: Canvas) -> Option<Frame> {
        self.feed.width = canvas.width;
        let Some(Dialog::Transcript(pager)) = &mut self.dialog else { return None };
        Some(pager.view(
            canvas,
            self.feed.in_flight(),
            self.question.as_ref().map(|_| t!("pager.waiting")).as_deref(),
        ))
    }

    /// Everything below the scrollback.
    pub fn view(&mut self, canvas: Canvas) -> Frame {
        self.feed.width = canvas.width;
        let controls = self.controls(canvas);
        let mut middle = Frame::from(self.troubles());
        middle.append(self.progress(canvas));
        if self.dialog.is_none() && !self.errands.is_open() {
            middle.append(self.todos(canvas));
            middle.append(self.teammates(canvas));
            middle.append(self.question_view(canvas.less(controls.rows.len() + middle.rows.len())));
        }
        middle.push(Row::default());
        middle.append(controls);
        let mut frame =
            Frame::from(text::last(self.feed.live(), canvas.less(middle.rows.len()).height));
        frame.append(middle);
        frame
    }

    /// The input box, or the dialog in its place.
    fn controls(&mut self, canvas: Canvas) -> Frame {
        let dialog = match &mut self.dialog {
            Some(Dialog::History(picker)) => picker.view(canvas.less(2)),
            Some(Dialog::Mode(picker)) => picker.view(canvas.less(2)),
            Some(Dialog::Setup(setup)) => setup.view(canvas.less(2)),
            Some(Dialog::Transcript(_)) | None => match self.errands.view(canvas.less(5)) {
                Some(step) => step,
                None => return self.composer_view(canvas),
            },
        };
        let mut frame = Frame::from(vec![text::rule(canvas.width)]);
        frame.append(dialog);
        frame
    }

    fn composer_view(&mut self, canvas: Canvas) -> Frame {
        let placeholder = match (self.question.is_some(), self.link.is_busy()) {
            (true, _) => t!("chat.placeholder_waiting"),
            _ if self.link.is_sub_agent() => {
                let back = canvas.keys.hints(&[(Context::Chat, Action::Cancel, t!("hint.parent"))]);
                format!("{} · {back}", t!("chat.placeholder_watching")).into()
            }
            (false, true) => t!("chat.placeholder_busy"),
            (false, false) => t!("chat.placeholder"),
        };
        let status = if self.may_leave {
            Span::styled(format!("  {}", t!("chat.again_to_leave")), theme::ATTENTION).into()
        } else {
            status::status_line(&self.link.session, self.facts.running_jobs, canvas.width)
        };
        self.composer.view(canvas, &placeholder, status)
    }

    /// A question needs the room more than the checklist does.
    fn todos(&self, canvas: Canvas) -> Vec<Row> {
        if self.question.is_some() {
            return Vec::new();
        }
        let (limit, meaning) = match self.shows_todos {
            true => (TODO_ROWS.min(canvas.height / 4), t!("hint.hide")),
            false => (0, t!("hint.show")),
        };
        let hint = canvas.keys.hints(&[(Context::Global, Action::ToggleTodos, meaning)]);
        todos::live(&self.link.session.todos, limit, &hint, canvas.width)
    }

    fn teammates(&self, canvas: Canvas) -> Vec<Row> {
        if !self.team.is_busy() {
            return Vec::new();
        }
        [vec![Row::default()], self.team.teammates(canvas.width, TEAM_ROWS)].concat()
    }

    /// In a sub-agent, the key that would cancel goes back to the parent.
    fn cancel_hint(&self, meaning: Cow<'static, str>) -> (Context, Action, Cow<'static, str>) {
        (
            Context::Chat,
            Action::Cancel,
            if self.link.is_sub_agent() { t!("hint.parent") } else { meaning },
        )
    }

    fn troubles(&self) -> Vec<Row> {
        let troubles = self.link.outage.iter().chain([&self.link.session.fault]);
        troubles
            .filter(|trouble| !trouble.is_empty())
            .flat_map(|trouble| note::warning(trouble, self.feed.width))
            .collect()
    }

    /// The spinner, and the inputs that wait.
    fn progress(&self, canvas: Canvas) -> Vec<Row> {
        let mut rows = Vec::new();
        if self.is_working() {
            let doing =
                if self.feed.is_thinking() { t!("chat.thinking") } else { t!("chat.working") };
            let hint = canvas.keys.hints(&[
                self.cancel_hint(t!("hint.cancel")),
                (Context::Global, Action::Exit, t!("hint.detach")),
            ]);
            let started_at = if self.link.session.turn_input_id.is_empty() {
                0
            } else {
                self.link.session.turn_started_at
            };
            rows.push(status::activity(&doing, started_at, &hint));
        }
        if self.errands.is_open() && self.question.is_some() {
            rows.push(Span::styled(format!("  {}", t!("pager.waiting")), theme::ATTENTION).into());
        }
        if self.errands.is_waiting() {
            rows.push(Span::styled(format!("  {}", t!("chat.asking")), theme::FAINT).into());
        }
        let waiting = self.link.undelivered().map(|input| {
            let label = if input.kind() == InputKind::Steer {
                t!("chat.steering")
            } else {
                t!("chat.queued")
            };
            let text = typed(
                input.kind(),
                &input.text[..input.text.floor_char_boundary(4 * canvas.width)],
            );
            Row::from(vec![Span::styled(format!("  ↳ {label} "), theme::FAINT), text.into()])
        });
        let waiting = text::fold(waiting.collect(), QUEUE_ROWS);
        let can_withdraw = self.link.undelivered().count() > self.link.sending.len()
            && !self.errands.is_open()
            && self.composer.is_empty()
            && self.question.is_none();
        rows.extend(waiting);
        if can_withdraw {
            let hint = canvas.keys.hints(&[(Context::Chat, Action::Up, t!("hint.withdraw"))]);
            rows.push(Span::styled(format!("    {hint}"), theme::FAINT).into());
        }
        if !rows.is_empty() {
            rows.insert(0, Row::default());
        }
        rows
    }

    fn question_view(&mut self, canvas: Canvas) -> Frame {
        let focused = self.is_on_question();
        // The key cancels this session's turn, not a teammate's.
        let is_own = self.link.session.question.is_some();
        let cancel = is_own.then(|| self.cancel_hint(t!("hint.cancel_turn")));
        let Some(question) = &mut self.question else { return Frame::default() };
        let choose = if focused {
            (Context::Confirmation, Action::Accept, t!("hint.choose"))
        } else {
            (Context::Chat, Action::Queue, t!("hint.answer_first"))
        };
        let hint = canvas.keys.hints(&Vec::from_iter([choose].into_iter().chain(cancel)));
        let mut frame = Frame::from(vec![Row::default()]);
        frame.append(question.view(canvas.less(2), focused, hint));
        frame
    }
}
