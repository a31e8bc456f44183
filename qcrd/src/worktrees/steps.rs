//! The operations on worktrees, each under its repository's lock. They block.
//!
//! One that a crash could leave half-done stores a [`Step`] first. Whoever takes the lock next
//! cleans up after it, so every operation starts from a whole state and can simply be repeated.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use git2::{Oid, Repository};
use qcr_core::event::now;
use qcr_core::id::SessionId;
use qcr_core::paths::{Places, WORKTREES};
use qcr_store::worktrees::{Action, Step};
use qcr_store::{Row, Worktree};

use super::checkout::Advance;
use super::error::{Result, WorktreeError};
use super::git::{self, Combined};
use super::work::Work;
use super::{Merge, disk};
use crate::sessions::{NewSession, SessionError};
use crate::site::Site;

/// Some file systems keep times this coarsely.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

pub struct Steps {
    pub site: Site,
    /// A lock that qcrd took before this has no owner any more.
    started: SystemTime,
    /// By git directory.
    locks: Mutex<HashMap<PathBuf, Arc<Mutex<()>>>>,
}

impl Steps {
    pub fn new(site: Site) -> Self {
        Self { site, started: SystemTime::now(), locks: Mutex::default() }
    }

    pub fn create(&self, mut new: NewSession) -> Result<Row> {
        let (sessions, store) = (self.site.link.sessions()?, &self.site.store);
        if let Some(row) = store.session(&new.id)? {
            return Ok(row);
        }
        let places = sessions.workshop().new_places(&new.id, &new.directory, &new.env);
        let places = places.map_err(SessionError::from)?;
        let home = git::open(&places.project)?;
        let shared =
            home.commondir().canonicalize().map_err(WorktreeError::at(home.commondir()))?;
        self.alone_in(&shared, || {
            if let Some(row) = store.session(&new.id)? {
                return Ok(row);
            }
            let worktree = self.plan(&new.id, &places, &home, &shared)?;
            store.add_worktree(&worktree)?;
            let made = disk::make(&worktree, places.main_project()).and_then(|()| {
                // Git has no directory that is empty or ignored.
                let inner = places.cwd.strip_prefix(&places.project).unwrap_or(Path::new(""));
                new.directory = worktree.path.join(inner);
                fs::create_dir_all(&new.directory).map_err(WorktreeError::at(&new.directory))?;
                Ok(sessions.create(new)?)
            });
            self.conclude(&worktree, &Action::Make)?;
            Ok(sessions.row(&made?.id)?)
        })
    }

    /// Runs `work` on the session's worktree, if it has one.
    pub fn with<T>(
        &self,
        id: &SessionId,
        work: impl FnOnce(&Worktree) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(seen) = self.site.store.worktree(id)? else { return Ok(None) };
        self.alone_in(&seen.repository, || {
            self.site.store.worktree(id)?.as_ref().map(work).transpose()
        })
    }

    pub fn merge(&self, worktree: &Worktree, message: Option<&str>) -> Result<Merge> {
        let home = git::open(&worktree.home)?;
        git::require_settled(&home)?;
        let work = self.commit(worktree, message)?;
        let Some(tip) = work.tip(&home)? else { return Ok(Merge::UpToDate) };
        let message = format!("Merge {}: {}", worktree.branch, self.subject(worktree, message)?);
        self.bring(worktree, &home, tip, &message)
    }

    pub fn update(&self, worktree: &Worktree) -> Result<Merge> {
        let tip = git::head(&git::open(&worktree.home)?)?.id();
        let checkout = self.commit(worktree, None)?.checkout;
        let checkout =
            checkout.ok_or_else(|| WorktreeError::NotARepository(worktree.path.clone()))?;
        self.bring(worktree, &checkout, tip, &format!("Bring {} up to date", worktree.branch))
    }

    /// Checks its branch out again if its directory is gone. Tells whether it was.
    pub fn restore(&self, worktree: &Worktree, source: &Path) -> Result<bool> {
        if worktree.path.exists() {
            return Ok(false);
        }
        self.begin(worktree, Action::Restore)?;
        disk::clear(worktree)?;
        disk::make(worktree, source)?;
        self.site.store.set_worktree_step(&worktree.session, None)?;
        Ok(true)
    }

    pub fn remove(&self, worktree: &Worktree) -> Result {
        self.begin(worktree, Action::Remove)?;
        self.conclude(worktree, &Action::Remove)
    }

    /// Cleans up after the last daemon, so that the user does not find a merge half-done.
    pub fn recover(&self) -> Result {
        let cut_off = self.site.store.worktrees_in_mid_step()?;
        cut_off.iter().try_for_each(|worktree| self.alone_in(&worktree.repository, || Ok(())))
    }

    fn alone_in<T>(&self, repository: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let lock = {
            let mut locks = self.locks.lock().unwrap_or_else(PoisonError::into_inner);
            locks.entry(repository.into()).or_default().clone()
        };
        let _held = lock.lock().unwrap_or_else(PoisonError::into_inner);
        for worktree in self.site.store.worktrees_in_mid_step()? {
            // It is tried again next time, and must not stop work on the others.
            if let Some(step) = worktree.step.as_ref().filter(|_| worktree.repository == repository)
                && let Err(error) = self.clean_up(&worktree, step)
            {
                tracing::warn!(session = %worktree.session, "cannot mend its worktree: {error}");
            }
        }
        work()
    }

