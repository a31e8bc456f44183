//! What to do when `old_text` is not in the file as quoted.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use bstr::ByteSlice;
use qcr_core::text::head;
use qcr_core::tool::ToolError;

use super::lines::{Lines, Splice, common_ends};
use super::report::some_of;

const MAX_SHOWN_LINES: usize = 20;
const MAX_SHOWN_CHARS: usize = 200;

/// Finds the one run of whole lines that differs from `old` only in whitespace, and fits `new` to
/// its indentation. Failing that, the error shows the closest lines.
pub fn find(
    file: &Lines,
    scope: Range<usize>,
    old: &[u8],
    new: &[u8],
) -> Result<Splice<'static>, ToolError> {
    let (mut old, mut new): (Vec<_>, Vec<_>) =
        (old.split_str("\n").collect(), new.split_str("\n").collect());
    drop_blank_edges(&mut old, &mut new);
    let first_line = file.line_at(scope.start);
    let lines: Vec<_> = file.text[scope].split_str("\n").collect();

    let starts = loose_matches(&lines, &old);
    let (problem, shown) = match starts[..] {
        [] => ("was not found", closest(&lines, &old)),
        [start] => {
            let found = &lines[start..start + old.len()];
            if let Some(text) = refit(found, &old, &new) {
                let at = file.after(first_line - 1 + start);
                let length = found.iter().map(|line| line.len() + 1).sum::<usize>() - 1;
                // Lines that are deleted take their line break with them.
                let end = (at + length + usize::from(new.is_empty())).min(file.text.len());
                return Ok(Splice { range: at..end, text: text.into() });
            }
            ("is indented differently in the file", Some(start))
        }
        _ => {
            let lines: Vec<_> = starts.iter().map(|start| first_line + start).collect();
            return Err(ToolError::Failed(format!(
                "`old_text` was not found as quoted. With other whitespace it occurs at lines {}. \
                 Quote one place exactly.",
                some_of(&lines)
            )));
        }
    };
    let Some(start) = shown else {
        let advice = "nor anything like it. Read the file again";
        return Err(ToolError::Failed(format!("`old_text` {problem}, {advice}.")));
    };
    let mut message =
        format!("`old_text` {problem}. Quote it exactly, or edit by line. The closest lines:");
    for (index, line) in lines.iter().enumerate().skip(start).take(old.len().min(MAX_SHOWN_LINES)) {
        let line = line.to_str_lossy();
        message += &format!("\n{}\t{}", first_line + index, head(&line, MAX_SHOWN_CHARS));
    }
    Err(ToolError::Failed(message))
}

fn is_blank(line: &[u8]) -> bool {
    unindented(line).is_empty()
}

/// Blank lines around the quote say nothing about where it is.
fn drop_blank_edges(old: &mut Vec<&[u8]>, new: &mut Vec<&[u8]>) {
    if new[..] == [b""] {
        new.clear();
    }
    for _each_end in 0..2 {
        while old.pop_if(|line| is_blank(line)).is_some() {
            new.pop_if(|line| is_blank(line));
        }
        old.reverse();
        new.reverse();
    }
}

/// The indices in `lines` at which `old` occurs when runs of whitespace count as one space.
fn loose_matches(lines: &[&[u8]], old: &[&[u8]]) -> Vec<usize> {
    if old.is_empty() {
        return Vec::new();
    }
    // One search through joined text stays linear, however repetitive the file is.
    let squeeze = |lines: &[&[u8]]| {
        let mut joined = vec![b'\n'];
        for line in lines {
            let words = line.fields_with(char::is_whitespace);
            words.for_each(|word| joined.extend(word.iter().chain(b" ")));
            joined.push(b'\n');
        }
        joined
    };
    let (text, wanted) = (squeeze(lines), squeeze(old));
    let (mut starts, mut from, mut breaks) = (Vec::new(), 0, 0);
    // A few are enough to show that the place is ambiguous.
    while let Some(at) = text[from..].find(&wanted).filter(|_| starts.len() < 5) {
        breaks += text[from..=from + at].find_iter("\n").count();
        starts.push(breaks - 1);
        from += at + 1;
    }
    starts
}

/// No-break spaces count too: they come in with pasted text, and a model sees them as spaces.
fn unindented(line: &[u8]) -> &[u8] {
    line.trim_start_with(char::is_whitespace)
}

fn indent(line: &[u8]) -> &[u8] {
    &line[..line.len() - unindented(line).len()]
}

/// `new`, indented as `found` is where `old` was not. `None` if that would take a guess.
fn refit(found: &[&[u8]], old: &[&[u8]], new: &[&[u8]]) -> Option<Vec<u8>> {
    let (mut real, mut quoted) = (BTreeMap::new(), BTreeMap::new());
    for (found, old) in found.iter().zip(old).filter(|(_, old)| !is_blank(old)) {
        let (found, old) = (indent(found), indent(old));
        if *real.entry(old).or_insert(found) != found || *quoted.entry(found).or_insert(old) != old
        {
            return None;
        }
    }
    let unchanged = real.iter().all(|(old, found)| old == found);
    let spaces_per_tab = real.iter().find_map(|(old, found)| {
        let tabs_for_spaces = found.starts_with(b"\t") && old.starts_with(b" ");
        (tabs_for_spaces && old.len() % found.len() == 0).then(|| &old[..old.len() / found.len()])
    });
    let reindent = |line: &[u8]| {
        if unchanged || is_blank(line) {
            return Some(line.to_vec());
        }
        let (old, found) = real.iter().rfind(|(old, _)| line.starts_with(old))?;
        let deeper = &indent(line)[old.len()..];
        let deeper = spaces_per_tab.map_or(deeper.to_vec(), |spaces| deeper.replace(spaces, "\t"));
        Some([found, &deeper[..], unindented(line)].concat())
    };

    // Lines that the edit only repeats keep the file's bytes.
    let (prefix, suffix) = common_ends(old, new);
    let mut lines: Vec<_> = found[..prefix].iter().map(|line| line.to_vec()).collect();
    for line in &new[prefix..new.len() - suffix] {
        lines.push(reindent(line)?);
    }
    lines.extend(found[found.len() - suffix..].iter().map(|line| line.to_vec()));
    Some(lines.join(&b'\n'))
}

/// Where in `lines` something most like `old` starts.
fn closest(lines: &[&[u8]], old: &[&[u8]]) -> Option<usize> {
    // Each line that is quoted rightly votes for the start that it implies; long lines say more.
    let quoted: HashMap<_, _> = old.iter().map(|line| line.trim_ascii()).zip(0..).collect();
    let mut votes = BTreeMap::new();
    for (index, line) in lines.iter().map(|line| line.trim_ascii()).enumerate() {
        if let Some(offset) = quoted.get(line).filter(|_| line.len() > 3) {
            *votes.entry(index.saturating_sub(*offset)).or_insert(0) += line.len();
        }
    }
    if let Some((start, _)) = votes.into_iter().rev().max_by_key(|(_, votes)| *votes) {
        return Some(start);
    }

    let short = |line: &[u8]| line[..line.len().min(MAX_SHOWN_CHARS)].to_str_lossy().into_owned();
    let (offset, longest) =
        old.iter().enumerate().max_by_key(|(_, line)| line.trim_ascii().len())?;
    let longest = short(longest);
    let scores = lines.iter().map(|line| strsim::sorensen_dice(&longest, &short(line)));
    let (index, score) = scores.enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1))?;
    (score > 0.3).then(|| index.saturating_sub(offset))
}
