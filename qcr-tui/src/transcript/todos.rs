//! The model's checklist.

use qcr_proto::v1::{Todo, TodoStatus};
use ratatui::text::Span;
use rust_i18n::t;

use super::{Detail, MARGIN, entry};
use crate::text::{self, Row, theme};

/// The list above the input box, with at most `limit` items. A finished list is not shown.
pub fn live(todos: &[Todo], limit: usize, hint: &str, width: usize) -> Vec<Row> {
    let find = |status| todos.iter().position(|todo| todo.status() == status);
    let Some(current) = find(TodoStatus::InProgress).or(find(TodoStatus::Pending)) else {
        return Vec::new();
    };
    let room = width.saturating_sub(MARGIN);
    let done = todos.iter().filter(|todo| todo.status() == TodoStatus::Completed).count();
    let title = t!("todos.title", done = done, count = todos.len());
    let heading =
        [Span::styled(title, theme::STRONG), Span::styled(format!("  {hint}"), theme::FAINT)];
    let first = current.saturating_sub(1).min(todos.len().saturating_sub(limit));
    let items = todos.iter().skip(first).take(limit);
    let items = items.map(|todo| text::fit(item(todo.status(), &todo.content), room));
    entry("  ".into(), std::iter::once(text::fit(heading, room)).chain(items).collect())
}

/// The list in a result of TodoWrite. Folded, it is only the items that are being worked on, if
/// there are any, because the whole list is above the input box.
pub(super) fn written(result: &str, detail: Detail, width: usize) -> Vec<Row> {
    let items = result.lines().skip(1).map(|line| match line.split_once("] ") {
        Some(("[✓", content)) => (TodoStatus::Completed, content),
        Some(("[→", content)) => (TodoStatus::InProgress, content),
        Some(("[ ", content)) => (TodoStatus::Pending, content),
        _ => (TodoStatus::Unspecified, line),
    });
    let mut items: Vec<_> = items.collect();
    let is_current = |&(status, _): &(TodoStatus, &str)| status == TodoStatus::InProgress;
    if detail == Detail::Folded && items.iter().any(is_current) {
        items.retain(is_current);
    }
    let rows = items.into_iter().flat_map(|(status, content)| {
        let [mark, content] = item(status, content);
        text::item(mark, [content], width)
    });
    text::fold(rows.collect(), detail.limit(10))
}

fn item(status: TodoStatus, content: &str) -> [Span<'static>; 2] {
    let (mark, style) = match status {
        TodoStatus::Completed => ("[✓] ", theme::FAINT),
        TodoStatus::InProgress => ("[→] ", theme::SELECTED),
        TodoStatus::Pending => ("[ ] ", theme::PLAIN),
        // A further line of the item above.
        TodoStatus::Unspecified => ("    ", theme::PLAIN),
    };
    [Span::styled(mark, style), Span::styled(content.to_owned(), style)]
}
