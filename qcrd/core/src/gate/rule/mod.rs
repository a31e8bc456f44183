//! One entry of `permissions.allow`, `.ask` or `.deny`.
//!
//! A rule is read in two ways. As an allow rule it *allows* only what it surely means. As a deny or
//! ask rule it *binds* whatever it may mean.

mod command;
mod host;
mod mcp;
mod path;

use std::borrow::Cow;
use std::path::Path;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use self::command::CommandPattern;
use self::host::HostPattern;
use self::mcp::McpPattern;
use self::path::PathPattern;
use super::classify::Classifier;
use super::effect::Effect;
use super::shell::{Mentions, Word};
use super::verdict::Class;
use crate::dotted;
use crate::paths::Places;
use crate::text::{nearest, one_line};

const MAX_BYTES: usize = 1_000;
const NO_SETTING: &str = "names no setting";

const READERS: &[&str] = &["Read", "ReadFile", "Glob", "Grep", "ListDirectory", "Lsp"];
/// The names in rules of all that changes files.
pub const WRITERS: &[&str] = &[
    "Write",
    "Edit",
    "CopyPath",
    "CreateDirectory",
    "DeletePath",
    "EditFile",
    "FindAndEdit",
    "FormatFile",
    "Mermaid",
    "MovePath",
    "UndoEdit",
    "WriteFile",
];
const FETCHERS: &[&str] = &["WebFetch", "Browser", "WebSearch"];
const OTHERS: &[&str] = &[
    "AnswerPlan",
    "AskUserQuestion",
    "Broadcast",
    "ClaimTask",
    "CleanupTeam",
    "CompleteTask",
    "Config",
    "CreateTasks",
    "CronCreate",
    "CronDelete",
    "CronList",
    "GetSkill",
    "Job",
    "ListTeammates",
    "Memory",
    "Now",
    "Oracle",
    "ReadTaskList",
    "ReleaseTask",
    "SendMessage",
    "Shell",
    "ShutdownTeammate",
    "SpawnTeammate",
    "SubmitPlan",
    "Task",
    "Thinking",
    "TodoWrite",
    "ToolSearch",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rule {
    text: String,
    pattern: Pattern,
}

#[derive(Clone, Debug)]
enum Pattern {
    Tool(&'static str),
    Path(Access, Box<PathPattern>),
    Command(CommandPattern),
    Host(HostPattern),
    Mcp(McpPattern),
    Setting(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Change,
}

#[derive(Debug, thiserror::Error)]
#[error("the rule {rule:?} {problem}")]
pub struct RuleError {
    rule: String,
    problem: String,
}

impl FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let text = text.trim();
        match pattern(text) {
            Ok(pattern) => Ok(Self { text: text.into(), pattern }),
            Err(problem) => Err(RuleError { rule: one_line(text, 80), problem }),
        }
    }
}

fn pattern(text: &str) -> Result<Pattern, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("is over {MAX_BYTES} bytes"));
    }
    if let Some(rest) = text.strip_prefix("mcp__") {
        return McpPattern::parse(rest).map(Pattern::Mcp);
    }
    let Some((name, rest)) = text.split_once('(') else { return tool(text).map(Pattern::Tool) };
    let inner = rest.strip_suffix(')').ok_or("must end with its closing bracket")?.trim();
    match tool(name.trim_end())? {
        name if inner.is_empty() => {
            Err(format!("has empty brackets; for every call, write {name}"))
        }
        "Shell" if inner == "*" => Ok(Pattern::Tool("Shell")),
        "Shell" => CommandPattern::parse(inner).map(Pattern::Command),
        "Config" => match dotted::split(inner) {
            Some(parts) => Ok(Pattern::Setting(dotted::join(&parts))),
            None => Err(NO_SETTING.into()),
        },
        name if READERS.contains(&name) => {
            Ok(Pattern::Path(Access::Read, PathPattern::parse(inner)?.into()))
        }
        name if WRITERS.contains(&name) => {
            Ok(Pattern::Path(Access::Change, PathPattern::parse(inner)?.into()))
        }
        name if FETCHERS.contains(&name) => HostPattern::parse(inner).map(Pattern::Host),
        name => Err(format!("takes nothing in brackets; write {name}")),
    }
}

/// A misspelt name is an error, since a deny rule that matched nothing would only look safe.
fn tool(name: &str) -> Result<&'static str, String> {
    let names = || [READERS, WRITERS, FETCHERS, OTHERS].into_iter().flatten().copied();
    names().find(|known| *known == name).ok_or_else(|| {
        let is_shell = ["bash", "sh"].contains(&name.to_ascii_lowercase().as_str());
        match if is_shell { Some("Shell") } else { nearest(name, names()) } {
            Some(near) => format!("names no tool (did you mean {near}?)"),
            None => "names no tool (rules look like Shell(cargo test:*) or Read(docs/**))".into(),
        }
    })
}

