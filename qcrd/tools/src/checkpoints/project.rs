//! One project's checkpoints, and the calls at work in it. It decides whose each change is.
//!
//! A change under a call's declared paths is that call's. Any other that a scan finds belongs to the
//! command that was running; if there was none it is the user's, and is not recorded.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use qcr_core::id::SessionId;
use serde::{Deserialize, Serialize};

use super::cover::Cover;
use super::error::{CheckpointError, Result, at};
use super::history::{Actor, History, Record};
use super::log;
use super::node::{Change, RawPath, is_unkept};
use super::objects::Objects;
use super::scan::names_in;
use super::stat::Stat;
use super::tree::Tree;

/// How often a running call shows that the daemon still lives.
pub const BEAT: Duration = Duration::from_millis(200);
/// How long a project that was too large to scan is left alone.
const RETRY_AFTER: Duration = Duration::from_secs(60);
const MAX_CALLS_LOG_BYTES: u64 = 64 << 10;

/// Where one project's checkpoints lie.
#[derive(Clone)]
pub struct Layout {
    pub root: PathBuf,
    pub directory: PathBuf,
    /// Directories that are never looked into: qcr's own.
    pub skipped: Arc<[PathBuf]>,
}

pub struct Project {
    layout: Layout,
    pub objects: Objects,
    /// Loaded by the first command.
    tree: Option<Tree>,
    too_large_at: Option<Instant>,
    calls: BTreeMap<u64, Call>,
    /// The latest turn for which old checkpoints were looked for.
    trimmed: Option<(SessionId, u64)>,
}

/// A call that has begun and not ended.
#[derive(Serialize, Deserialize)]
pub struct Call {
    pub session: SessionId,
    pub cursor: u64,
    pub by: Actor,
    pub cover: Cover,
    /// It may change anything in the project.
    pub is_command: bool,
    /// Set if it was cut off: the latest time at which it can have changed a file.
    #[serde(skip)]
    pub cut_off: Arc<OnceLock<SystemTime>>,
    /// Another session's call declared the same paths meanwhile.
    #[serde(skip)]
    contested: bool,
    /// The files that it changed and that had no copy.
    #[serde(skip)]
    lost: Vec<RawPath>,
}

/// A call under way, or its end if there is none.
type CallRecord<C> = (u64, Option<C>);

impl Layout {
    pub fn history(&self, session: &SessionId) -> PathBuf {
        self.sessions().join(session.as_str())
    }

    /// Its time of modification is when the daemon last lived with a call running.
    pub fn calls(&self) -> PathBuf {
        self.directory.join("calls")
    }

    fn sessions(&self) -> PathBuf {
        self.directory.join("sessions")
    }
}

impl Call {
    pub fn new(session: SessionId, cursor: u64, by: Actor, cover: Cover) -> Self {
        let (is_command, cut_off, contested, lost) = Default::default();
        Self { session, cursor, by, cover, is_command, cut_off, contested, lost }
    }

    /// Adds `changes` to its session's history.
    fn credit(&mut self, mut changes: Vec<Change>, is_shared: bool, layout: &Layout) -> Result {
        if changes.is_empty() {
            return Ok(());
        }
        for change in &mut changes {
            change.unsure = is_shared || self.was_over_before(&change.path);
            self.lost.extend(is_unkept(&change.before).then(|| change.path.clone()));
        }
        let record = Record::Changed { cursor: self.cursor, by: self.by, changes };
        log::append(&layout.history(&self.session), &record)
    }

    /// Whether `path` changed when this call was no longer running. A deletion shows in its directory.
    fn was_over_before(&self, path: &Path) -> bool {
        self.cut_off.get().is_some_and(|end| {
            path.ancestors().find_map(Stat::of).is_some_and(|stat| stat.changed_at() > *end)
        })
    }
}

impl Project {
    pub fn open(layout: Layout) -> Result<Self> {
        let (sessions, file) = (layout.sessions(), layout.calls());
        DirBuilder::new().recursive(true).mode(0o700).create(&sessions).map_err(at(&sessions))?;
        let last_beat = log::open(&file)?.metadata().and_then(|metadata| metadata.modified());
        let died_by = last_beat.map_err(at(&file))? + BEAT * 2;
        let mut calls = BTreeMap::new();
        for (id, call) in log::read::<CallRecord<Call>>(&file)? {
            match call {
                Some(call) => calls.insert(id, Call { cut_off: Arc::new(died_by.into()), ..call }),
                None => calls.remove(&id),
            };
        }
        let objects = Objects::open(&layout.directory.join("store"))?;
        Ok(Self { layout, objects, tree: None, too_large_at: None, calls, trimmed: None })
    }

    /// Ends the calls that a cancel or a crash cut off.
    pub fn settle(&mut self) {
        while let Some((&id, _)) = self.calls.iter().find(|(_, call)| call.cut_off.get().is_some())
        {
            if let Err(error) = self.end(id) {
                tracing::warn!("a call that was cut off has no checkpoint: {error}");
            }
        }
    }

