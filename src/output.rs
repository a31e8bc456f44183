//! Writing results to standard output and remarks to standard error.

use std::io::{self, Write};

use qcr_client::show::printable;
use serde_json::Value;

/// A line of qcr's own, or of text that is already escaped.
pub fn line(text: &str) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{text}")
}

/// One JSON value on one line.
pub fn json(value: &Value) -> io::Result<()> {
    // JSON escapes only the ASCII controls, and a terminal acts on more than those.
    let text = value.to_string();
    if !text.contains(qcr_client::show::is_live) {
        return line(&text);
    }
    let escape = |c: char| {
        if qcr_client::show::is_live(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }
    };
    line(&text.chars().map(escape).collect::<String>())
}

/// A remark on standard error. If that is closed, the work and its exit status still stand.
pub fn note(text: &str) {
    io::stderr().write_all(format!("{text}\n").as_bytes()).ok();
}

/// Someone else's text as a table cell or a progress line: escaped, on one line, at most `max` characters.
pub fn brief(text: &str, max: usize) -> String {
    let text = text.trim();
    let first = text.lines().next().unwrap_or_default();
    let start: String = first.chars().take(max).collect();
    let more = if start.len() < text.len() { "…" } else { "" };
    format!("{}{more}", printable(&start).replace('\t', " "))
}

/// Rows under a heading, in columns as wide as their widest cell.
pub fn table<const N: usize>(heading: [&str; N], rows: &[[String; N]]) -> io::Result<()> {
    let heading = heading.map(String::from);
    let all = || std::iter::once(&heading).chain(rows);
    let width = |column: usize| all().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let mut out = io::BufWriter::new(io::stdout().lock());
    for row in all() {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    out.flush()
}

/// A table, or with no rows the remark `none`.
pub fn table_or<const N: usize>(
    none: &str,
    heading: [&str; N],
    rows: &[[String; N]],
) -> io::Result<()> {
    if rows.is_empty() {
        note(none);
        return Ok(());
    }
    table(heading, rows)
}

/// A time from the API in RFC 3339.
pub fn timestamp(at: i64) -> String {
    jiff::Timestamp::from_millisecond(at).map(|time| time.to_string()).unwrap_or_default()
}

/// How long ago a time from the API was, such as "5m".
pub fn age(at: i64) -> String {
    match jiff::Timestamp::now().as_millisecond().saturating_sub(at).max(0) / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// A newline in a name could pass for a line of qcr's own.
pub fn on_one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}

/// To a hundredth of a cent, for listings of what single requests and runs cost.
pub fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.0001 { "<$0.0001".into() } else { format!("${cost:.4}") }
}
