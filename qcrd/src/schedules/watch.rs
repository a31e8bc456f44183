//! File changes that fire a schedule.
//!
//! Each directory that is not ignored gets a watch of its own, since a recursive one would spend
//! the system's watches on `target` and `node_modules`.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use globset::{GlobBuilder, GlobSet};
use ignore::WalkBuilder;
use notify::event::{CreateKind, ModifyKind};
use notify::{Config, EventKind, EventKindMask, PathOp, RecommendedWatcher, Watcher};
use qcr_core::event::now;
use qcr_core::paths::project_root;
use qcr_core::text::one_line;
use tokio::sync::watch;

const MAX_GLOBS: usize = 100;
/// Changes are gathered until there has been none for this long, or for the longer time in all.
const QUIET: Duration = Duration::from_millis(500);
const MAX_GATHERING: Duration = Duration::from_secs(10);
/// How far a file's own time may lag behind the clock, in milliseconds.
const CLOCK_GRAIN: i64 = 20;
/// How long the news of a change may take in a flood.
const MAX_DELAY: i64 = 10_000;

#[derive(Debug, thiserror::Error)]
pub enum WatchError {
    #[error("cannot watch {glob:?}: {cause}")]
    Glob { glob: String, cause: String },
    #[error("a job watches at most {MAX_GLOBS} patterns; put the pattern in quotes")]
    TooMany,
    #[error(
        "cannot watch the files: {0}; narrow the pattern, or raise the system's limit on watches"
    )]
    System(#[from] notify::Error),
    #[error("its directory is gone")]
    Gone,
    #[error("the watcher crashed; see `qcr daemon logs`")]
    Crashed(#[from] tokio::task::JoinError),
}

/// Which files count.
#[derive(Clone)]
pub struct Patterns {
    root: PathBuf,
    globs: GlobSet,
    /// Nothing outside these directories can match.
    stems: Vec<PathBuf>,
}

impl Patterns {
    /// A pattern without a `/` matches at any depth, and a directory stands for all that is in it.
    pub fn new(root: &Path, patterns: &[String]) -> Result<Self, WatchError> {
        if patterns.len() > MAX_GLOBS {
            return Err(WatchError::TooMany);
        }
        let mut all = Self { root: root.into(), globs: GlobSet::empty(), stems: Vec::new() };
        let (mut globs, mut stems) = (Vec::new(), Vec::new());
        let bad = |glob: &str, cause: &str| WatchError::Glob {
            glob: one_line(glob, 60),
            cause: cause.into(),
        };
        for pattern in patterns {
            let path = Path::new(pattern);
            let parts = path.strip_prefix(root).unwrap_or(path).components();
            let path: PathBuf = parts.filter(|part| *part != Component::CurDir).collect();
            if pattern.trim().is_empty() {
                return Err(bad(pattern, "it is empty; give a pattern such as 'src/**/*.rs'"));
            } else if !path.components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(bad(pattern, "it is outside the job's directory; see --directory"));
            }
            let is_plain = |part: &&std::ffi::OsStr| {
                !part.to_string_lossy().contains(['*', '?', '[', '{', '\\'])
            };
            let stem: PathBuf = path.iter().take_while(is_plain).collect();
            if all.ignorer()(&root.join(&stem)) {
                return Err(bad(pattern, "ignored files never fire a job; poll it with --if"));
            }
            let is_anchored = pattern.trim_end_matches('/').contains('/');
            let path = Path::new(if is_anchored { "" } else { "**" }).join(path);
            stems.push(if is_anchored { root.join(stem) } else { root.into() });
            for glob in [path.join("**"), path] {
                let glob =
                    GlobBuilder::new(&glob.to_string_lossy()).literal_separator(true).build();
                globs.push(glob.map_err(|error| bad(pattern, &error.kind().to_string()))?);
            }
        }
        all.globs =
            GlobSet::new(globs).map_err(|error| bad(&patterns.join(" "), &error.to_string()))?;
        Ok(Self { stems, ..all })
    }

    fn matches(&self, path: &Path) -> bool {
        path.strip_prefix(&self.root).is_ok_and(|path| self.globs.is_match(path))
    }

    fn walker(&self, top: &Path) -> WalkBuilder {
        let (mut walker, stems) = (WalkBuilder::new(top), self.stems.clone());
        let in_repository = project_root(&self.root).join(".git").exists();
        walker.current_dir(&self.root).hidden(false).git_global(false).require_git(in_repository);
        walker.filter_entry(move |entry| {
            let leads_to =
                |stem: &PathBuf| stem.starts_with(entry.path()) || entry.path().starts_with(stem);
            entry.file_name() != ".git" && stems.iter().any(leads_to)
        });
        walker
    }

    /// Tells which paths are ignored, by the ignore files as they are now.
    fn ignorer(&self) -> impl FnMut(&Path) -> bool {
        let mut matchers = self.walker(&self.root).build_matchers();
        move |path| {
            let inner = path.strip_prefix(&self.root).unwrap_or(path);
            inner.iter().any(|name| name == ".git")
                || matchers.iter_mut().any(|rules| rules.matched(inner, path.is_dir()).is_ignore())
        }
    }
}

