//! Finding text in rows, wherever they happen to wrap.

use std::collections::VecDeque;

use ratatui::text::Span;

use crate::text::{Row, theme};

/// Case, spaces and the bars beside output are ignored, so a phrase is found across two rows.
pub struct Query(Vec<char>);

impl Query {
    pub fn new(text: &str) -> Option<Self> {
        let letters: Vec<_> = text.chars().filter_map(letter).collect();
        (!letters.is_empty()).then_some(Self(letters))
    }

    /// Whether a match starts in the row at `index`.
    pub fn starts_in(&self, rows: &VecDeque<Row>, index: usize) -> bool {
        self.starts(rows, index).next().is_some()
    }

    /// The row at `index` with its matches marked.
    pub fn mark(&self, rows: &VecDeque<Row>, index: usize) -> Row {
        let length = self.0.len();
        let mut found: Vec<_> =
            self.starts(rows, index).map(|start| start..start + length).collect();
        if let Some(above) = index.checked_sub(1) {
            let passed = letters(&rows[above]).count();
            found.extend(
                self.starts(rows, above).map(|start| 0..(start + length).saturating_sub(passed)),
            );
        }
        let mut marked = Row::default();
        let mut seen = 0;
        for (c, style) in
            rows[index].iter().flat_map(|span| span.content.chars().map(|c| (c, span.style)))
        {
            let counts = letter(c).is_some();
            let is_match =
                found.iter().any(|range| range.contains(&seen) && (counts || seen > range.start));
            seen += usize::from(counts);
            let style = if is_match { theme::MATCH } else { style };
            match marked.spans.last_mut() {
                Some(last) if last.style == style => last.content.to_mut().push(c),
                _ => marked.push_span(Span::styled(c.to_string(), style)),
            }
        }
        marked
    }

    /// For each match that starts in the row, how many letters come before it.
    fn starts(&self, rows: &VecDeque<Row>, index: usize) -> impl Iterator<Item = usize> {
        let own = letters(&rows[index]).count();
        let text: Vec<_> =
            rows.range(index..).take(4).flat_map(letters).take(own + self.0.len()).collect();
        (0..own).filter(move |&start| text[start..].starts_with(&self.0))
    }
}

fn letters(row: &Row) -> impl Iterator<Item = char> {
    row.iter().flat_map(|span| span.content.chars()).filter_map(letter)
}

fn letter(c: char) -> Option<char> {
    c.to_lowercase().next().filter(|&c| !c.is_whitespace() && c != '│' && c != '▎')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_is_found_and_marked_across_a_wrap() {
        let rows = VecDeque::from(["│ the Quick brown", "│ fox jumps"].map(Row::raw));
        let query = Query::new("quick brown fox").unwrap();
        assert_eq!([0, 1].map(|index| query.starts_in(&rows, index)), [true, false]);
        let marked = |index| {
            query.mark(&rows, index).spans.into_iter().find(|span| span.style == theme::MATCH)
        };
        assert_eq!([0, 1].map(|index| marked(index).unwrap().content), ["Quick brown", "fox"]);
    }
}