    /// Brings the tree up to date, which must be done before a command begins.
    pub fn scan(&mut self) -> Result {
        if self.too_large_at.is_some_and(|at| at.elapsed() < RETRY_AFTER) {
            return Err(CheckpointError::TooMany);
        }
        let mut tree = self.take_tree()?;
        let scanned = tree.survey(&self.layout.root, &self.layout.skipped, &self.objects);
        let scanned = scanned.and_then(|mut survey| {
            let mut changes = std::mem::take(&mut survey.changes);
            changes.retain(|change| !self.calls.values().any(|c| c.cover.includes(&change.path)));
            let is_shared = self.commands().count() > 1;
            for call in self.calls.values_mut().filter(|call| call.is_command) {
                call.credit(changes.clone(), is_shared, &self.layout)?;
            }
            tree.accept(survey)
        });
        self.tree = Some(tree);
        if let Err(error) = &scanned {
            self.too_large_at = matches!(error, CheckpointError::TooMany).then(Instant::now);
            self.commands()
                .try_for_each(|call| self.note_gap(&call.session, call.cursor, error))?;
            // With no sight of the project now, later changes could not be told from earlier ones.
            self.calls.values_mut().for_each(|call| call.is_command = false);
        }
        scanned
    }

    /// Whether scans look into this directory.
    pub fn follows(&self, directory: &Path) -> bool {
        let seen = self.tree.as_ref().and_then(|tree| tree.seen(directory));
        directory == self.layout.root || seen.is_some_and(|seen| seen.node.is_some())
    }

    /// Returns the number to end it by.
    pub fn begin(&mut self, mut call: Call) -> Result<u64> {
        if !call.is_command {
            self.catch_up();
        }
        call.cover.remember(&self.objects, &self.layout.skipped)?;
        for other in self.calls.values_mut().filter(|other| other.cover.overlaps(&call.cover)) {
            (other.contested, call.contested) = (true, true);
        }
        // Even without a record, the file shows that this session has a use for the store.
        log::open(&self.layout.history(&call.session))?;
        let id = fastrand::u64(..);
        log::append::<CallRecord<&Call>>(&self.layout.calls(), &(id, Some(&call)))?;
        self.calls.insert(id, call);
        Ok(id)
    }

    /// Records what the call changed. Returns the changed files that had no copy.
    pub fn end(&mut self, id: u64) -> Result<Vec<RawPath>> {
        let scanned = match self.calls.get(&id) {
            Some(call) if call.is_command => self.scan(),
            Some(_) => {
                self.catch_up();
                Ok(())
            }
            None => Ok(()),
        };
        let Some(mut call) = self.calls.remove(&id) else { return Ok(Vec::new()) };
        let changes = call.cover.changes(&self.objects, &self.layout.skipped);
        let recorded = changes.and_then(|all| call.credit(all, call.contested, &self.layout));
        self.log_end(id)?;
        if let Err(error) = &recorded {
            self.note_gap(&call.session, call.cursor, error)?;
        }
        scanned.and(recorded).map(|()| call.lost)
    }

    pub fn record(&self, session: &SessionId, record: &Record) -> Result {
        log::append(&self.layout.history(session), record)
    }

    pub fn note_gap(&self, session: &SessionId, cursor: u64, cause: &CheckpointError) -> Result {
        self.record(session, &Record::Gap { cursor, cause: cause.to_string() })
    }

    /// Drops the oldest of a session's turns before this one, if there are well over `keep`.
    pub fn trim(&mut self, session: &SessionId, turn: u64, keep: u32) -> Result {
        let mark = (session.clone(), turn);
        if self.trimmed.replace(mark.clone()) == Some(mark) {
            return Ok(());
        }
        let file = self.layout.history(session);
        match History::load(&file)?.trimmed(turn, keep as usize) {
            Some(records) => log::replace(&file, &records).and_then(|()| self.sweep()),
            None => Ok(()),
        }
    }

    /// Deletes the bytes that no session needs. With the last session goes everything.
    pub fn sweep(&mut self) -> Result {
        let sessions = self.layout.sessions();
        let others = names_in(&sessions).map_err(at(&sessions))?;
        if others.is_empty() {
            return fs::remove_dir_all(&self.layout.directory).map_err(at(&self.layout.directory));
        }
        let tree = self.take_tree()?;
        let mut wanted: HashSet<_> = self.tree.insert(tree).contents().collect();
        wanted.extend(self.calls.values().flat_map(|call| call.cover.contents()));
        for other in others {
            wanted.extend(History::load(&sessions.join(other))?.contents());
        }
        self.objects.retain(&wanted)
    }

    /// Gives other sessions' running commands what they have changed so far.
    fn catch_up(&mut self) {
        if self.commands().next().is_some()
            && let Err(error) = self.scan()
        {
            tracing::warn!("a running command has lost its checkpoint: {error}");
        }
    }

    fn commands(&self) -> impl Iterator<Item = &Call> {
        self.calls.values().filter(|call| call.is_command)
    }

    fn log_end(&self, id: u64) -> Result {
        let file = self.layout.calls();
        let is_long = file.metadata().is_ok_and(|metadata| metadata.len() > MAX_CALLS_LOG_BYTES);
        let end: CallRecord<Call> = (id, None);
        match self.calls.is_empty() && is_long {
            true => log::replace(&file, &[end]),
            false => log::append(&file, &end),
        }
    }

    fn take_tree(&mut self) -> Result<Tree> {
        self.tree.take().map_or_else(|| Tree::load(self.layout.directory.join("tree")), Ok)
    }
}
