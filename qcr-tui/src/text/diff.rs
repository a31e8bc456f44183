//! Unified diffs, coloured and numbered.

use qcr_client::diff::{Part, parse};
use ratatui::text::Span;

use super::{Row, item, theme, wrap};

pub fn render(diff: &str, width: usize) -> Vec<Row> {
    let parts = parse(diff);
    let several = parts.iter().filter(|part| matches!(part, Part::File { .. })).count() > 1;
    let numbers =
        parts.iter().map(|part| if let Part::Line { number, .. } = part { *number } else { 0 });
    let digits = numbers.max().unwrap_or(0).to_string().len();
    let rows = |part| match part {
        Part::File { path, .. } if several => wrap([Span::styled(path, theme::STRONG)], width),
        Part::File { .. } => Vec::new(),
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
