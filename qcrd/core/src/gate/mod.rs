//! The one gate that every tool call passes. It judges effects, never a tool's name alone.
//!
//! Each effect has a [`Class`], which the mode turns into a [`Verdict`]. Deny and ask rules can make
//! that stricter; allow rules and an earlier yes can turn a question, but no refusal, into a run.

mod case;
mod classify;
mod command;
mod effect;
mod mode;
mod permissions;
mod rule;
mod secrets;
mod shell;
mod suggest;
#[cfg(test)]
mod tests;
mod tree;
mod verdict;

use std::path::Path;

use ignore::{DirEntry, WalkBuilder};

use self::case::fold;
use self::classify::Classifier;
pub use self::effect::Effect;
pub use self::mode::Mode;
pub use self::permissions::Permissions;
use self::rule::Access;
pub use self::rule::{Rule, RuleError, WRITERS};
pub use self::secrets::{Stores, stores_in_home};
pub use self::verdict::{Class, Verdict};
use crate::paths::Places;

/// Judges effects for one session.
#[derive(Clone, Copy)]
pub struct Gate<'a> {
    pub places: &'a Places,
    pub mode: Mode,
    /// Effects that a person allowed for the rest of the session.
    pub granted: &'a [Effect],
    pub permissions: &'a Permissions,
    /// The tool that is called, for rules that name nothing else.
    pub tool: &'a str,
}

impl Gate<'_> {
    /// The strictest verdict on any of `effects`.
    pub fn judge(&self, effects: &[Effect]) -> Verdict {
        let by_name = self.restriction(|rule| rule.names(self.tool));
        effects.iter().map(|effect| self.judge_one(effect)).fold(by_name, Verdict::max)
    }

    /// What allowing `effects` for the session would cover, in words; `None` if it cannot be done.
    pub fn session_scope(&self, effects: &[Effect]) -> Option<String> {
        if !matches!(self.judge(effects), Verdict::Ask(class) if !class.asks_every_time()) {
            return None;
        }
        let mut scopes = Vec::new();
        for effect in effects.iter().filter(|effect| self.judge_one(effect) != Verdict::Run) {
            let scope = match effect {
                Effect::Command { .. } => "this command",
                Effect::Network { .. } => "this host",
                Effect::Mcp { .. } => "this tool",
                Effect::Setting { .. } => "this setting",
                Effect::Schedule => "scheduling",
                Effect::Team => "starting and stopping teammates",
                _ if self.classifier().of(effect) == Class::WriteProject => "edits in this project",
                _ => "this path",
            };
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
        Some(scopes.join(" and "))
    }

    /// Whether a search of a directory, already allowed, may show what this file in it holds.
    pub fn may_search(&self, file: &Path) -> bool {
        self.path_restriction(Access::Read, file) == Verdict::Run
            && (self.mode == Mode::Auto
                || self.classifier().read(file) != Class::ReadSecret
                || self.is_allowed(&Effect::Read(file.into()), Class::ReadSecret))
    }

    /// Whether [`Self::denies_change`] holds for any path.
    pub fn denies_some_path(&self) -> bool {
        self.permissions.deny.iter().any(Rule::is_about_paths)
    }

    /// Whether a deny rule forbids changing this path.
    pub fn denies_change(&self, path: &Path) -> bool {
        matches!(self.path_restriction(Access::Change, path), Verdict::Refuse(_))
    }

    /// Whether the call leaves every file as it is.
    pub fn changes_no_file(&self, effects: &[Effect]) -> bool {
        effects.iter().all(|effect| match effect {
            Effect::Read(_) | Effect::Network { .. } | Effect::Schedule | Effect::Team => true,
            Effect::Command { line, cwd, .. } => self.only_inspects(line, cwd),
            _ => false,
        })
    }

    /// What the model is told when a call is refused for this reason.
    pub fn refusal(&self, class: Class) -> String {
        match class {
            Class::DenyRule(index) => {
                let rule = self.permissions.deny.get(index).map_or("", Rule::as_str);
                format!(
                    "Refused: this call {class}: {rule}. Do not try another way to do the same."
                )
            }
            Class::WriteProtected => format!("Refused: this call {class}, which no mode allows."),
            _ => format!("Refused: this call {class}, and this turn is read-only."),
        }
    }

    fn judge_one(&self, effect: &Effect) -> Verdict {
        let restriction = match effect {
            Effect::Command { line, cwd, .. } => return self.judge_command(effect, line, cwd),
            Effect::Read(path) => self.path_restriction(Access::Read, path),
            Effect::Write(path) | Effect::MakeDirectory(path) | Effect::Remove(path) => {
                self.path_restriction(Access::Change, path)
            }
            Effect::Network { host, .. } => self.restriction(|rule| rule.binds_host(host)),
            Effect::Mcp { tool } => self.restriction(|rule| rule.covers_mcp(tool)),
            Effect::Setting { key, .. } => self.restriction(|rule| rule.binds_setting(key)),
            Effect::Schedule | Effect::Team => Verdict::Run,
        };
        match (restriction.max(self.judge_by_class(effect)), effect) {
            (verdict @ (Verdict::Run | Verdict::Ask(_)), Effect::Remove(path)) => {
                verdict.max(self.judge_contents(path))
            }
            (verdict, _) => verdict,
        }
    }

    fn judge_by_class(&self, effect: &Effect) -> Verdict {
        match self.classifier().of(effect).in_mode(self.mode) {
            Verdict::Ask(class) if self.is_allowed(effect, class) => Verdict::Run,
            verdict => verdict,
        }
    }

    /// Removing a directory removes any repository, settings or restricted file in it.
    fn judge_contents(&self, directory: &Path) -> Verdict {
        if !directory.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            return Verdict::Run;
        }
        let is_notable = |entry: &DirEntry| {
            [".git", ".qcr"].contains(&fold(entry.file_name()).as_str())
                || self.path_restriction(Access::Change, entry.path()) != Verdict::Run
        };
        let Some(notable) =
            tree::find(WalkBuilder::new(directory).standard_filters(false), is_notable)
        else {
            return Class::WriteElsewhere.in_mode(self.mode);
        };
        let judge = |path: std::path::PathBuf| {
            let restriction = self.path_restriction(Access::Change, &path);
            restriction.max(self.judge_by_class(&Effect::Write(path)))
        };
        notable.into_iter().map(judge).fold(Verdict::Run, Verdict::max)
    }

    /// What the deny and ask rules that `binds` picks have to say.
    fn restriction(&self, binds: impl Fn(&Rule) -> bool) -> Verdict {
        let permissions = self.permissions;
        match permissions.deny.iter().position(&binds) {
            Some(index) => Verdict::Refuse(Class::DenyRule(index)),
            None if permissions.ask.iter().any(binds) => Verdict::Ask(Class::AskRule),
            None => Verdict::Run,
        }
    }

    fn path_restriction(&self, access: Access, path: &Path) -> Verdict {
        self.restriction(|rule| rule.binds_path(access, path, self.places))
    }

    /// Whether an earlier yes or an allow rule covers `effect`, which asks because of `class`.
    fn is_allowed(&self, effect: &Effect, class: Class) -> bool {
        let classifier = self.classifier();
        let covers = |granted: &Effect| {
            granted == effect || class == Class::WriteProject && classifier.of(granted) == class
        };
        let mut rules = self.permissions.allowing();
        !class.asks_every_time()
            && (self.granted.iter().any(covers)
                || rules.any(|rule| rule.allows(self.tool, effect, class, classifier)))
    }

    fn classifier(&self) -> Classifier<'_> {
        Classifier { places: self.places, stores: &self.permissions.stores }
    }
}
