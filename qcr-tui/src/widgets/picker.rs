//! Choosing from a list that narrows as you type.

use ratatui::text::Span;
use rust_i18n::t;

use super::{Field, Item, Menu, Outcome};
use crate::fuzzy;
use crate::keys::{Action, Context, Input};
use crate::screen::Canvas;
use crate::text::{self, Frame, theme};

const MAX_ROWS: usize = 10;

/// Makes an item of the typed text, for lists that may lack what the user wants.
type Typed<T> = Box<dyn Fn(&str) -> Item<T>>;

pub struct Picker<T> {
    title: String,
    items: Vec<Item<T>>,
    typed: Option<Typed<T>>,
    filter: Field,
    matches: Menu<T>,
}

impl<T: Clone> Picker<T> {
    pub fn new(title: impl Into<String>, items: Vec<Item<T>>) -> Self {
        let matches = items.iter().cloned().collect();
        Self {
            title: title.into(),
            items,
            typed: None,
            filter: Field::new(t!("picker.filter")),
            matches,
        }
    }

    pub fn selecting(mut self, is_wanted: impl Fn(&T) -> bool) -> Self {
        self.matches.select(is_wanted);
        self
    }

    pub fn or_typed(self, typed: impl Fn(&str) -> Item<T> + 'static) -> Self {
        Self { typed: Some(Box::new(typed)), ..self }
    }

    pub fn handle(&mut self, input: &Input) -> Outcome<T> {
        if self.matches.handle(input) {
            return Outcome::Pending;
        }
        match self.filter.handle(input) {
            Outcome::Dismissed => Outcome::Dismissed,
            Outcome::Done(_) => {
                self.matches.selected().cloned().map_or(Outcome::Pending, Outcome::Done)
            }
            Outcome::Pending => {
                self.narrow();
                Outcome::Pending
            }
        }
    }

    fn narrow(&mut self) {
        let query = self.filter.text();
        let ranked = fuzzy::rank(query, self.items.iter().map(|item| item.label.as_str()));
        let is_new = !query.is_empty() && self.items.iter().all(|item| item.label != query);
        let typed = self.typed.as_ref().filter(|_| is_new).map(|typed| typed(query));
        self.matches =
            ranked.into_iter().map(|index| self.items[index].clone()).chain(typed).collect();
    }

    pub fn view(&mut self, canvas: Canvas) -> Frame {
        let mut frame =
            Frame::from(text::wrap([Span::styled(&self.title, theme::STRONG)], canvas.width));
        frame.append(self.filter.view(canvas.width));
        let height = canvas.less(frame.rows.len() + 1).height.clamp(1, MAX_ROWS);
        let matches =
            text::indent(&"  ".into(), self.matches.view(canvas.width.saturating_sub(2), height));
        if matches.is_empty() {
            frame.push(Span::styled(format!("    {}", t!("picker.nothing")), theme::FAINT).into());
        }
        frame.append(matches);
        let hints = canvas.keys.hints(&[
            (Context::Select, Action::Accept, t!("hint.choose")),
            (Context::Select, Action::Dismiss, t!("hint.back")),
        ]);
        let count = if self.items.len() > height {
            t!("picker.count", count = self.items.len())
        } else {
            "".into()
        };
        frame.push(text::spread(
            vec![Span::styled(hints, theme::FAINT)],
            vec![Span::styled(count, theme::FAINT)],
            canvas.width,
        ));
        frame
    }
}
