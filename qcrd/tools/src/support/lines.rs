//! A file's bytes as the model sees them, with the way back to the bytes on disk.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;

pub const BOM: &[u8] = b"\xEF\xBB\xBF";

/// Replaces a range of [`Lines::text`].
#[derive(Debug)]
pub struct Splice<'a> {
    pub range: Range<usize>,
    /// With LF for every line break.
    pub text: Cow<'a, [u8]>,
}

pub struct Lines<'a> {
    original: &'a [u8],
    bom: usize,
    /// The file without its byte order mark, and with LF for CRLF.
    pub text: Vec<u8>,
    /// Where `text` has an LF.
    breaks: Vec<usize>,
    /// Those of `breaks` that stand for CRLF.
    crlf: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(original: &'a [u8]) -> Self {
        let body = original.strip_prefix(BOM).unwrap_or(original);
        let text = body.replace("\r\n", "\n");
        let crlf = body.find_iter("\r\n").enumerate().map(|(before, at)| at - before).collect();
        let breaks = text.find_iter("\n").collect();
        Self { original, bom: original.len() - body.len(), text, breaks, crlf }
    }

    pub fn count(&self) -> usize {
        self.breaks.len() + usize::from(self.lacks_final_break())
    }

    pub fn lacks_final_break(&self) -> bool {
        self.text.last().is_some_and(|last| *last != b'\n')
    }

    pub fn is_all_crlf(&self) -> bool {
        !self.crlf.is_empty() && self.crlf.len() == self.breaks.len()
    }

    /// The line, from 1, that holds `offset`.
    pub fn line_at(&self, offset: usize) -> usize {
        self.breaks.partition_point(|at| *at < offset) + 1
    }

    /// Where the line after the first `count` lines starts.
    pub fn after(&self, count: usize) -> usize {
        let Some(last) = count.checked_sub(1) else { return 0 };
        self.breaks.get(last).map_or(self.text.len(), |at| at + 1)
    }

    /// The file with `splices`, which are in order, applied. Every other byte stays as it is.
    pub fn apply(&self, splices: &[Splice]) -> Vec<u8> {
        let only_cr = self.breaks.is_empty() && self.text.contains(&b'\r');
        let mut result = Vec::with_capacity(self.original.len());
        let mut copied = 0;
        for splice in splices {
            // Lines quoted only for context keep their own endings.
            let (old, new) = (&self.text[splice.range.clone()], &*splice.text);
            let (prefix, suffix) = common_ends(old, new);
            let start = splice.range.start + prefix;
            result.extend(&self.original[copied..self.on_disk(start)]);
            let ending = if only_cr { "\r" } else { self.ending_near(start) };
            result.extend(new[prefix..new.len() - suffix].replace("\n", ending));
            copied = self.on_disk(splice.range.end - suffix);
        }
        result.extend(&self.original[copied..]);
        result
    }

    fn on_disk(&self, offset: usize) -> usize {
        self.bom + offset + self.crlf.partition_point(|at| *at < offset)
    }

    fn ending_near(&self, offset: usize) -> &'static str {
        let nearest = self.breaks.get(self.line_at(offset) - 1).or(self.breaks.last());
        if nearest.is_some_and(|at| self.crlf.binary_search(at).is_ok()) { "\r\n" } else { "\n" }
    }
}

/// How many items `old` and `new` share at their start, and then how many at their end.
pub fn common_ends<T: PartialEq>(old: &[T], new: &[T]) -> (usize, usize) {
    let same = |(a, b): &(&T, &T)| a == b;
    let prefix = old.iter().zip(new).take_while(same).count();
    let suffix =
        old[prefix..].iter().rev().zip(new[prefix..].iter().rev()).take_while(same).count();
    (prefix, suffix)
}

pub fn without_ending(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line)
}
