//! What `grep` and `rg` read. A recursive search prints whichever files it meets, so those that
//! would ask are looked for first.

use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;

use super::operands::{IsGuarded, resolve};
use super::options::{Arguments, Safe};
use crate::gate::tree;
use crate::paths::follow_links;

const GREP: Safe = Safe {
    short: "0123456789abcEFGhHiIlLnoPqrsvwxA:B:C:e:m:",
    long: "after-context= before-context= color count exclude= exclude-dir= extended-regexp \
        files-with-matches fixed-strings ignore-case include= invert-match line-number max-count= \
        only-matching quiet recursive regexp= word-regexp",
};
const RIPGREP: Safe = Safe {
    short: "acFHiIlnNoPqsSuUvwxA:B:C:e:g:m:M:t:T:",
    long: "after-context= before-context= case-sensitive color= column context= count files \
        files-with-matches fixed-strings glob= heading hidden ignore-case invert-match json \
        line-number max-columns= max-count= max-depth= multiline no-filename no-heading no-ignore \
        no-messages only-matching pcre2 quiet regexp= smart-case sort= stats type= type-not= vimgrep \
        with-filename word-regexp",
};

pub struct Search<'a> {
    pub program: &'a str,
    pub arguments: &'a [String],
    /// Those of the arguments that came from a `*`.
    pub matched: &'a [String],
    pub cwd: &'a Path,
    pub piped: bool,
}

impl Search<'_> {
    /// `None` unless it only looks.
    pub fn reads(&self, is_guarded: Option<IsGuarded<'_>>) -> Option<Vec<PathBuf>> {
        let is_grep = self.program == "grep";
        let arguments = if is_grep { GREP } else { RIPGREP }.split(self.arguments)?;
        let patterns = usize::from(!arguments.has(&["e", "regexp", "files"]));
        let mut names: Vec<_> = arguments.operands.iter().copied().skip(patterns).collect();
        let only_lists = arguments.has(&["files"]);
        let recurses = !is_grep || arguments.has(&["r", "recursive"]);
        if names.is_empty() && recurses && (is_grep || only_lists || !self.piped) {
            names.push(".");
        }
        names.extend(self.matched.iter().map(String::as_str));
        let mut reads = resolve(self.cwd, names)?;
        reads.sort();
        reads.dedup();
        let Some(is_guarded) = is_guarded.filter(|_| recurses && !only_lists) else {
            return Some(reads);
        };
        for root in reads.clone().iter().filter(|root| root.is_dir()) {
            let walk =
                if is_grep { grep_walk(root, &arguments) } else { self.rg_walk(root, &arguments) }?;
            reads.extend(tree::find(&walk, |entry| {
                entry.file_type().is_some_and(|kind| kind.is_file()) && is_guarded(entry.path())
            })?);
        }
        Some(reads)
    }

    /// At least the files that ripgrep visits.
    fn rg_walk(&self, root: &Path, arguments: &Arguments<'_>) -> Option<WalkBuilder> {
        let mut walk = WalkBuilder::new(root);
        // A file type brings in hidden files too.
        let sees_hidden = arguments.has(&["hidden", "t", "type", "u"]);
        walk.standard_filters(!arguments.has(&["no-ignore", "u"]))
            .hidden(!sees_hidden)
            .git_global(false);
        if !arguments.has(&["no-ignore", "u"]) {
            walk.add_custom_ignore_filename(".rgignore");
        }
        let globs = arguments.values(&["g", "glob"]);
        // Ripgrep matches a glob with directories in it on the path as it was typed.
        let is_name = |glob: &&str| {
            !glob
                .trim_start_matches('!')
                .trim_start_matches("**/")
                .trim_end_matches('/')
                .contains('/')
        };
        let is_direct = |name: &String| {
            follow_links(&self.cwd.join(name)).is_ok_and(|real| real == self.cwd.join(name))
        };
        if globs.iter().all(is_name) || self.arguments.iter().all(is_direct) {
            walk.overrides(overrides(self.cwd, globs.into_iter().map(String::from))?);
        } else {
            walk = WalkBuilder::new(root);
            walk.standard_filters(false);
        }
        Some(walk)
    }
}

/// At least the files that grep visits.
fn grep_walk(root: &Path, arguments: &Arguments<'_>) -> Option<WalkBuilder> {
    let simple = |glob: &&str| {
        glob.chars().all(|c| c.is_alphanumeric() || "*._-".contains(c)) && !glob.is_empty()
    };
    let included = arguments.values(&["include"]);
    // After an `--exclude`, grep also searches what no `--include` matches.
    let narrows = included.iter().all(simple) && !arguments.has(&["exclude"]);
    let files = included.into_iter().filter(|_| narrows).map(String::from);
    let skipped = arguments
        .values(&["exclude-dir"])
        .into_iter()
        .filter(simple)
        .map(|name| format!("!{name}/"));
    let mut walk = WalkBuilder::new(root);
    walk.standard_filters(false).overrides(overrides(root, files.chain(skipped))?);
    Some(walk)
}

fn overrides(
    root: &Path,
    globs: impl Iterator<Item = String>,
) -> Option<ignore::overrides::Override> {
    let mut builder = OverrideBuilder::new(root);
    for glob in globs {
        builder.add(&glob).ok()?;
    }
    builder.build().ok()
}
