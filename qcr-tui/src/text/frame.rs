//! What a view draws.

use super::Row;

/// Rows, and the place of the real cursor among them, which is where input methods draw.
#[derive(Default)]
pub struct Frame {
    pub rows: Vec<Row>,
    /// Column and row. Without one the cursor is hidden.
    pub caret: Option<(usize, usize)>,
}

impl Frame {
    pub fn push(&mut self, row: Row) {
        self.rows.push(row);
    }

    /// Adds `below` at the bottom. The first caret wins.
    pub fn append(&mut self, below: impl Into<Frame>) {
        let below = below.into();
        self.caret = self.caret.or(below.caret.map(|(x, y)| (x, y + self.rows.len())));
        self.rows.extend(below.rows);
    }

    /// Adds blank rows until there are `height`.
    pub fn pad(&mut self, height: usize) {
        self.rows.resize(height.max(self.rows.len()), Row::default());
    }

    /// Drops rows from the top until `height` are left, but never the caret's row.
    pub fn crop(&mut self, height: usize) {
        let excess = self.rows.len().saturating_sub(height);
        let dropped = self.caret.map_or(excess, |(_, y)| excess.min(y));
        self.rows.drain(..dropped);
        self.rows.truncate(height);
        self.caret = self.caret.map(|(x, y)| (x, y - dropped));
    }
}

impl From<Vec<Row>> for Frame {
    fn from(rows: Vec<Row>) -> Self {
        Self { rows, caret: None }
    }
}
