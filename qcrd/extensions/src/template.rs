//! The placeholders and inline commands in the text of a skill, a command or an agent.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\$(?:\{(?:CLAUDE|QCR)_([A-Z_]+)\}|ARGUMENTS\[([0-9]+)\]|([0-9]+)(?-u:\b)|([A-Za-z_][A-Za-z0-9_]*))",
    )
});
static COMMAND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^```![ \t]*\n((?s:.*?))\n```|(?:^|[ \t])(!`([^`\n]+)`)"));

#[expect(clippy::expect_used, reason = "the patterns are constants")]
fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    /// From `` !`cmd` ``, or a block fenced with `` ```! ``.
    Command(&'a str),
}

/// Split before anything is filled in, so that no argument or output can add a command.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut end) = (Vec::new(), 0);
    for found in COMMAND.captures_iter(text) {
        let whole = found.get(2).unwrap_or(found.get_match());
        let command = found.get(1).or(found.get(3)).map_or("", |command| command.as_str());
        pieces.extend([Piece::Text(&text[end..whole.start()]), Piece::Command(command)]);
        end = whole.end();
    }
    pieces.push(Piece::Text(&text[end..]));
    pieces
}

#[derive(Default)]
pub struct Values {
    variables: Vec<(&'static str, String)>,
    /// As they were typed. `None` leaves their placeholders alone.
    arguments: Option<String>,
    words: Vec<String>,
    /// The names that the frontmatter gives to the first words.
    names: Vec<String>,
}

impl Values {
    pub fn new(variables: Vec<(&'static str, String)>) -> Self {
        Self { variables, ..Self::default() }
    }

    pub fn with_arguments(self, arguments: &str, names: Vec<String>) -> Self {
        // In `fix #12` the `#` starts no comment, so the splitter is not shown it.
        let words = match shlex::split(&arguments.replace('#', "\0")) {
            Some(words) => words.iter().map(|word| word.replace('\0', "#")).collect(),
            // Prose has lone apostrophes.
            None => arguments.split_whitespace().map(String::from).collect(),
        };
        Self { arguments: Some(arguments.into()), words, names, ..self }
    }

    /// Whether `text` has a place for any argument.
    pub fn are_used_in(&self, text: &str) -> bool {
        PLACEHOLDER
            .captures_iter(text)
            .any(|found| found.get(1).is_none() && self.of(&found).is_some())
    }

    pub fn fill(&self, text: &str) -> String {
        let value = |found: &Captures<'_>| self.of(found).unwrap_or(&found[0]).to_owned();
        PLACEHOLDER.replace_all(text, value).into()
    }

    /// Fills in a shell command so that each value stays text, in or out of quotes.
    pub fn fill_command(&self, command: &str) -> String {
        let value = |found: &Captures<'_>| {
            let Some(value) = self.of(found) else { return found[0].to_owned() };
            match quoting_after(&command[..found.get_match().start()]) {
                Quoting::Escaped => found[0].to_owned(),
                Quoting::Double => value.chars().fold(String::new(), |mut text, c| {
                    text.extend("\\\"$`".contains(c).then_some('\\').into_iter().chain([c]));
                    text
                }),
                Quoting::Single => value.replace('\'', r"'\''"),
                Quoting::Bare if &found[0] == "$ARGUMENTS" => {
                    self.words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
                }
                Quoting::Bare => quote(value),
            }
        };
        PLACEHOLDER.replace_all(command, value).into()
    }

    /// `None` for what is no placeholder after all, such as `$HOME` or a price.
    fn of(&self, found: &Captures<'_>) -> Option<&str> {
        if let Some(name) = found.get(1) {
            let variable = self.variables.iter().find(|(own, _)| *own == name.as_str());
            return variable.map(|(_, value)| value.as_str());
        }
        let word = |index: usize| self.words.get(index).map(String::as_str);
        match found.get(4).map(|name| name.as_str()) {
            Some("ARGUMENTS") => self.arguments.as_deref(),
            Some(name) => Some(word(self.names.iter().position(|own| own == name)?).unwrap_or("")),
            None => word(found.get(2).or(found.get(3))?.as_str().parse().ok()?),
        }
    }
}

fn quote(word: &str) -> String {
    // Only a NUL cannot be quoted, and no argument can hold one.
    shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into()
}

/// How the shell would read what follows some start of a command.
enum Quoting {
    Bare,
    Single,
    Double,
    Escaped,
}

fn quoting_after(start: &str) -> Quoting {
    // Quotes and brackets, the innermost last. Inside `$(…)`, quoting starts afresh.
    let (mut open, mut chars) = (Vec::new(), start.chars().peekable());
    while let Some(c) = chars.next() {
        match (open.last().copied(), c) {
            (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') => drop(open.pop()),
            (Some('\''), _) => {}
            (_, '\\') if chars.next().is_none() => return Quoting::Escaped,
            (_, '$') if chars.next_if_eq(&'(').is_some() => open.push('('),
            (None | Some('('), '"' | '\'' | '(') => open.push(c),
            _ => {}
        }
    }
    match open.last() {
        Some('\'') => Quoting::Single,
        Some('"') => Quoting::Double,
        _ => Quoting::Bare,
    }
}
