//! How the set-up looks.

use ratatui::text::Span;
use rust_i18n::t;

use super::{Setup, Step};
use crate::keys::{Action, Context};
use crate::screen::Canvas;
use crate::text::{self, Frame, Row, theme};

impl Setup {
    pub fn view(&mut self, canvas: Canvas) -> Frame {
        let say = |words: &str, style| text::wrap([Span::styled(words, style)], canvas.width);
        let mut frame = Frame::default();
        if self.is_first_run && matches!(self.step, Step::Provider(_)) {
            frame.append(say(&t!("setup.welcome"), theme::PLAIN));
        }
        self.notes.iter().for_each(|note| frame.append(say(note, theme::KEYWORD)));
        self.error.iter().for_each(|error| frame.append(say(error, theme::BAD)));
        if !frame.rows.is_empty() {
            frame.push(Row::default());
        }
        let rest = canvas.less(frame.rows.len());
        match &mut self.step {
            Step::Provider(picker) => frame.append(picker.view(rest)),
            Step::Model(picker) => frame.append(picker.view(rest)),
            Step::Reach(_, picker) => frame.append(picker.view(rest)),
            Step::Address(provider, field) => {
                frame.append(say(&t!("setup.address", provider = provider.title), theme::STRONG));
                frame.append(field.view(canvas.width));
            }
            Step::Key(provider, field) => {
                frame.append(say(&t!("setup.key", provider = provider.title), theme::STRONG));
                frame.append(field.view(canvas.width));
                frame.append(say(&t!("setup.key_storage"), theme::FAINT));
            }
            Step::Login(provider, Some(code)) => {
                frame.append(say(&t!("setup.login", provider = provider.title), theme::STRONG));
                frame.append(say(&code.url, theme::ACCENT));
                frame.append(say(&code.user_code, theme::SELECTED));
            }
            Step::Waiting | Step::Login(_, None) if self.error.is_some() => {}
            Step::Waiting | Step::Login(_, None) => {
                frame.append(say(&t!("setup.waiting"), theme::FAINT))
            }
        }
        if !matches!(self.step, Step::Provider(_) | Step::Model(_) | Step::Reach(..)) {
            frame.append(say(
                &canvas.keys.hints(&[(Context::Select, Action::Dismiss, t!("hint.back"))]),
                theme::FAINT,
            ));
        }
        frame
    }
}
