//! Unified diffs for people.
//!
//! They are bounded by size and never by a clock: an approved diff is made again and compared.

use std::ops::Range;

use bstr::ByteSlice;
use qcr_core::text::head;
use qcr_core::tool::Stamp;
use similar::{Algorithm, capture_diff_slices, group_diff_ops};

use super::lines::{common_ends, without_ending};
use super::report::count;

/// Stands for the side of a diff on which there is no file.
const NO_FILE: &str = "/dev/null";
const CONTEXT_LINES: usize = 3;
/// A changed region with more lines is shown as replaced whole.
const MAX_COMPARED_LINES: usize = 100_000;
const MAX_DIFF_BYTES: usize = 256 << 10;

/// `old` is `None` for a new file. The diff is empty when nothing changes.
pub fn unified(name: &str, old: Option<&[u8]>, new: &[u8]) -> String {
    if old == Some(new) {
        return String::new();
    }
    between(old.map_or(NO_FILE, |_| name), name, old.unwrap_or_default(), new)
}

pub fn removal(name: &str, old: &[u8]) -> String {
    between(name, NO_FILE, old, b"")
}

/// The diffs of many files as one, of bounded size.
pub fn joined(mut diffs: impl Iterator<Item = String>) -> String {
    let mut all = String::new();
    while all.len() < MAX_DIFF_BYTES {
        let Some(diff) = diffs.next() else { return all };
        all += &diff;
    }
    let hashes: Vec<_> = diffs.map(|diff| Stamp::of(diff.as_bytes()).hash.to_le_bytes()).collect();
    if !hashes.is_empty() {
        let (files, hash) =
            (count(hashes.len(), "more file"), Stamp::of(hashes.as_flattened()).hash);
        all += &format!("\\ Not shown: {files} ({hash:016x})\n");
    }
    all
}

/// As much of `diff` as a model needs to see where a change landed.
pub fn excerpt(diff: &str, max_chars: usize) -> String {
    let start = head(diff, max_chars);
    format!("{start}{}", if start.len() < diff.len() { "[…]" } else { "" })
}

fn between(old_name: &str, new_name: &str, old: &[u8], new: &[u8]) -> String {
    let mut diff = format!("--- {old_name}\n+++ {new_name}\n");
    if write_hunks(&mut diff, old, new).is_none() {
        // The hashes make the text differ whenever the part that is left out does.
        let (from, to) = (Stamp::of(old).hash, Stamp::of(new).hash);
        diff += &format!(
            "\n\\ The rest is not shown: {} bytes ({from:016x}) become {} ({to:016x})\n",
            old.len(),
            new.len()
        );
    }
    diff
}

/// `None` once the diff is full.
fn write_hunks(diff: &mut String, old: &[u8], new: &[u8]) -> Option<()> {
    let (prefix, suffix) = common_ends(old, new);
    let start = old[..prefix].rfind_iter("\n").nth(CONTEXT_LINES).map_or(0, |at| at + 1);
    let after = old[old.len() - suffix..].find_iter("\n").nth(CONTEXT_LINES);
    let spared = after.map_or(0, |at| suffix - at - 1);
    let skipped = old[..start].find_iter("\n").count();
    let (old, new) = (&old[start..old.len() - spared], &new[start..new.len() - spared]);

    let header = |old: Range<usize>, new: Range<usize>| {
        let side = |lines: Range<usize>| {
            format!("{},{}", skipped + lines.start + usize::from(!lines.is_empty()), lines.len())
        };
        format!("@@ -{} +{} @@\n", side(old), side(new))
    };
    let (old, new) = (old.lines_with_terminator(), new.lines_with_terminator());
    let (old_count, new_count) = (old.clone().count(), new.clone().count());
    if old_count.max(new_count) > MAX_COMPARED_LINES {
        *diff += &header(0..old_count, 0..new_count);
        let mut lines = old.map(|line| ("-", line)).chain(new.map(|line| ("+", line)));
        return lines.try_for_each(|(sign, line)| write_line(diff, sign, line));
    }

    let (old, new): (Vec<_>, Vec<_>) = (old.collect(), new.collect());
    for hunk in group_diff_ops(capture_diff_slices(Algorithm::Myers, &old, &new), CONTEXT_LINES) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        *diff += &header(
            first.old_range().start..last.old_range().end,
            first.new_range().start..last.new_range().end,
        );
        for change in hunk.iter().flat_map(|op| op.iter_changes(&old, &new)) {
            write_line(diff, &change.tag().to_string(), change.value())?;
        }
    }
    Some(())
}

fn write_line(diff: &mut String, sign: &str, line: &[u8]) -> Option<()> {
    let room = MAX_DIFF_BYTES.checked_sub(diff.len())?;
    let shown = without_ending(line);
    diff.extend([sign, &shown[..shown.len().min(room)].to_str_lossy()]);
    let ending = if line.ends_with(b"\n") { "\n" } else { "\n\\ No newline at end of file\n" };
    (shown.len() <= room).then(|| diff.push_str(ending))
}
