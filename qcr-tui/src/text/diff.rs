//! Unified diffs, coloured and numbered.

use std::ops::Range;

use ratatui::text::Span;

use super::{Row, item, theme, wrap};

/// A line of a diff.
enum Part<'a> {
    File(&'a str),
    /// The lines between two hunks.
    Skip,
    Line {
        number: u64,
        sign: char,
        text: &'a str,
    },
    /// Anything else, such as "Binary files differ". It is shown, since an approval rests on it.
    Other(&'a str),
}

pub fn render(diff: &str, width: usize) -> Vec<Row> {
    let parts = parse(diff);
    let several = parts.iter().filter(|part| matches!(part, Part::File(_))).count() > 1;
    let numbers =
        parts.iter().map(|part| if let Part::Line { number, .. } = part { *number } else { 0 });
    let digits = numbers.max().unwrap_or(0).to_string().len();
    let rows = |part| match part {
        Part::File(path) if several => wrap([Span::styled(path, theme::STRONG)], width),
        Part::File(_) => Vec::new(),
        Part::Skip => vec![Span::styled(format!("{:>digits$}", "⋮"), theme::FAINT).into()],
        Part::Other(text) => wrap([Span::styled(text, theme::FAINT)], width),
        Part::Line { number, sign, text } => {
            let style = match sign {
                '+' => theme::GOOD,
                '-' => theme::BAD,
                _ => theme::PLAIN,
            };
            let gutter =
                Span::styled(format!("{number:>digits$} {sign} "), style.patch(theme::FAINT));
            item(gutter, [Span::styled(text, style)], width)
        }
    };
    parts.into_iter().flat_map(rows).collect()
}

/// `+added -removed`.
pub fn summary(diff: &str) -> [Span<'static>; 2] {
    let parts = parse(diff);
    let count = |wanted| {
        parts
            .iter()
            .filter(|part| matches!(part, Part::Line { sign, .. } if *sign == wanted))
            .count()
    };
    [
        Span::styled(format!(" +{}", count('+')), theme::GOOD),
        Span::styled(format!(" -{}", count('-')), theme::BAD),
    ]
}

fn parse(diff: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    // The line numbers left in the hunk. They tell a removed `-- comment` from a file's header.
    let (mut old, mut new) = (0..0, 0..0);
    let mut old_path = "";
    for line in diff.lines() {
        let number = match line.chars().next() {
            Some('-') => old.next(),
            Some('+') => new.next(),
            Some(' ') => old.next().and(new.next()),
            _ => None,
        };
        if let (Some(number), Some(sign)) = (number, line.chars().next()) {
            parts.push(Part::Line { number, sign, text: &line[1..] });
        } else if let Some(ranges) = hunk(line) {
            (old, new) = ranges;
            if matches!(parts.last(), Some(Part::Line { .. })) {
                parts.push(Part::Skip);
            }
        } else if let Some(path) = line.strip_prefix("--- ") {
            old_path = path;
        } else if let Some(path) = line.strip_prefix("+++ ") {
            parts.push(Part::File(if path == "/dev/null" { old_path } else { path }));
        } else {
            parts.push(Part::Other(line));
        }
    }
    parts
}

/// The old and new line numbers of `@@ -1,3 +1,4 @@`.
fn hunk(line: &str) -> Option<(Range<u64>, Range<u64>)> {
    let range = |text: &str| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        let start: u64 = start.parse().ok()?;
        Some(start..start.checked_add(count.parse().ok()?)?)
    };
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    Some((range(old)?, range(new)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::plain;

    #[test]
    fn a_removed_comment_is_not_taken_for_a_header() {
        let diff = "--- a.sql\n+++ a.sql\n@@ -8,2 +8,2 @@\n select\n--- old\n+++ new\n\
                    @@ -20 +20,0 @@\n-gone\n";
        assert_eq!(
            plain(&render(diff, 40)),
            " 8   select\n 9 - -- old\n 9 + ++ new\n ⋮\n20 - gone"
        );
        assert_eq!(Row::from_iter(summary(diff)).to_string(), " +1 -2");
    }
}