/// What the system has reported, with the latest time for each path.
#[derive(Default)]
struct News {
    paths: HashMap<PathBuf, i64>,
    /// Reports were lost or an ignore file changed, so the whole tree needs a look.
    is_incomplete: bool,
}

/// Files, from the job's directory.
#[derive(Default)]
struct Changes {
    /// Someone else changed these.
    foreign: BTreeSet<PathBuf>,
    /// These changed while the job was at work, and nothing tells by whom.
    unsure: BTreeSet<PathBuf>,
}

pub struct Watch {
    tree: Arc<Mutex<Tree>>,
    news: watch::Sender<News>,
    /// When the job itself was at work. What changed then is its own doing.
    pub busy: Vec<Range<i64>>,
    taken_at: i64,
    /// They fire nothing, and wait for a run that something else brings about.
    pub unsure: BTreeSet<PathBuf>,
}

struct Tree {
    patterns: Patterns,
    watcher: RecommendedWatcher,
}

impl Watch {
    pub async fn start(patterns: Patterns) -> Result<Self, WatchError> {
        let (news, taken_at) = (watch::Sender::<News>::default(), now());
        let (reports, filter) = (news.clone(), patterns.clone());
        let handler = move |event| {
            reports.send_if_modified(|news| news.note(event, &filter));
        };
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let set_up = move || {
            let root = patterns.root.clone();
            let mut tree = Tree { patterns, watcher: RecommendedWatcher::new(handler, config)? };
            tree.enter(&root).map(|_| Arc::new(Mutex::new(tree)))
        };
        let tree = tokio::task::spawn_blocking(set_up).await??;
        Ok(Self { tree, news, busy: Vec::new(), taken_at, unsure: BTreeSet::new() })
    }

    /// Returns once something may have changed, and has settled. Dropping it loses nothing.
    pub async fn stirred(&self) {
        let mut news = self.news.subscribe();
        // Waiting fails only without a sender, and `self` holds one.
        news.wait_for(|news| news.is_incomplete || !news.paths.is_empty()).await.ok();
        let settled = async { while tokio::time::timeout(QUIET, news.changed()).await.is_ok() {} };
        tokio::time::timeout(MAX_GATHERING, settled).await.ok();
    }

    /// The files that someone else has changed since the last call, from the job's directory.
    pub async fn take(&mut self) -> Result<BTreeSet<PathBuf>, WatchError> {
        let since = std::mem::replace(&mut self.taken_at, now());
        let (news, tree) = (self.news.send_replace(News::default()), self.tree.clone());
        let busy = self.busy.clone();
        let look =
            move || tree.lock().unwrap_or_else(PoisonError::into_inner).changes(news, since, &busy);
        let Changes { foreign, unsure } = tokio::task::spawn_blocking(look).await??;
        self.unsure.extend(unsure);
        Ok(foreign)
    }
}

