use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;
use std::sync::Mutex;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};
use ignore::DirEntry;
use qcr_core::gate::Effect;
use qcr_core::text::head;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::cancel::{Cancel, cancellable};
use crate::support::file;
use crate::support::hits::{Collector, Found};
use crate::support::report::{self, count, some_of};
use crate::support::walk::{Filter, Walk, locked};

const DEFAULT_RESULTS: usize = 50;
const MAX_RESULTS: usize = 2_000;
const MAX_CONTEXT: usize = 50;
/// A line has to fit in memory to be searched.
const MAX_LINE_BYTES: usize = 64 << 20;

pub struct Grep;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    pattern: String,
    /// File or directory
    #[serde(default)]
    path: String,
    /// Only these files, e.g. *.rs
    #[serde(default)]
    glob: String,
    case_insensitive: Option<bool>,
    /// Lines around each match
    context: Option<usize>,
    /// Default 50
    max_results: Option<usize>,
}

impl Tool for Grep {
    type Args = Args;
    const NAME: &'static str = "Grep";
    const DESCRIPTION: &'static str =
        "Find lines by regex (Rust syntax). Skips binary files and what .gitignore lists.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        let Intent { subject, effects } = report::on_path(&args.path, Effect::Read, cx)?;
        Ok(Intent { subject: format!("{} in {subject}", args.pattern), effects })
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        cancellable(move |cancel| {
            let (search, path) = (Search::new(&args, &cx, cancel)?, cx.resolve(&args.path)?);
            let notes =
                if path.is_dir() { search.directory(&path) } else { search.lone_file(&path)? };
            Ok(Output::text(search.answer() + &notes))
        })
        .await
    }
}

struct Search<'a> {
    matcher: RegexMatcher,
    /// A glob, and whether files must match it or must not.
    filter: Option<(Filter, bool)>,
    context: usize,
    limit: usize,
    found: Mutex<Found>,
    cx: &'a Context,
    cancel: &'a Cancel,
}

impl<'a> Search<'a> {
    fn new(args: &Args, cx: &'a Context, cancel: &'a Cancel) -> Result<Self, ToolError> {
        let matcher = RegexMatcherBuilder::new()
            .case_insensitive(args.case_insensitive.unwrap_or(false))
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .build(&args.pattern)
            .map_err(|error| {
                let advice = "A match lies within one line; put \\ before a literal ( [ { or +";
                ToolError::Arguments(format!(
                    "`pattern`: {}\n{advice}",
                    head(&error.to_string(), 1_000)
                ))
            })?;
        let (glob, wanted) =
            args.glob.strip_prefix('!').map_or((&*args.glob, true), |g| (g, false));
        let filter = Filter::new(glob)?.map(|filter| (filter, wanted));
        let (context, limit) =
            (args.context.unwrap_or(0), args.max_results.unwrap_or(DEFAULT_RESULTS));
        if context > MAX_CONTEXT || limit == 0 {
            let problem =
                format!("`context` is at most {MAX_CONTEXT}, and `max_results` at least 1");
            return Err(ToolError::Arguments(problem));
        }
        let limit = limit.min(MAX_RESULTS);
        Ok(Self { matcher, filter, context, limit, found: Mutex::default(), cx, cancel })
    }

    fn searcher(&self) -> Searcher {
        SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_LINE_BYTES))
            .before_context(self.context)
            .after_context(self.context)
            .build()
    }

    /// Returns notes on what was left out, as [`Self::directory`] does.
    fn lone_file(&self, path: &Path) -> Result<String, ToolError> {
        let (file, _) = file::open(path, &file::options()).map_err(file::failure(path))?;
        if !path.file_name().is_some_and(|name| self.wanted()(path, Path::new(name))) {
            return Ok("[`glob` rules this file out]\n".into());
        }
        let binary = self.file(&mut self.searcher(), path, &file).map_err(ToolError::at(path))?;
        let note = "[The search stopped at binary data. `grep -a` in Shell goes on]\n";
        Ok(if binary { note.into() } else { String::new() })
    }

    /// Picks files by their path and its part below the root.
    fn wanted(&self) -> impl Fn(&Path, &Path) -> bool + use<> {
        let (filter, cwd) = (self.filter.clone(), self.cx.places.cwd.clone());
        move |path, below_root| {
            filter
                .as_ref()
                .is_none_or(|(filter, wanted)| filter.matches(path, below_root, &cwd) == *wanted)
        }
    }

    fn directory(&self, root: &Path) -> String {
        let walk = Walk { root, max_depth: None, skipped: &[], cancel: self.cancel };
        let (secrets, options) = (&Mutex::new(Vec::new()), &file::options());
        let problems = walk.run_on(self.wanted(), || {
            let mut searcher = self.searcher();
            move |entry: &DirEntry| {
                let path = entry.path();
                if !entry.file_type().is_some_and(|kind| kind.is_file()) {
                    return Ok(());
                }
                if !self.cx.gate().may_search(path) {
                    locked(secrets).push(self.cx.places.show(path));
                    return Ok(());
                }
                let searched =
                    options.open(path).and_then(|file| self.file(&mut searcher, path, &file));
                searched
                    .map(drop)
                    .map_err(|error| format!("{}: {error}", self.cx.places.show(path)))
            }
        });
        let mut secrets = locked(secrets);
        if secrets.is_empty() {
            return problems;
        }
        secrets.sort();
        let names = some_of(&secrets);
        format!(
            "[Skipped, as they may hold secrets: {names}. Name one as `path` to ask]\n{problems}"
        )
    }

    fn answer(&self) -> String {
        let found = locked(&self.found);
        if found.files == 0 {
            return "[No matches]\n".into();
        }
        let lines = found.lines(self.limit, self.context);
        let (mut text, fitted) = report::fitting(lines.iter().map(|(path, line)| {
            let (name, mark) = (self.cx.places.show(path), if line.is_match { ':' } else { '-' });
            format!("{name}{mark}{}{mark} {}", line.number, line.text)
        }));
        if text.contains("[…]") {
            text +=
                "[Long lines are cut at […]. ReadFile shows more of a line that is read alone]\n";
        }
        let shown = lines[..fitted].iter().filter(|(_, line)| line.is_match).count();
        if shown < found.kept {
            let can_raise = shown == self.limit && shown < MAX_RESULTS;
            let raise = if can_raise { " or raise max_results" } else { "" };
            let files = count(found.files, "file");
            text += &format!(
                "[Stopped after {shown}; matches are in {files}. Narrow the search{raise}]\n"
            );
        }
        text
    }

    /// Returns whether binary data ended the search.
    fn file(&self, searcher: &mut Searcher, path: &Path, file: &File) -> io::Result<bool> {
        let mut sink = Collector::new(&self.matcher, self.limit);
        // The buffer spares each file the system call for three bytes that looks for a BOM.
        let reader = BufReader::new(self.cancel.guard(file));
        let searched = searcher.search_reader(&self.matcher, reader, &mut sink);
        let binary = sink.met_binary;
        if sink.hits.matches > 0 {
            locked(&self.found).add(path, sink.hits, self.limit);
        }
        searched.map(|()| binary)
    }
}