    fn clean_up(&self, worktree: &Worktree, step: &Step) -> Result {
        let began = SystemTime::UNIX_EPOCH + Duration::from_millis(step.began_at.unsigned_abs());
        let is_stale = |taken| taken + CLOCK_SLACK >= began && taken < self.started;
        match &step.action {
            Action::Make | Action::Restore | Action::Remove => {
                disk::unlock_branch(worktree, &is_stale)?
            }
            Action::Advance { checkout, .. } if checkout.exists() => {
                disk::unlock_checkout(&git::open(checkout)?, &is_stale)?
            }
            Action::Advance { .. } => {}
        }
        self.conclude(worktree, &step.action)
    }

    fn begin(&self, worktree: &Worktree, action: Action) -> Result {
        let step = Step { began_at: now(), action };
        Ok(self.site.store.set_worktree_step(&worktree.session, Some(&step))?)
    }

    /// Makes things whole after `action`, however far it got.
    fn conclude(&self, worktree: &Worktree, action: &Action) -> Result {
        let store = &self.site.store;
        match action {
            Action::Make if store.session(&worktree.session)?.is_some() => {}
            Action::Restore => disk::clear(worktree)?,
            Action::Make | Action::Remove => {
                disk::wipe(worktree)?;
                return Ok(store.forget_worktree(worktree)?);
            }
            Action::Advance { checkout, from, to } if checkout.exists() => {
                let checkout = git::open(checkout)?;
                let commit = |id| checkout.revparse_single(id).map(|commit| commit.id());
                Advance::new(&checkout, commit(from)?, commit(to)?)?.take_back()?;
            }
            Action::Advance { .. } => {}
        }
        Ok(store.set_worktree_step(&worktree.session, None)?)
    }

    fn plan(
        &self,
        id: &SessionId,
        places: &Places,
        home: &Repository,
        shared: &Path,
    ) -> Result<Worktree> {
        let folders = self.site.home.path().join(WORKTREES);
        // A branch in a directory of its own is one that a sandbox can open apart from the others.
        let branch = |folder: &str| format!("{folder}/work");
        // The short id, unless that is taken.
        let mut folder = format!("qcr-{id:.8}");
        if folders.join(&folder).exists()
            || shared.join("worktrees").join(&folder).exists()
            || git::tip(home, &folder)?.is_some()
            || git::tip(home, &branch(&folder))?.is_some()
        {
            folder = format!("{folder}-{}", qcr_core::id::random_hex(8));
        }
        // Some tools go by the name of the project's directory.
        let name = places.main_project().file_name().unwrap_or("project".as_ref());
        Ok(Worktree {
            session: id.clone(),
            path: folders.join(&folder).join(&*name.to_string_lossy()),
            repository: shared.into(),
            home: places.project.clone(),
            home_branch: git::branch(home)?,
            branch: branch(&folder),
            base: git::head(home)?.id().to_string(),
            step: Some(Step { began_at: now(), action: Action::Make }),
        })
    }

    /// Commits all that is in the worktree.
    fn commit<'a>(&self, worktree: &'a Worktree, message: Option<&str>) -> Result<Work<'a>> {
        // Its files are then no longer the session's work.
        if let Some(Step { action: Action::Remove, .. }) = worktree.step {
            return Err(WorktreeError::NoWorktree);
        }
        let work = Work::open(worktree)?;
        if let Some(checkout) = &work.checkout {
            // The session's own git commands died with the last daemon too.
            disk::unlock_checkout(checkout, &|taken| taken < self.started)?;
            let subject = self.subject(worktree, message)?;
            git::commit_all(checkout, message.unwrap_or(&subject))?;
        }
        Ok(work)
    }

    fn subject(&self, worktree: &Worktree, message: Option<&str>) -> Result<String> {
        let title = self.site.store.session(&worktree.session)?.map(|row| row.summary.title);
        let given = message.and_then(|message| message.lines().next()).map(String::from);
        let subject = given.or(title).filter(|subject| !subject.is_empty());
        Ok(subject.unwrap_or_else(|| format!("Work of session {:.8}", worktree.session)))
    }

    /// Merges the commit `theirs` into a checkout.
    fn bring(
        &self,
        worktree: &Worktree,
        into: &Repository,
        theirs: Oid,
        message: &str,
    ) -> Result<Merge> {
        let (checkout, from) = (git::workdir(into)?.to_owned(), git::head(into)?.id());
        let to = match git::combine(into, from, theirs, message)? {
            Combined::UpToDate => return Ok(Merge::UpToDate),
            Combined::Conflict(files) => return Ok(Merge::Conflict { files }),
            Combined::Commit(commit) => commit,
        };
        let advance = Advance::new(into, from, to)?;
        let files = advance.beyond_us()?;
        if !files.is_empty() {
            return Err(WorktreeError::NeedsGit { worktree: worktree.path.clone(), files });
        }
        let files = advance.in_the_way()?;
        if !files.is_empty() {
            return Err(WorktreeError::InTheWay { checkout, files });
        }
        git::wait_for_index(into)?;
        let action = Action::Advance { checkout, from: from.to_string(), to: to.to_string() };
        self.begin(worktree, action.clone())?;
        let performed = advance.perform(message);
        performed.and(self.conclude(worktree, &action))?;
        Ok(Merge::Merged { commit: to.to_string(), files: advance.files() })
    }
}
