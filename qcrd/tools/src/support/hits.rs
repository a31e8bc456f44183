//! The lines that a search finds, held in bounded memory and in a fixed order.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch};
use qcr_core::text::head;

use super::lines::without_ending;

const MAX_SHOWN_CHARS: usize = 300;

/// The first matches in the order of their paths, whichever thread finds them first.
#[derive(Default)]
pub struct Found {
    first: BTreeMap<OsString, Hits>,
    /// The matches that are held. It is above the limit whenever some are left out.
    pub kept: usize,
    /// All files with a match.
    pub files: usize,
}

/// What one file gave.
#[derive(Default)]
pub struct Hits {
    lines: Vec<Line>,
    pub matches: usize,
}

pub struct Line {
    pub number: u64,
    /// Otherwise it is context.
    pub is_match: bool,
    pub text: String,
}

impl Found {
    pub fn add(&mut self, path: &Path, hits: Hits, limit: usize) {
        self.files += 1;
        self.kept += hits.matches;
        self.first.insert(path.into(), hits);
        while let Some(last) = self.first.last_entry()
            && self.kept - last.get().matches > limit
        {
            self.kept -= last.remove().matches;
        }
    }

    /// The first `limit` matches with their context.
    pub fn lines(&self, limit: usize, context: usize) -> Vec<(&Path, &Line)> {
        let (mut lines, mut left) = (Vec::new(), limit);
        for (path, hits) in &self.first {
            let mut context_end = 0;
            for line in &hits.lines {
                if left == 0 && (line.is_match || line.number > context_end) {
                    return lines;
                }
                if line.is_match {
                    (left, context_end) = (left - 1, line.number + context as u64);
                }
                lines.push((Path::new(path), line));
            }
        }
        lines
    }
}

/// Takes one file's lines from the searcher, up to one match past the limit.
pub struct Collector<'a> {
    matcher: &'a RegexMatcher,
    limit: usize,
    pub hits: Hits,
    pub met_binary: bool,
}

impl<'a> Collector<'a> {
    pub fn new(matcher: &'a RegexMatcher, limit: usize) -> Self {
        Self { matcher, limit, hits: Hits::default(), met_binary: false }
    }

    fn push(&mut self, number: Option<u64>, line: &[u8], is_match: bool) -> io::Result<()> {
        let line = without_ending(line);
        // Of a long line, show the part around the match.
        let mut start = 0;
        if line.len() > MAX_SHOWN_CHARS {
            let found = self.matcher.find(line).map_err(io::Error::other)?;
            let late = found.filter(|found| found.end() > MAX_SHOWN_CHARS);
            start = late.map_or(0, |found| found.start().saturating_sub(MAX_SHOWN_CHARS / 3));
            start += line[start..].iter().take(3).take_while(|byte| *byte & 0xC0 == 0x80).count();
        }
        let window =
            String::from_utf8_lossy(&line[start..line.len().min(start + 5 * MAX_SHOWN_CHARS)]);
        let shown = head(&window, MAX_SHOWN_CHARS);
        let mark = |cut| if cut { "[…]" } else { "" };
        let text = [mark(start > 0), shown, mark(shown.len() < window.len())].concat();
        self.hits.lines.push(Line { number: number.unwrap_or_default(), is_match, text });
        Ok(())
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        self.push(found.line_number(), found.bytes(), true)?;
        self.hits.matches += 1;
        Ok(self.hits.matches <= self.limit)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        self.push(line.line_number(), line.bytes(), false).map(|()| true)
    }

    fn binary_data(&mut self, _: &Searcher, _offset: u64) -> io::Result<bool> {
        self.met_binary = true;
        Ok(false)
    }
}
