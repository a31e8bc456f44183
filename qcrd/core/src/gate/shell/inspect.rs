//! The commands that only look, and what they look at.

use std::path::{Component, Path, PathBuf};

use super::operands::{IsGuarded, resolve};
use super::options::Safe;
use super::steps::{Joint, Step};
use super::{Word, git, search};
use crate::paths::{Places, follow_links};

const MAX_DIRECTORIES: usize = 8;

/// Programs whose operands are all files that they read or list.
const READERS: &[(&str, Safe)] = &[
    ("cat", Safe { short: "AbeEnstTv", long: "number show-all" }),
    ("cut", Safe { short: "b:c:d:f:s", long: "delimiter= fields=" }),
    ("du", Safe { short: "achkmsd:", long: "max-depth=" }),
    ("file", Safe { short: "bi", long: "brief mime mime-type" }),
    ("head", Safe { short: "0123456789c:n:qv", long: "bytes= lines=" }),
    (
        "ls",
        Safe { short: "1aAdFGhilnprRsStuU", long: "all almost-all color group-directories-first" },
    ),
    ("nl", Safe { short: "b:", long: "" }),
    ("realpath", Safe { short: "", long: "" }),
    ("sort", Safe { short: "bfhk:nrt:uV", long: "" }),
    ("stat", Safe { short: "c:", long: "format=" }),
    ("tail", Safe { short: "0123456789c:n:qv", long: "bytes= lines=" }),
    ("tree", Safe { short: "adfFL:", long: "dirsfirst gitignore" }),
    ("uniq", Safe { short: "cdiu", long: "" }),
    ("wc", Safe { short: "clLmw", long: "bytes chars lines words" }),
];
/// Programs that open no file, whatever their arguments.
const PRINTERS: &[&str] =
    &["basename", "dirname", "echo", "false", "pwd", "tr", "true", "uname", "which", "whoami"];
const FIND_FLAGS: &str =
    "! ( ) -a -and -depth -empty -executable -ls -not -o -or -print -print0 -prune -quit";
const FIND_TESTS: &str = "-iname -ipath -iregex -maxdepth -mindepth -mmin -mtime -name -path -perm \
    -printf -regex -size -type -wholename";

/// One command of a plain line.
pub struct Part {
    pub words: Vec<Word>,
    /// Its input comes from the command before it.
    pub piped: bool,
    pub inspects: bool,
    /// What an inspecting command reads; for any other, the directories that it may run in.
    pub reads: Vec<PathBuf>,
}

#[derive(Clone, Copy)]
pub struct Inspector<'a> {
    pub places: &'a Places,
    /// Without it, searched directories are not looked through.
    pub is_guarded: Option<IsGuarded<'a>>,
}

