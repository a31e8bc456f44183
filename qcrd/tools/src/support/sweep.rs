//! One substitution across a tree: finding what it would change, and then changing all or nothing.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use ignore::DirEntry;
use qcr_core::gate::Effect;
use qcr_core::tool::{Context, ToolError};

use super::cancel::Cancel;
use super::change::{self, Swap};
use super::diff;
use super::file::{self, MAX_FILE_BYTES, SNIFF_BYTES};
use super::limits::Limit;
use super::report::{count, some_of, unchanged};
use super::substitute::{Obstacle, Substituted, Substitution};
use super::walk::{Filter, Walk, locked};

const MAX_FILES: usize = 2_000;
/// Old and new content together, which are held in memory.
const MAX_TOTAL_BYTES: usize = 128 << 20;
/// Enough for 100,000 small source files.
const QUICK_EFFORT: u64 = 400 << 20;
/// What visiting a file counts for, besides its bytes.
const ENTRY_EFFORT: u64 = 2 << 10;
const TOO_LARGE: &str = "too large";

#[derive(Default)]
pub struct Plan {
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
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.edits.keys()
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

    pub fn diff(&self, cx: &Context) -> String {
        let of = |swap: Swap| diff::unified(&cx.places.show(swap.path), Some(swap.old), swap.new);
        diff::joined(self.swaps().map(of))
    }

    pub fn summary(&self, dry_run: bool) -> String {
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
    pub fn carry_out(&self, cx: &Context, cancel: &Cancel) -> Result<(), ToolError> {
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

pub struct Search<'a> {
    root: PathBuf,
    substitution: Substitution,
    only: Option<Filter>,
    except: Option<Filter>,
    read: Limit<'a>,
    write: Limit<'a>,
    cx: &'a Context,
    /// How much it has looked at, in bytes.
    effort: AtomicU64,
}

impl<'a> Search<'a> {
    /// `only` and `except` are globs, or empty.
    pub fn new(
        root: PathBuf,
        substitution: Substitution,
        only: &str,
        except: &str,
        cx: &'a Context,
    ) -> Result<Self, ToolError> {
        root.metadata().map_err(file::failure(&root))?;
        Ok(Self {
            substitution,
            only: Filter::new(only)?,
            except: Filter::new(except.trim_end_matches('/'))?,
            read: Limit::new(Effect::Read, &root, cx),
            write: Limit::new(Effect::Write, &root, cx),
            root,
            cx,
            effort: AtomicU64::default(),
        })
    }

    pub fn plan(&self, cancel: &Cancel) -> Result<Plan, ToolError> {
        self.plan_within(u64::MAX, cancel)
    }

    /// `None` if there is too much to look at. That is told by size and never by a clock, since an
    /// approved call is declared again and compared.
    pub fn quick_plan(&self) -> Result<Option<Plan>, ToolError> {
        let spent = Cancel::default();
        let plan = self.plan_within(QUICK_EFFORT, &spent);
        if spent.is_set() { Ok(None) } else { plan.map(Some) }
    }

    fn plan_within(&self, effort: u64, cancel: &Cancel) -> Result<Plan, ToolError> {
        let skipped = &["node_modules", "target"];
        let walk = Walk { root: &self.root, max_depth: None, skipped, cancel };
        let plan = Mutex::new(Plan::default());
        let visit = |entry: &DirEntry| {
            let path = entry.path();
            if self.wants(path, walk.relative(entry)) && !locked(&plan).is_too_large() {
                let name = self.cx.places.show(path);
                let finding = self.file(entry).map_err(|error| format!("{name}: {error}"))?;
                locked(&plan).add(path, name, finding);
            }
            Ok(())
        };
        let unreadable = walk.run(|| {
            |entry: &DirEntry| {
                let visited = visit(entry);
                if self.effort.fetch_add(ENTRY_EFFORT, Ordering::Relaxed) > effort {
                    cancel.set();
                }
                visited
            }
        });
        cancel.check().map_err(ToolError::at(&self.root))?;
        let mut plan = std::mem::take(&mut *locked(&plan));
        if plan.is_too_large() {
            return Err(unchanged(format!(
                "one call changes at most {MAX_FILES} files or {} MiB. Narrow it with `file_glob`",
                MAX_TOTAL_BYTES >> 21
            )));
        }
        plan.skipped.values_mut().for_each(|names| names.sort());
        Ok(Plan { unreadable, ..plan })
    }

    fn wants(&self, path: &Path, below_root: &Path) -> bool {
        let is_root = below_root.as_os_str().is_empty();
        let below_root = path.file_name().filter(|_| is_root).map_or(below_root, Path::new);
        let excludes = |filter: &Filter| {
            let levels = path.ancestors().zip(below_root.ancestors());
            levels
                .take(below_root.iter().count())
                .any(|(path, below)| filter.matches(path, below, &self.cx.places.cwd))
        };
        self.only
            .as_ref()
            .is_none_or(|filter| filter.matches(path, below_root, &self.cx.places.cwd))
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
        self.effort.fetch_add(old.len() as u64, Ordering::Relaxed);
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
