//! Reading the unified diffs in events and questions.

use std::ops::Range;

/// A line of a diff.
pub enum Part<'a> {
    File {
        path: &'a str,
        is_new: bool,
    },
    /// The lines between two hunks.
    Skip,
    Line {
        /// In the old text for a removed line, and otherwise in the new.
        number: u64,
        sign: char,
        text: &'a str,
    },
    /// Anything else, such as "Binary files differ". It is shown, since an approval rests on it.
    Other(&'a str),
}

pub fn parse(diff: &str) -> Vec<Part<'_>> {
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
            let path = if path == "/dev/null" { old_path } else { path };
            parts.push(Part::File { path, is_new: old_path == "/dev/null" });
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