impl News {
    /// Tells whether the event may matter. It reads no file, so as to keep up with a flood.
    fn note(&mut self, event: notify::Result<notify::Event>, patterns: &Patterns) -> bool {
        let event = event.inspect_err(|error| tracing::warn!("a file change was lost: {error}"));
        let is_rules = |path: &PathBuf| path.ends_with(".gitignore") || path.ends_with(".ignore");
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            self.is_incomplete = true;
            return true;
        };
        let mut matters = event.paths.iter().any(is_rules);
        self.is_incomplete |= matters;
        let may_be_directory = matches!(
            event.kind,
            EventKind::Create(CreateKind::Folder) | EventKind::Modify(ModifyKind::Name(_))
        );
        for path in event.paths {
            if may_be_directory || patterns.matches(&path) {
                self.paths.insert(path, now());
                matters = true;
            }
        }
        matters
    }
}

impl Tree {
    /// Watches `top` and the directories below it, and returns the matching files there.
    fn enter(&mut self, top: &Path) -> Result<Vec<PathBuf>, WatchError> {
        let mut files = Vec::new();
        for entry in self.patterns.walker(top).build() {
            match entry {
                // Before the walk reads it, so that no new file falls between the two.
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => {
                    let watch = vec![PathOp::watch_non_recursive(entry.path())];
                    match self.watcher.update_paths(watch).map_err(|error| error.source) {
                        Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                            return Err(error.into());
                        }
                        Err(error) => tracing::warn!("a directory is not watched: {error}"),
                        Ok(()) => {}
                    }
                }
                Ok(entry) if self.patterns.matches(entry.path()) => files.push(entry.into_path()),
                Ok(_) => {}
                Err(error) => tracing::warn!("a directory is not watched: {error}"),
            }
        }
        Ok(files)
    }

    fn changes(
        &mut self,
        news: News,
        since: i64,
        busy: &[Range<i64>],
    ) -> Result<Changes, WatchError> {
        let patterns = self.patterns.clone();
        let (mut is_ignored, mut changed) = (patterns.ignorer(), Vec::new());
        if news.is_incomplete {
            let files = self.enter(&patterns.root)?.into_iter();
            let dated = files.filter_map(|file| Some((changed_at(&file)?, file)));
            changed.extend(dated.filter(|(time, _)| *time >= since));
        }
        let mut paths: Vec<_> = news.paths.into_iter().collect();
        paths.sort_unstable();
        let mut entered: Option<PathBuf> = None;
        for (path, seen) in paths.into_iter().filter(|(path, _)| !is_ignored(path)) {
            if !path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
                changed.extend(patterns.matches(&path).then_some((seen, path)));
            } else if entered.as_ref().is_none_or(|above| !path.starts_with(above)) {
                changed.extend(self.enter(&path)?.into_iter().map(|file| (seen, file)));
                entered = Some(path);
            }
        }
        let (foreign, unsure): (Vec<_>, Vec<_>) = changed.into_iter().partition(|(seen, file)| {
            // For a file that is gone, or was moved with its directory, a directory has the time.
            let mut times = file.ancestors().filter_map(changed_at);
            let time =
                times.find(|time| seen - time < MAX_DELAY).map_or(*seen, |time| time.min(*seen));
            !busy.iter().any(|span| span.start <= time + CLOCK_GRAIN && time <= span.end)
        });
        let inner = |(_, file): (_, PathBuf)| Some(file.strip_prefix(&patterns.root).ok()?.into());
        let [foreign, unsure] =
            [foreign, unsure].map(|files| files.into_iter().filter_map(inner).collect());
        Ok(Changes { foreign, unsure })
    }
}

fn changed_at(file: &Path) -> Option<i64> {
    let metadata = file.symlink_metadata().ok()?;
    Some(metadata.ctime() * 1_000 + metadata.ctime_nsec() / 1_000_000)
}
