//! Judging a command line part by part.

use std::path::{Path, PathBuf};

use super::rule::Access;
use super::shell::{Inspector, Mentions, Part, Script, Use};
use super::{Class, Effect, Gate, Mode, Rule, Verdict};

impl Gate<'_> {
    pub(super) fn judge_command(&self, effect: &Effect, line: &str, cwd: &Path) -> Verdict {
        let (script, class) = (Script::parse(line), self.classifier().of(effect));
        let has_restrictions = self.permissions.restricts();
        let parts = match self.mode {
            Mode::Auto if !has_restrictions => None,
            _ => self.parts(&script, cwd, class),
        };
        let by_parts = match parts {
            Some(parts) => parts
                .iter()
                .map(|part| self.judge_part(part, class))
                .fold(Verdict::Run, Verdict::max),
            None => class.in_mode(self.mode),
        };
        let by_parts = match by_parts {
            Verdict::Ask(asked) if self.is_allowed(effect, asked) => Verdict::Run,
            verdict => verdict,
        };
        let mentions = script.mentions();
        let mut verdict = by_parts;
        if has_restrictions {
            verdict = verdict.max(self.command_restriction(&mentions, cwd));
        }
        // The sandbox keeps a command from the settings by itself.
        if class == Class::Command && self.changes_settings(&mentions, cwd) {
            verdict = verdict.max(Class::WriteSettings.in_mode(self.mode));
        }
        verdict
    }

    pub(super) fn only_inspects(&self, line: &str, cwd: &Path) -> bool {
        let inspector = Inspector { places: self.places, is_guarded: None };
        let parts = Script::parse(line).steps().and_then(|steps| inspector.parts(steps, cwd));
        parts.is_some_and(|parts| parts.iter().all(|part| part.inspects))
    }

    /// `None` unless the line is nothing but plain commands in a row.
    pub(super) fn parts(&self, script: &Script<'_>, cwd: &Path, class: Class) -> Option<Vec<Part>> {
        let is_guarded = |file: &Path| match class.in_mode(self.mode) {
            // The sandbox hides secrets from a search, so only rules are left to look for.
            Verdict::Run => self.path_restriction(Access::Read, file) != Verdict::Run,
            _ => !self.may_search(file),
        };
        let is_needed = class.in_mode(self.mode) != Verdict::Run || self.has_path_restrictions();
        Inspector { places: self.places, is_guarded: is_needed.then_some(&is_guarded) }
            .parts(script.steps()?, cwd)
    }

    /// `class` is that of the whole line.
    pub(super) fn judge_part(&self, part: &Part, class: Class) -> Verdict {
        let has_rule = self.permissions.allowing().any(|rule| rule.allows_command(&part.words));
        match class.in_mode(self.mode) {
            _ if part.inspects => {}
            Verdict::Ask(_) if has_rule => {}
            verdict => return verdict,
        }
        let judge = |path: &PathBuf| match self.judge_one(&Effect::Read(path.clone())) {
            // A rule for `cat` is of no other use. It does not reach to secrets.
            Verdict::Ask(Class::ReadElsewhere) if has_rule && part.inspects => Verdict::Run,
            // Any other command in the sandbox may read there, and its /tmp is not ours.
            Verdict::Ask(Class::ReadElsewhere) if class.in_mode(self.mode) == Verdict::Run => {
                Verdict::Run
            }
            verdict => verdict,
        };
        part.reads.iter().map(judge).fold(Verdict::Run, Verdict::max)
    }

    /// Deny and ask rules on everything that the line can be seen to run, open or reach.
    fn command_restriction(&self, mentions: &Mentions, cwd: &Path) -> Verdict {
        let by_words = self.restriction(|rule| {
            rule.binds_commands(mentions) || mentions.hosts().any(|host| rule.binds_host(host))
        });
        if !self.has_path_restrictions() {
            return by_words;
        }
        let judge = |(path, usage): (PathBuf, Use)| match usage {
            Use::Name => self.path_restriction(Access::Read, &path),
            Use::Write => self.path_restriction(Access::Change, &path),
            Use::Remove => match self.judge_contents(&path) {
                inside @ (Verdict::Refuse(Class::DenyRule(_)) | Verdict::Ask(Class::AskRule)) => {
                    inside.max(self.path_restriction(Access::Change, &path))
                }
                _ => self.path_restriction(Access::Change, &path),
            },
        };
        mentions
            .paths(Use::Name, cwd, self.places)
            .into_iter()
            .map(judge)
            .fold(by_words, Verdict::max)
    }

    fn has_path_restrictions(&self) -> bool {
        let permissions = self.permissions;
        permissions.deny.iter().chain(&permissions.ask).any(Rule::is_about_paths)
    }

    fn changes_settings(&self, mentions: &Mentions, cwd: &Path) -> bool {
        let mut changed = mentions.paths(Use::Write, cwd, self.places).into_iter();
        changed.any(|(path, _)| self.classifier().of(&Effect::Write(path)) == Class::WriteSettings)
    }
}
