//! Quotes the files that a server points at, as far as the session may read them.

use std::path::{Path, PathBuf};

use lsp_types::{Location, Position};
use qcr_core::gate::{Effect, Verdict};
use qcr_core::paths::follow_links;
use qcr_core::text::{head, one_line};
use qcr_core::tool::Context;

use super::documents::read_source;
use super::position::characters_before;
use crate::support::report::fitting;

const MAX_LINE_CHARS: usize = 200;

/// Its methods block.
pub struct Sources<'a> {
    cx: &'a Context,
    /// The file that the call itself declared, which a person may have allowed just this once.
    declared: Option<&'a Path>,
    /// The file last read. It has no lines if the session may not read it, or it is gone or too large.
    last: (PathBuf, Option<Vec<String>>),
}

impl<'a> Sources<'a> {
    pub fn new(declared: Option<&'a Path>, cx: &'a Context) -> Self {
        Self { cx, declared, last: Default::default() }
    }

    /// Whether not even names and types from this place may be told: it is secret or denied.
    /// A library outside the project is not, although its lines are not quoted.
    pub fn is_withheld(&self, location: &Location) -> bool {
        location.uri.to_file_path().is_ok_and(|file| {
            self.declared != Some(&file)
                && !follow_links(&file).is_ok_and(|file| self.cx.gate().may_search(&file))
        })
    }

    pub fn line(&mut self, file: &Path, line: u32) -> Option<&str> {
        self.lines(file)?.get(line as usize).map(String::as_str)
    }

    pub fn may_read(&mut self, file: &Path) -> bool {
        self.lines(file).is_some()
    }

    /// `path:line:column`, both from 1 as in other tools' results.
    pub fn place(&mut self, file: &Path, at: Position) -> String {
        let before = self.line(file, at.line).map(|line| characters_before(line, at.character));
        let column = before.unwrap_or(at.character as usize) + 1;
        format!("{}:{}:{column}", self.cx.places.show(file), u64::from(at.line) + 1)
    }

    /// The place with its line, and up to `following` more lines of the same paragraph.
    pub fn quote(&mut self, location: &Location, following: usize) -> String {
        let start = location.range.start;
        let Ok(file) = location.uri.to_file_path() else {
            let address = head(location.uri.as_str(), MAX_LINE_CHARS);
            return format!("{address}:{}", u64::from(start.line) + 1);
        };
        let mut text = self.place(&file, start);
        let mut lines = self.lines(&file).into_iter().flatten().skip(start.line as usize);
        if let Some(line) = lines.next() {
            text += &format!(": {}", shorten(line));
        }
        for line in lines.take(following).take_while(|line| !line.trim().is_empty()) {
            text += &format!("\n    {}", head(line.trim_end(), MAX_LINE_CHARS));
        }
        text
    }

    fn lines(&mut self, file: &Path) -> Option<&[String]> {
        let read = || {
            let file = follow_links(file).ok()?;
            let may_read = self.declared == Some(&file)
                || self.cx.gate().judge(&[Effect::Read(file.clone())]) == Verdict::Run;
            let source = may_read.then(|| read_source(&file))?.ok()?;
            Some(source.lines().map(String::from).collect())
        };
        if self.last.0 != file {
            self.last = (file.into(), read());
        }
        self.last.1.as_deref()
    }
}

pub fn shorten(line: &str) -> String {
    one_line(line, MAX_LINE_CHARS)
}

/// At most `max` of `items`, each as `show` has it, and how many were left out.
pub fn list<T>(items: &[T], max: usize, show: impl FnMut(&T) -> String) -> String {
    let (mut text, shown) = fitting(items.iter().take(max).map(show));
    if shown < items.len() {
        text += &format!("[{} more not shown]", items.len() - shown);
    }
    text.trim_end().into()
}
