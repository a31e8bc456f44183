//! What an inspecting git command reads.
//!
//! A repository's configuration can make even `git status` run a program, so a command counts as
//! inspecting only where all of that configuration is known to be harmless.

use std::path::{Path, PathBuf};

use git2::{Config, Repository, Status};

use super::operands::{IsGuarded, resolve};
use super::options::Safe;
use crate::paths::follow_links;

const HISTORY: Safe = Safe {
    short: "0123456789bipsuwzMRUn:G:S:",
    long: "abbrev abbrev-commit after all author before branches cached check color committer date \
        decorate diff-filter exit-code find-renames first-parent follow format graph grep \
        ignore-all-space max-count merges name-only name-status no-color no-decorate no-ext-diff \
        no-merges no-patch no-renames numstat oneline patch pretty quiet reverse shortstat since skip \
        staged stat summary tags unified until word-diff",
};
const SUBCOMMANDS: &[(&str, Safe)] = &[
    ("blame", Safe { short: "elswL:", long: "date porcelain" }),
    ("branch", Safe { short: "arv", long: "all list remotes show-current verbose" }),
    ("describe", Safe { short: "", long: "abbrev always long tags" }),
    ("diff", HISTORY),
    ("grep", Safe { short: "cEFhHiIlLnoPqvwA:B:C:e:", long: "count ignore-case line-number" }),
    ("log", HISTORY),
    (
        "ls-files",
        Safe { short: "cdmosz", long: "cached deleted exclude-standard modified others stage" },
    ),
    ("ls-tree", Safe { short: "dlrt", long: "name-only" }),
    ("merge-base", Safe { short: "", long: "is-ancestor" }),
    ("remote", Safe { short: "v", long: "verbose" }),
    ("rev-list", Safe { short: "n:", long: "all count left-right max-count" }),
    (
        "rev-parse",
        Safe {
            short: "q",
            long: "abbrev-ref git-dir is-inside-work-tree short show-toplevel verify",
        },
    ),
    ("show", HISTORY),
    ("stash", Safe { short: "", long: "" }),
    ("status", Safe { short: "absuzno", long: "branch ignored porcelain short untracked-files" }),
    ("tag", Safe { short: "ln", long: "list sort" }),
];

/// Keys as `section.name`, without any subsection. `section.*` stands for all of a section.
const HARMLESS_KEYS: &str = "advice.* branch.* color.* commit.* core.autocrlf core.bare core.commitgraph \
    core.eol core.filemode core.hookspath core.ignorecase core.logallrefupdates core.longpaths \
    core.precomposeunicode core.quotepath core.repositoryformatversion core.safecrlf \
    core.sparsecheckout core.symlinks core.untrackedcache core.whitespace core.worktree extensions.objectformat \
    fetch.* gc.* gui.* init.* lfs.access lfs.repositoryformatversion maintenance.* merge.conflictstyle \
    merge.ff pull.* push.* rebase.* remote.fetch remote.gh-resolved remote.prune remote.push \
    remote.pushdefault remote.pushurl remote.tagopt remote.url rerere.* submodule.active \
    submodule.url tag.* user.*";

const GITLINK: u32 = 0o160_000;
const MAX_SUBMODULE_DEPTH: u32 = 4;

