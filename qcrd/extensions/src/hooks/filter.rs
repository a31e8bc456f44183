//! What narrows a hook to some occasions: its `matcher` and its `if`.

use qcr_core::gate::{Effect, Gate, Mode, Verdict};
use qcr_core::paths::Places;
use qcr_core::settings::{Settings, parse_rule};
use regex::Regex;

use crate::names::{rule_to_qcr, split_rule, to_claude, to_qcr};

#[derive(Clone, Debug)]
pub enum Matcher {
    All,
    Names(Vec<String>),
    Pattern(Regex),
}

impl Matcher {
    pub fn parse(text: &str) -> Result<Self, regex::Error> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-,| ".contains(c);
        Ok(match text.trim() {
            "" | "*" => Self::All,
            list if list.chars().all(is_plain) => {
                Self::Names(list.split(['|', ',']).map(|name| name.trim().into()).collect())
            }
            pattern => Self::Pattern(Regex::new(pattern)?),
        })
    }

    pub fn matches(&self, word: &str) -> bool {
        match self {
            Self::All => true,
            Self::Names(names) => names.iter().any(|name| name == word),
            Self::Pattern(pattern) => pattern.is_match(word),
        }
    }

    /// By qcr's name for the tool, or any of Claude Code's.
    pub fn matches_tool(&self, tool: &str) -> bool {
        match self {
            Self::Names(names) => names.iter().any(|name| to_qcr(name) == tool),
            _ => self.matches(tool) || self.matches(to_claude(tool)),
        }
    }
}

/// One permission rule, such as `Bash(git push:*)`.
#[derive(Debug)]
pub struct Condition {
    /// qcr's name.
    tool: String,
    detail: Detail,
}

#[derive(Debug)]
enum Detail {
    Any,
    /// Settings with this one deny rule, so that it covers whatever such a rule would stop.
    Rule(Box<Settings>),
    /// For what qcr's rules cannot say, such as `Bash(git * main)`. It is sought in the subject.
    Wildcards(Regex),
}

impl Condition {
    /// `None` if `text` is no rule.
    pub fn parse(text: &str) -> Option<Self> {
        let (tool, brackets) = split_rule(text);
        if tool.is_empty() || !tool.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            return None;
        }
        let detail = if brackets.is_empty() {
            Detail::Any
        } else if let Ok(rule) = parse_rule(&rule_to_qcr(text)) {
            let mut settings = Settings::default();
            settings.permissions.deny.push(rule);
            Detail::Rule(settings.into())
        } else {
            let inner = brackets.strip_prefix('(')?.strip_suffix(')')?;
            let parts = inner.trim_end_matches(":*").split('*').map(regex::escape);
            Detail::Wildcards(Regex::new(&parts.collect::<Vec<_>>().join("(?s:.*)")).ok()?)
        };
        Some(Self { tool: to_qcr(tool).into(), detail })
    }

    /// `tool` is qcr's name.
    pub fn holds(&self, tool: &str, subject: &str, effects: &[Effect], places: &Places) -> bool {
        let edits = |tool| matches!(tool, "EditFile" | "WriteFile");
        match &self.detail {
            // As in permission rules, a path for Edit or Write stands for both.
            Detail::Rule(settings) if self.tool == tool || edits(&self.tool) && edits(tool) => {
                let gate = Gate {
                    places,
                    mode: Mode::Auto,
                    granted: &[],
                    permissions: &settings.permissions,
                    tool,
                };
                matches!(gate.judge(effects), Verdict::Refuse(_))
            }
            Detail::Rule(_) => false,
            Detail::Any => self.tool == tool,
            Detail::Wildcards(pattern) => self.tool == tool && pattern.is_match(subject),
        }
    }
}
