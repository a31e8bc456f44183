use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use ignore::DirEntry;
use qcr_core::gate::Effect;
use qcr_core::text::one_line;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::cancel::{Cancel, cancellable};
use crate::support::change::{self, Swap};
use crate::support::diff;
use crate::support::file::{self, MAX_FILE_BYTES, SNIFF_BYTES};
use crate::support::limits::Limit;
use crate::support::report::{self, count, some_of, unchanged};
use crate::support::substitute::{Obstacle, Substituted, Substitution};
use crate::support::walk::{Filter, Walk, locked};

const MAX_FILES: usize = 2_000;
/// Old and new content together, which are held in memory.
const MAX_TOTAL_BYTES: usize = 128 << 20;
const MAX_ECHOED_CHARS: usize = 10_000;
const TOO_LARGE: &str = "too large";

pub struct FindAndEdit;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    /// Where to search; may be one file
    directory: String,
    /// Rust syntax. ^ and $ match at each line, and CRLF is matched by \n
    pattern: String,
    /// $1 or ${name} for a group, $$ for $
    replacement: String,
    /// Only these files, e.g. *.rs
    #[serde(default)]
    file_glob: String,
    /// Not these files or directories
    #[serde(default)]
    exclude_glob: String,
    /// Show the diff and change nothing
    #[serde(default)]
    dry_run: bool,
}

impl Tool for FindAndEdit {
    type Args = Args;
    const NAME: &'static str = "FindAndEdit";
    const DESCRIPTION: &'static str = "Search and replace by regex in every file under a \
        directory. Skips binary files, links, target, node_modules and what .gitignore lists.";
    const DEFERRED: bool = true;

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        let root = cx.resolve(&args.directory)?;
        let (pattern, replacement) =
            (one_line(&args.pattern, 200), one_line(&args.replacement, 200));
        let mut subject = format!("{pattern} → {replacement} in {}", cx.places.show(&root));
        let mut effects = vec![Effect::Read(root.clone())];
        match args.dry_run {
            true => subject += " (dry run)",
            false => effects.push(Effect::Write(root)),
        }
        Ok(Intent { subject, effects })
    }

    async fn preview(&self, args: Args, cx: Context) -> Result<String, ToolError> {
        if args.dry_run {
            return Ok(String::new());
        }
        cancellable(move |cancel| {
            let diff = match Plan::new(&args, &cx, cancel)? {
                // There is nothing to ask about.
                plan if plan.edits.is_empty() => Err(ToolError::Failed(plan.summary(false))),
                plan => Ok(plan.diff(&cx)),
            };
            report::discreet(diff, &cx.resolve(&args.directory)?, &cx)
        })
        .await
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        cancellable(move |cancel| {
            let plan = Plan::new(&args, &cx, cancel)?;
            let diff = plan.diff(&cx);
            let text = plan.summary(args.dry_run) + &diff::excerpt(&diff, MAX_ECHOED_CHARS);
            if args.dry_run {
                return Ok(Output::text(text));
            }
            plan.carry_out(&cx, cancel)?;
            Ok(Output { diff, ..Output::text(text) })
        })
        .await
    }
}

#[derive(Default)]
struct Plan {
    /// Each file's old content, and its new.
    edits: BTreeMap<PathBuf, (Vec<u8>, Substituted)>,
    bytes: usize,
    searched: usize,
    /// File names, by the reason.
    skipped: BTreeMap<&'static str, Vec<String>>,
    unreadable: String,
}

enum Finding {
    Nothing,
    Skipped(&'static str),
    Edit(Vec<u8>, Substituted),
}

impl Plan {
    fn new(args: &Args, cx: &Context, cancel: &Cancel) -> Result<Self, ToolError> {
        let root = cx.resolve(&args.directory)?;
        root.metadata().map_err(file::failure(&root))?;
        let search = Search::new(args, &root, cx)?;
        let walk =
            Walk { root: &root, max_depth: None, skipped: &["node_modules", "target"], cancel };
        let plan = Mutex::new(Self::default());
        let unreadable = walk.run(|| {
            |entry: &DirEntry| {
                if search.wants(entry.path(), walk.relative(entry)) && !locked(&plan).is_too_large()
                {
                    let name = cx.places.show(entry.path());
                    let finding = search.file(entry).map_err(|error| format!("{name}: {error}"))?;
                    locked(&plan).add(entry.path(), name, finding);
                }
                Ok(())
            }
        });
        cancel.check().map_err(ToolError::at(&root))?;
        let mut plan = std::mem::take(&mut *locked(&plan));
        if plan.is_too_large() {
            return Err(unchanged(format!(
                "one call changes at most {MAX_FILES} files or {} MiB. Narrow it with `file_glob`",
                MAX_TOTAL_BYTES >> 21
            )));
        }
        plan.skipped.values_mut().for_each(|names| names.sort());
        Ok(Self { unreadable, ..plan })
    }

    fn is_too_large(&self) -> bool {
        self.edits.len() > MAX_FILES || self.bytes > MAX_TOTAL_BYTES
    }

