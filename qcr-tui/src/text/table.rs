//! Markdown tables.

use pulldown_cmark::Alignment;
use ratatui::text::Span;

use super::{Row, cells, theme, wrap};

const DIVIDER: &str = " │ ";
/// Columns are not squeezed below this; the table becomes a list of records instead.
const MIN_COLUMN: usize = 10;

type Cell = Vec<Span<'static>>;

pub struct Table {
    alignments: Vec<Alignment>,
    /// Row by row, the heading first. The parser gives every row the same number of cells.
    cells: Vec<Cell>,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    pub fn push_cell(&mut self, cell: Cell) {
        self.cells.push(cell);
    }

    pub fn rows(&self, width: usize) -> Vec<Row> {
        let mut records = self.cells.chunks(self.alignments.len().max(1));
        let Some(heading) = records.next() else { return Vec::new() };
        let Some(widths) = self.widths(width) else {
            return as_list(heading, records, width);
        };
        let dashes: Vec<_> = widths.iter().map(|&width| "─".repeat(width)).collect();
        let mut rows = self.record(heading, &widths);
        rows.push(Span::styled(dashes.join("─┼─"), theme::FAINT).into());
        rows.extend(records.flat_map(|record| self.record(record, &widths)));
        rows
    }

    /// Caps the widest columns until the table fits.
    fn widths(&self, width: usize) -> Option<Vec<usize>> {
        let columns = self.alignments.len();
        let room = width.checked_sub(cells(DIVIDER) * columns.checked_sub(1)?)?;
        let mut wanted = vec![1; columns];
        for (index, cell) in self.cells.iter().enumerate() {
            let size = cell.iter().map(|span| cells(&span.content)).sum();
            wanted[index % columns] = wanted[index % columns].max(size);
        }
        let capped = |cap| wanted.iter().map(|&size| size.min(cap)).collect::<Vec<usize>>();
        (MIN_COLUMN..=width).rev().map(capped).find(|widths| widths.iter().sum::<usize>() <= room)
    }

    fn record(&self, record: &[Cell], widths: &[usize]) -> Vec<Row> {
        let columns: Vec<_> =
            record.iter().zip(widths).map(|(cell, &width)| wrap(cell.clone(), width)).collect();
        let mut rows = vec![Row::default(); columns.iter().map(Vec::len).max().unwrap_or(0)];
        for (y, row) in rows.iter_mut().enumerate() {
            for (x, column) in columns.iter().enumerate() {
                let text = column.get(y).cloned().unwrap_or_default();
                let spare = widths[x].saturating_sub(text.width());
                let before = match self.alignments[x] {
                    Alignment::Right => spare,
                    Alignment::Center => spare / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                if x > 0 {
                    row.push_span(Span::styled(DIVIDER, theme::FAINT));
                }
                row.push_span(" ".repeat(before));
                row.extend(text.spans);
                row.push_span(" ".repeat(spare - before));
            }
        }
        rows
    }
}

fn as_list<'a>(
    heading: &[Cell],
    records: impl Iterator<Item = &'a [Cell]>,
    width: usize,
) -> Vec<Row> {
    let fields = |record: &[Cell]| {
        let field = |(name, value): (&Cell, &Cell)| {
            wrap([name.as_slice(), &[Span::raw(": ")], value].concat(), width)
        };
        heading.iter().zip(record).flat_map(field).collect::<Vec<_>>()
    };
    records.map(fields).collect::<Vec<_>>().join(&Row::default())
}

#[cfg(test)]
mod tests {
    use crate::text::{markdown, plain};

    const TABLE: &str =
        "| Id | What it does |\n|-|-|\n| a | reads the whole file |\n| b | writes |";

    #[test]
    fn a_wide_column_wraps() {
        insta::assert_snapshot!(plain(&markdown::render(TABLE, 20)), @r"
        Id │ What it does
        ───┼────────────────
        a  │ reads the whole
           │ file
        b  │ writes
        ");
    }

    #[test]
    fn a_table_that_cannot_fit_becomes_records() {
        insta::assert_snapshot!(plain(&markdown::render(TABLE, 14)), @r"
        Id: a
        What it does:
        reads the
        whole file

        Id: b
        What it does:
        writes
        ");
    }
}