/// `None` unless it only looks.
pub fn reads(
    arguments: &[String],
    cwd: &Path,
    is_guarded: Option<IsGuarded<'_>>,
) -> Option<Vec<PathBuf>> {
    let (mut arguments, mut cwd) = (arguments, cwd.to_owned());
    let (name, rest) = loop {
        arguments = match arguments {
            [flag, rest @ ..] if flag == "--no-pager" => rest,
            [flag, directory, rest @ ..] if flag == "-C" => {
                cwd = resolve(&cwd, vec![directory])?.pop()?;
                rest
            }
            _ => break arguments.split_first()?,
        };
    };
    let split = SUBCOMMANDS.iter().find(|(known, _)| known == name)?.1.split(rest)?;
    // Their operands decide whether these change something.
    let only_looks = match name.as_str() {
        "branch" | "remote" | "tag" => split.operands.is_empty(),
        "stash" => rest == ["list"],
        _ => true,
    };
    // Where git takes a `--` or an option as some option's value, it reads the rest otherwise.
    let values = split.options.iter().map(|(_, value)| value);
    if split.operands.iter().chain(values).any(|word| word.starts_with('-')) || !only_looks {
        return None;
    }
    let has = |directory: &Path, name| directory.join(name).symlink_metadata().is_ok();
    let Some(root) = cwd.ancestors().find(|above| has(above, ".git") || has(above, "HEAD")) else {
        // Outside a repository only `git diff` does more than complain.
        return (name != "diff").then_some(vec![cwd]);
    };
    // A clone can carry a bare repository, configuration and all, which git would find first.
    if has(root, "HEAD") {
        return None;
    }
    let repository = Repository::open(root).ok()?;
    // Only these look into submodules.
    let depth = ["status", "diff"].contains(&name.as_str()).then_some(MAX_SUBMODULE_DEPTH);
    is_harmless(&repository, root, depth)?;

    // A revision is taken for a path too, which does no harm. `HEAD:.env` names a file.
    let in_revisions = split.operands.iter().filter_map(|word| Some(word.rsplit_once(':')?.1));
    let mut reads = resolve(root, in_revisions.chain(["."]).collect())?;
    reads.extend(resolve(&cwd, split.operands.clone())?);
    // Given a path outside the repository, `git diff` compares whole directories.
    if name == "diff" && reads.iter().any(|path| !path.starts_with(root)) {
        return None;
    }
    let only_names = split.has(&["name-only", "name-status", "numstat", "shortstat", "stat"])
        && !split.has(&["p", "u", "U", "patch", "unified", "check", "word-diff"]);
    if let Some(is_guarded) = is_guarded.filter(|_| name == "grep" || name == "diff" && !only_names)
    {
        for entry in repository.index().ok()?.iter() {
            let file = Path::new(std::str::from_utf8(&entry.path).ok()?);
            if is_guarded(&root.join(file))
                && (name == "grep" || repository.status_file(file).ok()? != Status::CURRENT)
            {
                reads.push(root.join(file));
            }
        }
    }
    Some(reads)
}

/// With a depth, that many levels of submodules must be harmless as well.
fn is_harmless(repository: &Repository, root: &Path, depth: Option<u32>) -> Option<()> {
    // The one hook that these commands run.
    let has_hook = |hooks: &Path| root.join(hooks).join("post-index-change").exists();
    let mut is_safe = !has_hook(&repository.commondir().join("hooks"));
    // A submodule's `core.worktree` is harmless while it leads back here.
    is_safe &= follow_links(repository.workdir()?).ok()? == root;
    let config = Config::open(&repository.commondir().join("config")).ok()?;
    let check = |entry: &git2::ConfigEntry<'_>| {
        let name = String::from_utf8_lossy(entry.name_bytes());
        let (section, last) = (name.split('.').next(), name.rsplit('.').next());
        let mut known = HARMLESS_KEYS.split_whitespace().filter_map(|key| key.split_once('.'));
        is_safe &= known.any(|(s, l)| Some(s) == section && (l == "*" || Some(l) == last));
        if name == "core.hookspath" && entry.has_value() {
            let hooks = String::from_utf8_lossy(entry.value_bytes());
            is_safe &= !hooks.starts_with(['~', '%']) && !has_hook(Path::new(&*hooks));
        }
    };
    config.entries(None).ok()?.for_each(check).ok()?;
    is_safe.then_some(())?;
    let Some(depth) = depth else { return Some(()) };
    for entry in repository.index().ok()?.iter().filter(|entry| entry.mode == GITLINK) {
        let inner = root.join(std::str::from_utf8(&entry.path).ok()?);
        if inner.join(".git").exists() {
            is_harmless(&Repository::open(&inner).ok()?, &inner, Some(depth.checked_sub(1)?))?;
        }
    }
    Some(())
}
