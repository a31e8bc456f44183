//! Entries in which qcr itself speaks.

use ratatui::style::Style;
use ratatui::text::Span;

use super::{MARGIN, entry};
use crate::text::{self, Row, theme};

pub fn info(message: &str, width: usize) -> Vec<Row> {
    note("· ", theme::FAINT, message, width)
}

pub fn warning(message: &str, width: usize) -> Vec<Row> {
    note("! ", theme::KEYWORD, message, width)
}

pub fn error(message: &str, width: usize) -> Vec<Row> {
    note("✗ ", theme::BAD, message, width)
}

fn note(marker: &'static str, style: Style, message: &str, width: usize) -> Vec<Row> {
    let rows = text::wrap([Span::styled(message, style)], width.saturating_sub(MARGIN));
    entry(Span::styled(marker, style), rows)
}