impl Inspector<'_> {
    /// `None` if it cannot be told where the commands run.
    pub fn parts(self, steps: Vec<Step>, cwd: &Path) -> Option<Vec<Part>> {
        // A `cd` may be skipped or fail, so a command may run in any of several directories.
        // Only after `&&` is it sure that the `cd` took place.
        let (mut current, mut visited) = (vec![cwd.to_owned()], vec![cwd.to_owned()]);
        let (mut parts, mut steps) = (Vec::new(), steps.into_iter().peekable());
        while let Some(Step { joint, words }) = steps.next() {
            if matches!(joint, Joint::Then | Joint::Or) {
                current.clone_from(&visited);
            }
            let piped = joint == Joint::Pipe;
            let reads = if words.first()?.text == "cd" {
                let entered: Vec<_> =
                    current.iter().map(|from| self.enter(&words, from)).collect::<Option<_>>()?;
                let feeds = steps.peek().is_some_and(|next| next.joint == Joint::Pipe);
                if !(piped || feeds || joint == Joint::Or) {
                    current.clear();
                }
                for directories in [&mut current, &mut visited] {
                    directories.extend_from_slice(&entered);
                    directories.sort();
                    directories.dedup();
                }
                (visited.len() <= MAX_DIRECTORIES).then_some(())?;
                Some(entered)
            } else {
                let reads = current.iter().map(|cwd| self.reads(&words, cwd, piped));
                reads.collect::<Option<Vec<_>>>().map(|reads| reads.concat())
            };
            let inspects = reads.is_some();
            parts.push(Part {
                words,
                piped,
                inspects,
                reads: reads.unwrap_or_else(|| current.clone()),
            });
        }
        Some(parts)
    }

    /// The shell takes `..` from the path as it was typed, so a `cd` through a link is not followed.
    fn enter(self, words: &[Word], from: &Path) -> Option<PathBuf> {
        let [_, target] = words else { return None };
        let (targets, _) = target.expand(from, self.places.home.as_deref())?;
        let target =
            targets.first().filter(|text| target.is_literal() && !text.starts_with('-'))?;
        let mut typed = PathBuf::new();
        for component in from.join(target).components() {
            if component == Component::ParentDir {
                typed.pop();
            } else {
                typed.push(component);
            }
        }
        follow_links(&from.join(target)).ok().filter(|real| *real == typed)
    }

    /// `None` unless the command only looks.
    fn reads(self, words: &[Word], cwd: &Path, piped: bool) -> Option<Vec<PathBuf>> {
        let (program, rest) = words.split_first()?;
        let program = program.text.as_str();
        let reader = READERS.iter().find(|(name, _)| *name == program);
        let is_special = ["find", "git", "grep", "rg", "sed"].contains(&program);
        if reader.is_none() && !is_special && !PRINTERS.contains(&program) {
            return None;
        }
        // What a `*` matches is read wherever it lands, since its order depends on the locale.
        let (mut arguments, mut matched) = (Vec::new(), Vec::new());
        for word in rest {
            let (texts, were_matched) = word.expand(cwd, self.places.home.as_deref())?;
            if were_matched {
                matched.extend_from_slice(&texts);
            }
            arguments.extend(texts);
        }
        if matched.iter().any(|name| name.starts_with('-')) {
            return None;
        }
        let resolve = |names: Vec<&str>| resolve(cwd, names);
        let mut reads = match program {
            "git" => git::reads(&arguments, cwd, self.is_guarded)?,
            "grep" | "rg" => {
                search::Search { program, arguments: &arguments, matched: &matched, cwd, piped }
                    .reads(self.is_guarded)?
            }
            "find" => resolve(find_roots(&arguments)?)?,
            "sed" => resolve(sed_files(&arguments)?)?,
            _ => match reader {
                Some((_, safe)) => resolve(reader_files(program, *safe, &arguments)?)?,
                None => Vec::new(),
            },
        };
        reads.extend(resolve(matched.iter().map(String::as_str).collect())?);
        Some(reads)
    }
}

fn reader_files<'a>(program: &str, safe: Safe, arguments: &'a [String]) -> Option<Vec<&'a str>> {
    let Some(first) = safe.split(arguments)?.operands.first().copied() else {
        return Some(if ["du", "ls", "tree"].contains(&program) { vec!["."] } else { Vec::new() });
    };
    // BSD's programs take everything after the first operand as a file.
    let files: Vec<_> =
        arguments.iter().map(String::as_str).skip_while(|word| *word != first).collect();
    // The second operand of uniq is its output.
    (program != "uniq" || files.len() == 1).then_some(files)
}

fn find_roots(arguments: &[String]) -> Option<Vec<&str>> {
    let mut words = arguments.iter().map(String::as_str).peekable();
    let roots: Vec<_> =
        std::iter::from_fn(|| words.next_if(|word| !word.starts_with(['-', '!', '(']))).collect();
    while let Some(word) = words.next() {
        if FIND_TESTS.split_whitespace().any(|test| test == word) {
            words.next()?;
        } else {
            FIND_FLAGS.split_whitespace().find(|flag| *flag == word)?;
        }
    }
    Some(if roots.is_empty() { vec!["."] } else { roots })
}

/// Only `sed -n 10,20p`: other scripts can write files and run programs.
fn sed_files(arguments: &[String]) -> Option<Vec<&str>> {
    let [quiet, script, files @ ..] = arguments else { return None };
    let is_range = |range: &str| range.chars().all(|c| c.is_ascii_digit() || ",$".contains(c));
    let prints = script.split(';').all(|command| command.strip_suffix('p').is_some_and(is_range));
    let is_safe = quiet == "-n" && prints && !files.iter().any(|file| file.starts_with('-'));
    is_safe.then(|| files.iter().map(String::as_str).collect())
}
