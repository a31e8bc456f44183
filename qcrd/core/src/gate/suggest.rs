//! The rules that "always allow" offers.

use std::path::Path;

use super::shell::{Part, Script, runs_other_commands};
use super::{Class, Effect, Gate, Rule, Verdict};

/// More than a person reads before saying yes.
const MAX_RULES: usize = 5;

/// Programs, and those of their subcommands, that are allowed with any arguments. An empty
/// subcommand stands for the program as a whole. None takes a command to run as its operand.
const ROUTINE: &[(&str, &str)] = &[
    ("bun", "test|run *"),
    ("cargo", "bench|build|check|clippy|doc|fmt|metadata|nextest|run|test|tree"),
    ("dotnet", "build|format|test"),
    ("eslint", ""),
    ("git", "add|commit|merge|mv|restore|stash|switch|tag"),
    ("go", "build|fmt|mod|test|vet"),
    ("jest", ""),
    ("mypy", ""),
    ("npm", "test|run *"),
    ("pnpm", "build|lint|test|run *"),
    ("prettier", ""),
    ("pytest", ""),
    ("python", "-m mypy|-m pytest|-m unittest"),
    ("python3", "-m mypy|-m pytest|-m unittest"),
    ("ruff", ""),
    ("tsc", ""),
    ("uv", "run pytest|run ruff|run mypy"),
    ("vitest", ""),
    ("yarn", "build|lint|test|run *"),
];

impl Gate<'_> {
    /// The rules that would allow calls like this one from now on; none if no rule can.
    pub fn suggest_rules(&self, effects: &[Effect]) -> Vec<String> {
        let mut texts = Vec::new();
        for text in effects.iter().flat_map(|effect| self.rules_for(effect)) {
            if !texts.contains(&text) {
                texts.push(text);
            }
            if texts.len() > MAX_RULES {
                return Vec::new();
            }
        }
        // An offer that would leave the question standing is no offer.
        let mut permissions = self.permissions.clone();
        permissions.saved.extend(texts.iter().filter_map(|text| text.parse::<Rule>().ok()));
        let verdict = Gate { permissions: &permissions, ..*self }.judge(effects);
        if verdict == Verdict::Run { texts } else { Vec::new() }
    }

    fn rules_for(&self, effect: &Effect) -> Vec<String> {
        let Verdict::Ask(class) = self.judge_one(effect) else { return Vec::new() };
        let rule = match (effect, class) {
            (Effect::Command { line, cwd, .. }, _) => {
                let class = self.classifier().of(effect);
                let parts = self.parts(&Script::parse(line), cwd, class).unwrap_or_default();
                return parts.iter().flat_map(|part| self.rules_for_part(part, class)).collect();
            }
            (Effect::Network { host, .. }, _) => Some(format!("WebFetch(domain:{host})")),
            (Effect::Mcp { tool }, _) => Some(tool.clone()),
            (Effect::Schedule | Effect::Team, _) => Some(self.tool.into()),
            (_, Class::WriteProject) => Some("Write(./**)".into()),
            (Effect::Read(path), _) => self.path_rule("Read", path),
            (
                Effect::Write(path) | Effect::MakeDirectory(path),
                Class::WriteElsewhere | Class::WriteSecret,
            ) => self.path_rule("Write", path),
            _ => None,
        };
        Vec::from_iter(rule)
    }

    fn rules_for_part(&self, part: &Part, class: Class) -> Vec<String> {
        if self.judge_part(part, class) == Verdict::Run {
            return Vec::new();
        }
        let reads = part.reads.iter().flat_map(|path| self.rules_for(&Effect::Read(path.clone())));
        let command = if part.inspects { None } else { command_rule(part) };
        command.into_iter().chain(reads).collect()
    }

    fn path_rule(&self, name: &str, path: &Path) -> Option<String> {
        let places = self.places;
        if places.home.as_ref().is_some_and(|home| home.starts_with(path))
            || path.parent().is_none()
        {
            return None;
        }
        let in_home = places.home.as_ref().and_then(|home| path.strip_prefix(home).ok());
        let (start, rest) = match (path.strip_prefix(&places.project), in_home) {
            (Ok(rest), _) => ("./", rest),
            (_, Some(rest)) => ("~/", rest),
            _ => ("", path),
        };
        let end = if path.is_dir() { "/**" } else { "" };
        Some(format!("{name}({start}{}{end})", globset::escape(rest.to_str()?)))
    }
}

fn command_rule(part: &Part) -> Option<String> {
    let words = &part.words;
    let written =
        |count| words.iter().take(count).map(|word| &*word.raw).collect::<Vec<_>>().join(" ");
    let (program, arguments) = words.split_first()?;
    let starts_with = |subcommand: &&str| {
        subcommand.split_whitespace().enumerate().all(|(index, expected)| {
            arguments.get(index).is_some_and(|word| match expected {
                "*" => !word.text.starts_with('-') && word.is_literal(),
                _ => word.text == expected,
            })
        })
    };
    let routine = ROUTINE.iter().filter(|(name, _)| *name == program.text);
    if let Some(subcommand) = routine.flat_map(|(_, list)| list.split('|')).find(starts_with) {
        return Some(format!("Shell({}:*)", written(1 + subcommand.split_whitespace().count())));
    }
    // With no script named, what an interpreter runs comes down a pipe, and that could be anything.
    let names_script = arguments
        .first()
        .is_some_and(|word| !word.text.starts_with(['-', '/']) && word.text.contains(['.', '/']));
    let is_open = runs_other_commands(program.program()) && !names_script;
    let is_fixed = words.iter().all(|word| word.is_literal());
    (is_fixed && !is_open && !part.piped).then(|| format!("Shell({})", written(words.len())))
}
