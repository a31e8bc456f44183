//! Tool calls as rows.

use qcr_proto::v1::{CallFinished, CallStarted, CallStatus};
use ratatui::style::Style;
use ratatui::text::Span;
use rust_i18n::t;

use super::{Detail, MARGIN, entry, todos};
use crate::text::{self, Row, diff, theme};

const OUTPUT_ROWS: usize = 5;
const DIFF_ROWS: usize = 40;

/// What a folded call shows of its result.
#[derive(Clone, Copy, PartialEq)]
enum Excerpt {
    /// Only how many lines it has.
    Count,
    Start,
    End,
}

fn excerpt(tool: &str) -> Excerpt {
    match tool {
        "ReadFile" | "ListDirectory" | "Glob" | "Grep" => Excerpt::Count,
        "Shell" => Excerpt::End,
        _ => Excerpt::Start,
    }
}

pub(super) fn finished(call: &CallFinished, detail: Detail, width: usize) -> Vec<Row> {
    let room = width.saturating_sub(MARGIN);
    let content = call.content.trim_end();
    let is_ok = call.status() == CallStatus::Ok;
    let mut heading = heading(&call.tool, &call.subject);
    let body = match excerpt(&call.tool) {
        _ if !call.diff.is_empty() => {
            heading.extend(diff::summary(&call.diff));
            let mut rows = text::fold(diff::render(&call.diff, room), detail.limit(DIFF_ROWS));
            rows.extend(if is_ok {
                Vec::new()
            } else {
                output(content, Excerpt::Start, detail, room)
            });
            rows
        }
        _ if is_ok && call.tool == "TodoWrite" => todos::written(content, detail, room),
        Excerpt::Count if is_ok && detail == Detail::Folded && content.contains('\n') => {
            let lines = t!("text.lines", count = content.lines().count());
            heading.push(Span::styled(format!(" · {lines}"), theme::FAINT));
            Vec::new()
        }
        excerpt => output(content, excerpt, detail, room),
    };
    let marker = match call.status() {
        CallStatus::Ok => Span::styled("✓ ", theme::GOOD),
        CallStatus::Denied | CallStatus::Interrupted => Span::styled("⊘ ", theme::KEYWORD),
        CallStatus::Failed | CallStatus::Unspecified => Span::styled("✗ ", theme::BAD),
    };
    entry(marker, [text::fold(text::wrap(heading, room), detail.limit(3)), body].concat())
}

/// A call in progress, with the last lines that it printed.
pub(super) fn running(call: &CallStarted, printed: &str, width: usize) -> Vec<Row> {
    let room = width.saturating_sub(MARGIN);
    let mut rows = vec![text::fit(heading(&call.tool, &call.subject), room)];
    rows.extend(text::last(printed.lines().map(|line| clipped(line, room)).collect(), OUTPUT_ROWS));
    entry(Span::styled("○ ", theme::ACCENT), rows)
}

fn heading<'a>(tool: &'a str, subject: &'a str) -> Vec<Span<'a>> {
    vec![Span::styled(tool, theme::STRONG), " ".into(), subject.into()]
}

fn output(content: &str, excerpt: Excerpt, detail: Detail, width: usize) -> Vec<Row> {
    let lines: Vec<_> = content.lines().collect();
    // A short result is often an error, which is worth reading to its end.
    if detail == Detail::Whole
        || (lines.len() <= OUTPUT_ROWS + 1 && content.len() < OUTPUT_ROWS * width)
    {
        let style = if detail == Detail::Whole { Style::new() } else { theme::FAINT };
        let rows = lines.iter().flat_map(|&line| {
            text::wrap([Span::styled(line, style)], width.saturating_sub(MARGIN))
        });
        return text::indent(&gutter(), rows.collect());
    }
    let hidden = lines.len().saturating_sub(OUTPUT_ROWS);
    let more =
        text::indent(&gutter(), (hidden > 0).then(|| text::more(hidden)).into_iter().collect());
    let rows = |lines: &[&str]| lines.iter().map(|line| clipped(line, width)).collect();
    match excerpt {
        Excerpt::End => [more, rows(&lines[hidden..])].concat(),
        _ => [rows(&lines[..lines.len() - hidden]), more].concat(),
    }
}

/// One row for a line.
fn clipped(line: &str, width: usize) -> Row {
    text::fit([gutter(), Span::styled(text::last_drawn(line), theme::FAINT)], width)
}

fn gutter() -> Span<'static> {
    Span::styled("│ ", theme::FAINT)
}
