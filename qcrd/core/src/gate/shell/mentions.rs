//! The wide reading: everything that a line may run, open or reach.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tree_sitter::Node;

use super::{Script, Word, walk};
use crate::paths::{Places, follow_links};

/// How many quoted scripts in one line are parsed. Any more are only split into words.
const MAX_SCRIPTS: u32 = 32;
const MAX_DIRECTORIES: usize = 8;

/// Programs that run a command given among their arguments.
const WRAPPERS: &str = "builtin busybox caffeinate chroot chrt command coproc doas entr env exec fd \
    find flock hyperfine ionice ltrace nice nohup npx nsenter parallel script setsid ssh stdbuf strace \
    su sudo taskset time timeout unshare uvx watch xargs";
/// Subcommands that do the same, as in `uv run` and `bundle exec`.
const WRAPPING_SUBCOMMANDS: &[&str] = &["dlx", "exec", "run"];
/// These run text, which may come from anywhere in the line.
const SHELLS: &str = ". alias ash bash dash eval fish ksh sh source trap zsh";
const INTERPRETERS: &str = "awk bun deno lua node osascript perl php pwsh python ruby sqlite tclsh";
const WRITERS: &str = "chmod chown mkdir shred tee touch truncate";
/// These write their last operand.
const COPIERS: &str = "cp install ln rsync";
const REMOVERS: &str = "mv rm rmdir unlink";

/// What a line does with a path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Name,
    Write,
    Remove,
}

#[derive(Default)]
pub struct Mentions {
    runs: Vec<Run>,
    redirects: Vec<(Word, Use)>,
    scripts: u32,
}

struct Run {
    words: Vec<Word>,
    /// A command may start at any of the words.
    wraps: bool,
}

impl Script<'_> {
    pub fn mentions(&self) -> Mentions {
        let mut mentions = Mentions::default();
        mentions.add(self);
        mentions
    }
}

/// Whether this program's job is to run whatever it is given.
pub fn runs_other_commands(program: &str) -> bool {
    let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    is_in(WRAPPERS, program) || is_in(SHELLS, program) || is_in(INTERPRETERS, unversioned)
}

fn is_in(list: &str, program: &str) -> bool {
    list.split(' ').any(|name| name == program)
}

impl Mentions {
    /// Each list of words that may be a command.
    pub fn commands(&self) -> impl Iterator<Item = &[Word]> {
        // What matters of a command stands near its start, and a long line must not cost its square.
        const MAX_WRAPPED_WORDS: usize = 64;
        self.runs.iter().flat_map(|Run { words, wraps }| {
            let wrapped = (1..if *wraps { words.len() } else { 1 })
                .map(|start| &words[start..words.len().min(start + MAX_WRAPPED_WORDS)]);
            std::iter::once(&words[..]).chain(wrapped)
        })
    }