impl Rule {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Fails if it is about a setting that does not exist, which the gate alone cannot know.
    pub(crate) fn check_setting(&self, exists: impl Fn(&str) -> bool) -> Result<(), RuleError> {
        match &self.pattern {
            Pattern::Setting(key) if !exists(key) => {
                Err(RuleError { rule: one_line(&self.text, 80), problem: NO_SETTING.into() })
            }
            _ => Ok(()),
        }
    }

    /// Whether it is nothing but this tool's name.
    pub(super) fn names(&self, tool: &str) -> bool {
        matches!(self.pattern, Pattern::Tool(name) if name == tool)
    }

    pub(super) fn is_about_paths(&self) -> bool {
        matches!(self.pattern, Pattern::Path(..))
    }

    /// What may not be read may not be changed either: an edit shows lines, and a move renames.
    pub(super) fn binds_path(&self, access: Access, path: &Path, places: &Places) -> bool {
        match &self.pattern {
            Pattern::Tool("Read") => access == Access::Read,
            Pattern::Tool("Write" | "Edit") => access == Access::Change,
            Pattern::Path(own, pattern) => {
                (*own == Access::Read || access == Access::Change) && pattern.binds(path, places)
            }
            _ => false,
        }
    }

    pub(super) fn binds_commands(&self, mentions: &Mentions) -> bool {
        match &self.pattern {
            Pattern::Tool(name) => *name == "Shell",
            Pattern::Command(pattern) => mentions.commands().any(|words| pattern.binds(words)),
            _ => false,
        }
    }

    pub(super) fn binds_host(&self, host: &str) -> bool {
        matches!(&self.pattern, Pattern::Host(pattern) if pattern.covers(host))
    }

    pub(super) fn covers_mcp(&self, tool: &str) -> bool {
        matches!(&self.pattern, Pattern::Mcp(pattern) if pattern.covers(tool))
    }

    /// A section and the keys in it are each a way to change the other.
    pub(super) fn binds_setting(&self, key: &str) -> bool {
        matches!(&self.pattern, Pattern::Setting(own) if is_in(key, own) || is_in(own, key))
    }

    /// Whether it covers `effect`, which `tool` declares and which asks because of `class`.
    pub(super) fn allows(
        &self,
        tool: &str,
        effect: &Effect,
        class: Class,
        classifier: Classifier<'_>,
    ) -> bool {
        use Class::{
            Command, Network, ReadElsewhere, SandboxedCommand, WriteElsewhere, WriteProject,
        };
        match (&self.pattern, effect) {
            (Pattern::Tool(name), Effect::Command { .. }) => {
                *name == "Shell" && matches!(class, Command | SandboxedCommand | ReadElsewhere)
            }
            (Pattern::Tool("Read"), _) => class == ReadElsewhere,
            (Pattern::Tool("Write" | "Edit"), _) => class == WriteProject,
            (Pattern::Tool(name), _) => {
                *name == tool
                    && (matches!(
                        class,
                        ReadElsewhere | Network | WriteProject | Class::Schedule | Class::Team
                    ) || matches!((*name, class), ("Memory", Class::WriteMemory))
                        || matches!((*name, class), ("Config", WriteElsewhere)))
            }
            (Pattern::Path(Access::Read, pattern), Effect::Read(path)) => {
                let is_meant = || classifier.read(&pattern.as_path(classifier.places)) == class;
                pattern.allows(path, classifier.places) && (class == ReadElsewhere || is_meant())
            }
            (
                Pattern::Path(Access::Change, pattern),
                Effect::Write(path) | Effect::MakeDirectory(path) | Effect::Remove(path),
            ) => {
                // `Write(**)` does not reach `.git` or `.env`; a rule that spells them out does.
                let is_meant =
                    || classifier.of(&Effect::Write(pattern.as_path(classifier.places))) == class;
                pattern.allows(path, classifier.places)
                    && (matches!(class, WriteProject | WriteElsewhere) || is_meant())
            }
            (Pattern::Host(pattern), Effect::Network { host, private }) => {
                pattern.covers(host) && !(*private && pattern.is_wildcard())
            }
            (_, Effect::Mcp { tool }) => self.covers_mcp(tool),
            (Pattern::Setting(own), Effect::Setting { key, .. }) => is_in(key, own),
            _ => false,
        }
    }

    pub(super) fn allows_command(&self, words: &[Word]) -> bool {
        matches!(&self.pattern, Pattern::Command(pattern) if pattern.allows(words))
    }
}

fn is_in(key: &str, section: &str) -> bool {
    key.strip_prefix(section).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl TryFrom<String> for Rule {
    type Error = RuleError;

    fn try_from(text: String) -> Result<Self, RuleError> {
        text.parse()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.text
    }
}

impl JsonSchema for Rule {
    fn schema_name() -> Cow<'static, str> {
        "Rule".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}
