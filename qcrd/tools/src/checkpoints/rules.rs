//! Ignore rules, which are read only when a scan has a name to judge.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use qcr_core::files::read_text;

const MAX_RULES_BYTES: u64 = 1 << 20;

/// One file of rules, with those of the directories above it.
pub struct Rules<'a> {
    above: Option<&'a Rules<'a>>,
    directory: &'a Path,
    /// Relative to `directory`.
    file: &'static str,
    matcher: OnceCell<Option<Arc<Gitignore>>>,
}

/// Compiling rules takes longer than a whole scan of a small project, so it is done once for each text.
#[derive(Default)]
pub struct Compiled(HashMap<PathBuf, (String, Arc<Gitignore>)>);

impl<'a> Rules<'a> {
    pub fn new(above: Option<&'a Self>, directory: &'a Path, file: &'static str) -> Self {
        Self { above, directory, file, matcher: OnceCell::new() }
    }

    /// The nearest rule that matches decides.
    pub fn ignore(&self, path: &Path, is_directory: bool, compiled: &mut Compiled) -> bool {
        let verdict = |rules: &Self| {
            let matcher = rules.matcher.get_or_init(|| compiled.get(rules)).as_ref()?;
            let matched = matcher.matched(path, is_directory);
            (!matched.is_none()).then(|| matched.is_ignore())
        };
        std::iter::successors(Some(self), |rules| rules.above).find_map(verdict).unwrap_or(false)
    }
}

impl Compiled {
    /// As in git, a file or a line that cannot be used ignores nothing.
    fn get(&mut self, rules: &Rules) -> Option<Arc<Gitignore>> {
        let file = rules.directory.join(rules.file);
        let unused = |error: &dyn std::error::Error| tracing::debug!(?file, "not used: {error}");
        let text = read_text(&file, MAX_RULES_BYTES).inspect_err(|error| unused(error)).ok()??.text;
        if let Some((_, matcher)) = self.0.get(&file).filter(|(known, _)| *known == text) {
            return Some(matcher.clone());
        }
        let mut builder = GitignoreBuilder::new(rules.directory);
        for line in text.lines() {
            if let Err(error) = builder.add_line(None, line) {
                unused(&error);
            }
        }
        let matcher = Arc::new(builder.build().inspect_err(|error| unused(error)).ok()?);
        self.0.insert(file, (text, matcher.clone()));
        Some(matcher)
    }
}