    fn add(&mut self, path: &Path, name: String, finding: Finding) {
        match finding {
            Finding::Skipped(reason) => return self.skipped.entry(reason).or_default().push(name),
            Finding::Nothing => {}
            Finding::Edit(old, new) => {
                self.bytes += old.len() + new.bytes.len();
                self.edits.insert(path.into(), (old, new));
            }
        }
        self.searched += 1;
    }

    fn swaps(&self) -> impl Iterator<Item = Swap<'_>> {
        self.edits.iter().map(|(path, (old, new))| Swap { path, old, new: &new.bytes })
    }

    fn diff(&self, cx: &Context) -> String {
        let of = |swap: Swap| diff::unified(&cx.places.show(swap.path), Some(swap.old), swap.new);
        diff::joined(self.swaps().map(of))
    }

    fn summary(&self, dry_run: bool) -> String {
        let replacements =
            count(self.edits.values().map(|(_, new)| new.matches).sum(), "replacement");
        let (changed, searched) = (self.edits.len(), count(self.searched, "file"));
        let mut text = match (changed, dry_run) {
            (0, _) => format!("Nothing to replace in {searched}.\n"),
            (_, true) => {
                format!("[dry-run] Would make {replacements} in {changed} of {searched}.\n")
            }
            (_, false) => format!("Made {replacements} in {changed} of {searched}.\n"),
        };
        for (reason, names) in &self.skipped {
            text += &format!("[Skipped, {reason}: {}]\n", some_of(names));
        }
        text + &self.unreadable
    }

    /// Changes every file, or after a failure or a cancel puts back those that it had changed.
    fn carry_out(&self, cx: &Context, cancel: &Cancel) -> Result<(), ToolError> {
        for (done, swap) in self.swaps().enumerate() {
            let Err(error) = change::apply(&swap, cx, cancel) else { continue };
            let undo = |Swap { path, old, new }: Swap| {
                let undone =
                    change::apply(&Swap { path, old: new, new: old }, cx, &Cancel::default());
                undone.err().map(|_| cx.places.show(path))
            };
            let stuck: Vec<_> = self.swaps().take(done).filter_map(undo).collect();
            return Err(ToolError::Failed(match stuck.is_empty() {
                true => format!("No file was changed, because of this: {error}"),
                false => {
                    format!("{error}\nChanged, and could not be put back: {}", stuck.join(", "))
                }
            }));
        }
        Ok(())
    }
}

struct Search<'a> {
    substitution: Substitution,
    only: Option<Filter>,
    except: Option<Filter>,
    read: Limit<'a>,
    write: Limit<'a>,
    cwd: &'a Path,
}

impl<'a> Search<'a> {
    fn new(args: &Args, root: &Path, cx: &'a Context) -> Result<Self, ToolError> {
        Ok(Self {
            substitution: Substitution::new(&args.pattern, &args.replacement)?,
            only: Filter::new(&args.file_glob)?,
            except: Filter::new(args.exclude_glob.trim_end_matches('/'))?,
            read: Limit::new(Effect::Read, root, cx),
            write: Limit::new(Effect::Write, root, cx),
            cwd: &cx.places.cwd,
        })
    }

    fn wants(&self, path: &Path, below_root: &Path) -> bool {
        let is_root = below_root.as_os_str().is_empty();
        let below_root = path.file_name().filter(|_| is_root).map_or(below_root, Path::new);
        let excludes = |filter: &Filter| {
            let levels = path.ancestors().zip(below_root.ancestors());
            levels
                .take(below_root.iter().count())
                .any(|(path, below)| filter.matches(path, below, self.cwd))
        };
        self.only.as_ref().is_none_or(|filter| filter.matches(path, below_root, self.cwd))
            && !self.except.as_ref().is_some_and(excludes)
    }

    fn file(&self, entry: &DirEntry) -> io::Result<Finding> {
        let path = entry.path();
        if !entry.file_type().is_some_and(|kind| kind.is_file()) {
            return Ok(Finding::Skipped("links or special files"));
        }
        if !self.read.covers(path) {
            return Ok(Finding::Skipped("reading needs its own approval"));
        }
        let (file, metadata) = file::open(path, &file::options())?;
        let fits = metadata.len() <= MAX_FILE_BYTES;
        let old = file::read_start(
            &file,
            &metadata,
            if fits { MAX_FILE_BYTES } else { SNIFF_BYTES as u64 },
        )?;
        Ok(Finding::Skipped(match () {
            () if file::is_utf16(&old) => "UTF-16",
            () if old.contains(&0) => "binary",
            () if !fits => TOO_LARGE,
            () => match self.substitution.apply(&old) {
                Ok(None) => return Ok(Finding::Nothing),
                Err(Obstacle::NotUtf8) => "not UTF-8",
                Err(Obstacle::TooLarge) => TOO_LARGE,
                Ok(Some(_)) if metadata.permissions().readonly() => "read-only",
                Ok(Some(_)) if !self.write.covers(path) => "changing needs its own approval",
                Ok(Some(new)) => return Ok(Finding::Edit(old, new)),
            },
        }))
    }
}