    /// The hosts of the URLs among the arguments.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        self.runs.iter().flat_map(|run| &run.words).filter_map(|word| {
            let authority = word.text.split_once("://")?.1.split(['/', '?', '#']).next()?;
            let host = authority.rsplit('@').next()?;
            host.split_inclusive(']')
                .next()
                .filter(|ip| ip.ends_with(']'))
                .or(host.split(':').next())
        })
    }

    /// The paths that are put to at least this use, from any directory that the line may enter.
    pub fn paths(&self, least: Use, cwd: &Path, places: &Places) -> BTreeSet<(PathBuf, Use)> {
        let mut words: Vec<_> = self.commands().flat_map(changed).collect();
        words.extend(self.redirects.iter().map(|(word, usage)| (word, *usage)));
        let prints = |run: &&Run| run.words.first().is_some_and(|w| is_in("echo printf", &w.text));
        words.extend(
            self.runs
                .iter()
                .filter(|run| !prints(run))
                .flat_map(|run| &run.words)
                .map(|word| (word, Use::Name)),
        );
        words.retain(|(_, usage)| *usage >= least);
        if words.is_empty() {
            return BTreeSet::new();
        }
        let resolve = |word: &Word, directory: &Path| {
            let (texts, _) = word.expand(directory, places.home.as_deref()).unwrap_or_default();
            // As in `--file=x`, `if=x`, `HEAD:x` and `@x`.
            let ends: Vec<_> = texts
                .iter()
                .filter_map(|text| Some(text.rsplit_once(['=', ':', '@'])?.1.to_owned()))
                .collect();
            let paths = texts.into_iter().chain(ends).filter(|text| !text.is_empty());
            paths.filter_map(|text| follow_links(&directory.join(text)).ok()).collect::<Vec<_>>()
        };
        let mut directories = vec![cwd.to_owned()];
        for command in self
            .commands()
            .filter(|words| words.first().is_some_and(|w| is_in("cd pushd", &w.text)))
        {
            let entered: Vec<_> = directories
                .iter()
                .flat_map(|from| command.last().map(|to| resolve(to, from)))
                .flatten()
                .collect();
            directories.extend(entered.into_iter().filter(|directory| directory.is_dir()));
            directories.truncate(MAX_DIRECTORIES);
        }
        let mut paths = BTreeSet::new();
        let mut seen = BTreeSet::new();
        for (word, usage) in
            words.into_iter().filter(|(word, usage)| seen.insert((&word.raw, *usage)))
        {
            paths.extend(
                directories.iter().flat_map(|from| resolve(word, from)).map(|path| (path, usage)),
            );
        }
        paths
    }

    fn add(&mut self, script: &Script<'_>) {
        let Some(tree) = &script.tree else {
            return self.add_unparsed(script.text);
        };
        let (mut is_doubtful, mut is_quoted) = (script.text.contains("\\\n"), false);
        walk(tree.root_node(), |node| {
            match node.kind() {
                "command" => is_doubtful |= self.add_command(script, node),
                "declaration_command" | "unset_command" => self.add_unparsed(script.text_of(node)),
                "file_redirect" => is_doubtful |= self.add_redirect(script, node),
                // The grammar leaves some substitutions in these as text.
                "expansion" => is_doubtful |= script.text_of(node).contains('`'),
                "command_substitution" => is_doubtful |= script.text_of(node).contains("\\`"),
                "heredoc_start" => is_quoted = script.text_of(node).contains(['\'', '"']),
                "heredoc_body" => is_doubtful |= !is_quoted && script.text_of(node).contains('`'),
                _ => {}
            }
            true
        });
        if is_doubtful {
            self.add_unparsed(script.text);
        }
    }

    /// Returns whether other text in the line may be run as well.
    fn add_command(&mut self, script: &Script<'_>, command: Node<'_>) -> bool {
        let mut cursor = command.walk();
        let name = command.child_by_field_name("name");
        let nodes: Vec<_> = name
            .into_iter()
            .chain(command.children_by_field_name("argument", &mut cursor))
            .collect();
        let words: Vec<_> = nodes.iter().map(|node| Word::read(script.text_of(*node))).collect();
        let Some(program) = words.first() else { return false };
        let wraps = is_in(WRAPPERS, program.program())
            || is_in(SHELLS, program.program())
            || program.is_uncertain
            || words.get(1).is_some_and(|word| WRAPPING_SUBCOMMANDS.contains(&&*word.text));
        let candidates = if wraps { &words[..] } else { &[] };
        for word in candidates.iter().skip(1).filter(|word| word.text != word.raw) {
            self.scripts += 1;
            match self.scripts {
                ..=MAX_SCRIPTS => self.add(&Script::parse(&word.text)),
                _ => self.add_unparsed(&word.text),
            }
        }
        let is_fed =
            candidates.iter().any(|word| word.text != "." && is_in(SHELLS, word.program()))
                && (script.text.contains(['|', '<']) || program.text == "eval");
        let gap = |pair: &[Node<'_>]| script.text.get(pair[0].end_byte()..pair[1].start_byte());
        let spans_lines = nodes.windows(2).filter_map(gap).any(|gap| gap.contains('\n'));
        self.runs.push(Run { words, wraps });
        is_fed || spans_lines
    }

    /// Returns whether it holds words that are really the command's, as in `git >log push`.
    fn add_redirect(&mut self, script: &Script<'_>, redirect: Node<'_>) -> bool {
        let mut cursor = redirect.walk();
        let mut targets = redirect.children_by_field_name("destination", &mut cursor);
        let usage = if script.text_of(redirect).contains('>') { Use::Write } else { Use::Name };
        self.redirects.extend(targets.next().map(|node| (Word::read(script.text_of(node)), usage)));
        targets.next().is_some()
    }

    /// Any word may be a program, and its arguments are the words up to the next separator.
    fn add_unparsed(&mut self, text: &str) {
        let joined = text.contains("\\\n").then(|| text.replace("\\\n", ""));
        for text in joined.as_deref().into_iter().chain([text]) {
            let text = text.replace(['\'', '"', '\\'], "").replace('>', " > ").replace('<', " ");
            for piece in text.split([';', '&', '|', '\n', '(', ')', '`']) {
                let (mut tokens, mut words) = (piece.split_whitespace().peekable(), Vec::new());
                while let Some(token) = tokens.next() {
                    match token {
                        ">" => self.redirects.extend(
                            tokens.next_if(|to| *to != ">").map(|to| (Word::read(to), Use::Write)),
                        ),
                        _ => words.push(Word::read(token)),
                    }
                }
                self.runs.push(Run { words, wraps: true });
            }
        }
    }
}

/// The operands that a well-known program changes.
fn changed(command: &[Word]) -> Vec<(&Word, Use)> {
    let Some((program, arguments)) = command.split_first() else { return Vec::new() };
    let mut operands = arguments.iter().filter(|word| !word.is_option());
    let in_place = || {
        arguments
            .iter()
            .any(|word| word.text.starts_with("-i") || word.text.starts_with("--in-place"))
    };
    match program.program() {
        name if is_in(REMOVERS, name) => operands.map(|word| (word, Use::Remove)).collect(),
        name if is_in(COPIERS, name) => {
            Vec::from_iter(operands.next_back().map(|word| (word, Use::Write)))
        }
        name if is_in(WRITERS, name) || name == "sed" && in_place() => {
            operands.map(|word| (word, Use::Write)).collect()
        }
        _ => Vec::new(),
    }
}
