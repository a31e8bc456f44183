//! The slash commands. This table makes the completion, the help and the parser.

use std::borrow::Cow;

use qcr_proto::v1::SlashCommand;
use rust_i18n::t;

use crate::fuzzy;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Agents,
    Clear,
    Compact,
    Cost,
    Diff,
    Help,
    Jobs,
    Leave,
    Loop,
    Mcp,
    Mode,
    Model,
    Plan,
    Rewind,
    Sessions,
    Title,
    Trust,
    Undo,
}

/// Its summary is `command.<name>` in the locale files.
#[derive(Debug)]
pub struct Command {
    pub name: &'static str,
    /// What may follow the name. Brackets mean that it is optional.
    argument: &'static str,
    verb: Verb,
}

pub const COMMANDS: &[Command] = &[
    Command { name: "help", argument: "", verb: Verb::Help },
    Command { name: "model", argument: "[name]", verb: Verb::Model },
    Command { name: "mode", argument: "[name]", verb: Verb::Mode },
    Command { name: "plan", argument: "task", verb: Verb::Plan },
    Command { name: "compact", argument: "[focus]", verb: Verb::Compact },
    Command { name: "diff", argument: "", verb: Verb::Diff },
    Command { name: "undo", argument: "", verb: Verb::Undo },
    Command { name: "rewind", argument: "", verb: Verb::Rewind },
    Command { name: "clear", argument: "", verb: Verb::Clear },
    Command { name: "sessions", argument: "", verb: Verb::Sessions },
    Command { name: "agents", argument: "", verb: Verb::Agents },
    Command { name: "jobs", argument: "", verb: Verb::Jobs },
    Command { name: "loop", argument: "[5m task]", verb: Verb::Loop },
    Command { name: "mcp", argument: "", verb: Verb::Mcp },
    Command { name: "trust", argument: "", verb: Verb::Trust },
    Command { name: "title", argument: "text", verb: Verb::Title },
    Command { name: "cost", argument: "", verb: Verb::Cost },
    Command { name: "detach", argument: "", verb: Verb::Leave },
    Command { name: "quit", argument: "", verb: Verb::Leave },
];

impl Command {
    pub fn usage(&self) -> String {
        format!("/{} {}", self.name, self.argument).trim_end().into()
    }

    pub fn summary(&self) -> Cow<'static, str> {
        t!(format!("command.{}", self.name)).into_owned().into()
    }

    pub fn needs_argument(&self) -> bool {
        self.argument.starts_with(char::is_alphabetic)
    }
}

/// Those of the daemon's commands that no command of ours hides.
pub fn unhidden(mut added: Vec<SlashCommand>) -> Vec<SlashCommand> {
    added.retain(|command| find(&command.name).is_none());
    added
}

fn find(name: &str) -> Option<&'static Command> {
    let name = name.to_ascii_lowercase();
    // Other tools have taught people's fingers these.
    let name = match name.as_str() {
        "exit" => "quit",
        "new" => "clear",
        "resume" => "sessions",
        name => name,
    };
    COMMANDS.iter().find(|command| command.name == name)
}

/// What a draft asks for.
#[derive(Debug, PartialEq)]
pub enum Request<'a> {
    Prompt(&'a str),
    Shell(&'a str),
    Command(Verb, &'a str),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Mistake {
    #[error("{}", t!("mistake.unknown", name = .name, nearest = .nearest))]
    Unknown { name: String, nearest: String },
    #[error("{}", t!("mistake.usage", usage = .0))]
    Usage(String),
}

/// A draft that starts with a space, or with a path such as `/etc/hosts`, is a prompt. So is
/// one of the `added` commands, which the daemon expands.
pub fn parse<'a>(draft: &'a str, added: &[SlashCommand]) -> Result<Request<'a>, Mistake> {
    if let Some(command) = draft.strip_prefix('!').map(str::trim) {
        return if command.is_empty() {
            Err(Mistake::Usage("!command".into()))
        } else {
            Ok(Request::Shell(command))
        };
    }
    let (word, argument) = draft.split_once(char::is_whitespace).unwrap_or((draft, ""));
    let is_name =
        |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c));
    let is_ours = |name: &&str| added.iter().all(|command| command.name != *name);
    let Some(name) = word.strip_prefix('/').filter(is_name).filter(is_ours) else {
        return Ok(Request::Prompt(draft.trim_end()));
    };
    let Some(command) = find(name) else {
        let added = added.iter().map(|command| command.name.as_str());
        // A plugin's name is easily left out.
        let whole = added.clone().find(|whole| whole.rsplit(':').next() == Some(name));
        let names = COMMANDS.iter().map(|command| command.name).chain(added);
        let nearest = whole.or_else(|| fuzzy::nearest(name, names)).unwrap_or_default();
        return Err(Mistake::Unknown { name: name.into(), nearest: nearest.into() });
    };
    match argument.trim() {
        "" if !command.needs_argument() => Ok(Request::Command(command.verb, "")),
        argument if argument.is_empty() || command.argument.is_empty() => {
            Err(Mistake::Usage(command.usage()))
        }
        argument => Ok(Request::Command(command.verb, argument)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(draft: &str) -> Result<Request<'_>, Mistake> {
        super::parse(draft, &[])
    }

    #[test]
    fn drafts_are_told_apart() {
        assert_eq!(parse("/plan  tidy\nup "), Ok(Request::Command(Verb::Plan, "tidy\nup")));
        assert_eq!(parse("/Exit "), Ok(Request::Command(Verb::Leave, "")));
        assert_eq!(parse("! ls -l"), Ok(Request::Shell("ls -l")));
        for prompt in ["/etc/hosts is wrong", " /tmp is full", "// a comment", "/* another */"] {
            assert_eq!(parse(prompt), Ok(Request::Prompt(prompt)));
        }
    }

    #[test]
    fn a_mistake_names_the_way_out() {
        assert_eq!(
            parse("/modle"),
            Err(Mistake::Unknown { name: "modle".into(), nearest: "model".into() })
        );
        assert_eq!(parse("/title"), Err(Mistake::Usage("/title text".into())));
        assert_eq!(parse("/clear the cache"), Err(Mistake::Usage("/clear".into())));
    }
}
