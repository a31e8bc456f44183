//! A list with one item selected.

use ratatui::text::Span;

use crate::keys::{Action, Input};
use crate::text::{self, Row, cells, theme};

#[derive(Clone)]
pub struct Item<T> {
    pub label: String,
    pub detail: String,
    pub value: T,
}

impl<T> Item<T> {
    pub fn new(label: impl Into<String>, detail: impl Into<String>, value: T) -> Self {
        Self { label: label.into(), detail: detail.into(), value }
    }
}

pub struct Menu<T> {
    items: Vec<Item<T>>,
    selected: usize,
}

impl<T> Default for Menu<T> {
    fn default() -> Self {
        Self::from_iter([])
    }
}

impl<T> FromIterator<Item<T>> for Menu<T> {
    fn from_iter<I: IntoIterator<Item = Item<T>>>(items: I) -> Self {
        Self { items: items.into_iter().collect(), selected: 0 }
    }
}

impl<T> Menu<T> {
    pub fn selected(&self) -> Option<&T> {
        self.items.get(self.selected).map(|item| &item.value)
    }

    pub fn select(&mut self, is_wanted: impl Fn(&T) -> bool) {
        self.selected = self.items.iter().position(|item| is_wanted(&item.value)).unwrap_or(0);
    }

    /// Moves the selection. Returns false for any other input.
    pub fn handle(&mut self, input: &Input) -> bool {
        let count = self.items.len().max(1);
        match input {
            Input::Action(Action::Up) => self.selected = (self.selected + count - 1) % count,
            Input::Action(Action::Down) => self.selected = (self.selected + 1) % count,
            _ => return false,
        }
        true
    }

    pub fn view(&self, width: usize, height: usize) -> Vec<Row> {
        let first =
            self.selected.saturating_sub(height / 2).min(self.items.len().saturating_sub(height));
        let detailed = self.items.iter().filter(|item| !item.detail.is_empty());
        let column = detailed.map(|item| cells(&item.label)).max().unwrap_or(0).min(width / 2);
        let row = |(index, item): (usize, &Item<T>)| {
            let (marker, style) = if index == self.selected {
                ("› ", theme::SELECTED)
            } else {
                ("  ", theme::PLAIN)
            };
            let gap = " ".repeat(column.saturating_sub(cells(&item.label)) + 2);
            let detail = if item.detail.is_empty() { String::new() } else { gap + &item.detail };
            text::fit(
                [
                    Span::styled(marker, style),
                    Span::styled(&item.label, style),
                    Span::styled(detail, theme::FAINT),
                ],
                width,
            )
        };
        self.items.iter().enumerate().skip(first).take(height).map(row).collect()
    }
}
