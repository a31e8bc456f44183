//! Works out an edit on a file's bytes. It does no I/O.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

use bstr::ByteSlice;
use qcr_core::tool::ToolError;

use super::file::MAX_FILE_BYTES;
use super::lines::{BOM, Lines, Splice};
use super::near_miss;
use super::report::{count, some_of};

pub struct Edit<'a> {
    /// Without it, all of `lines` is replaced.
    pub old_text: Option<&'a str>,
    pub new_text: &'a str,
    /// From 1. An empty range, such as `5..=4`, is the point before its start.
    pub lines: Option<RangeInclusive<usize>>,
    pub replace_all: bool,
}

#[derive(Debug)]
pub struct Edited {
    pub bytes: Vec<u8>,
    pub places: usize,
    pub first_line: usize,
    /// The first line whose number no longer means what it did.
    pub moved_from: Option<usize>,
    /// `old_text` matched only with whitespace set aside.
    pub loosely: bool,
}

impl Edit<'_> {
    pub fn apply(&self, bytes: &[u8]) -> Result<Edited, ToolError> {
        let file = Lines::new(bytes);
        let scope = self.scope(&file)?;
        let new = as_seen(self.new_text);
        let (splices, loosely) = match self.old_text.map(as_seen) {
            None => (vec![whole_lines(&file, scope, &new)], false),
            Some(old) if old.is_empty() => {
                let problem = "`old_text` is empty. Quote the text to replace, or use WriteFile";
                return Err(ToolError::Arguments(problem.into()));
            }
            Some(old) => match self.exact(&file, scope.clone(), &old, &new)? {
                found if found.is_empty() => {
                    (vec![near_miss::find(&file, scope, &old, &new)?], true)
                }
                found => (found, false),
            },
        };

        let added: usize = splices.iter().map(|splice| splice.text.len()).sum();
        if added as u64 > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(ToolError::Failed(format!("This would add over {limit} MiB; use Shell.")));
        }
        let breaks = |text: &[u8]| text.find_iter("\n").count();
        let moves =
            |splice: &&Splice| breaks(&file.text[splice.range.clone()]) != breaks(&splice.text);
        let line_of = |splice: &Splice| file.line_at(splice.range.start);
        Ok(Edited {
            bytes: file.apply(&splices),
            places: splices.len(),
            first_line: splices.first().map_or(1, line_of),
            moved_from: splices.iter().find(moves).map(line_of),
            loosely,
        })
    }

    fn scope(&self, file: &Lines) -> Result<Range<usize>, ToolError> {
        let Some(lines) = &self.lines else { return Ok(0..file.text.len()) };
        let (first, last) = (*lines.start(), *lines.end());
        if first == 0 || last < first - 1 || last > file.count() {
            return Err(ToolError::Arguments(format!(
                "lines {first} to {last} are not a range in this file, which has {}, counted from 1",
                count(file.count(), "line")
            )));
        }
        Ok(file.after(first - 1)..file.after(last))
    }

    fn exact<'a>(
        &self,
        file: &Lines,
        scope: Range<usize>,
        old: &[u8],
        new: &'a [u8],
    ) -> Result<Vec<Splice<'a>>, ToolError> {
        let mut text = Cow::from(&file.text[scope.clone()]);
        // A model may take a bare CR for a line break.
        if !text.contains_str(old) && text.contains(&b'\r') {
            text = text.replace("\r", "\n").into();
        }
        let mut starts: Vec<_> = text.find_iter(old).collect();
        if !self.replace_all {
            // Matches that overlap are as ambiguous as any others.
            if let [only] = starts[..] {
                starts.extend(text[only + 1..].find(old).map(|next| only + 1 + next));
            }
            if starts.len() > 1 {
                let lines: Vec<_> =
                    starts.iter().map(|at| file.line_at(scope.start + at)).collect();
                return Err(ToolError::Failed(format!(
                    "`old_text` occurs {} times, at lines {}. Quote more of what surrounds it, \
                     give start_line and end_line, or set replace_all.",
                    lines.len(),
                    some_of(&lines)
                )));
            }
        }
        let splice = |at| Splice { range: at..at + old.len(), text: new.into() };
        Ok(starts.into_iter().map(|at| splice(scope.start + at)).collect())
    }
}

/// Text from the model, in the form of [`Lines::text`].
fn as_seen(text: &str) -> Vec<u8> {
    text.as_bytes().strip_prefix(BOM).unwrap_or(text.as_bytes()).replace("\r\n", "\n")
}

/// Puts `new` in place of whole lines, whether or not it ends in a line break.
fn whole_lines(file: &Lines, mut range: Range<usize>, new: &[u8]) -> Splice<'static> {
    let mut text = new.to_vec();
    if !text.is_empty() && !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    // A file without a final line break stays so.
    if range.end == file.text.len() && file.lacks_final_break() {
        match text.pop() {
            Some(_) if range.is_empty() => text.insert(0, b'\n'),
            None if !range.is_empty() => range.start = range.start.saturating_sub(1),
            _ => {}
        }
    }
    Splice { range, text: text.into() }
}
