//! A checkout and a branch of its own for a session.
//!
//! Worktrees lie under `QCR_HOME`, where no search of the project finds them. The checkout that one
//! was made from is its *home*. Every operation is safe to repeat after a crash: see `steps`.

mod checkout;
mod disk;
mod error;
mod git;
mod ignored;
mod keeper;
mod steps;
mod work;

use std::sync::Arc;

use qcr_core::id::SessionId;
use qcr_core::listener::Listener;
use qcr_core::state::Status;
use qcr_store::{Row, Worktree};

use self::error::Result;
pub use self::error::WorktreeError;
use self::steps::Steps;
pub use self::work::Change;
use self::work::Work;
use crate::sessions::{NewSession, Part, SessionError};
use crate::site::Site;

pub struct Worktrees(Arc<Steps>);

#[derive(Debug)]
pub enum Merge {
    UpToDate,
    Merged {
        commit: String,
        files: Vec<String>,
    },
    /// No file has changed on either side.
    Conflict {
        files: Vec<String>,
    },
}

/// How a person asks for a merge.
pub struct Request {
    pub message: Option<String>,
    /// The branch that the home must be on, if not the one that the worktree started from.
    pub into: Option<String>,
    pub while_at_work: bool,
}

impl Worktrees {
    pub fn new(site: Site) -> Self {
        Self(Arc::new(Steps::new(site)))
    }

    pub async fn run(self: Arc<Self>) {
        // Usually there is nothing to do, and then no thread is needed.
        if self.0.site.store.worktrees_in_mid_step().is_ok_and(|cut_off| cut_off.is_empty()) {
            return;
        }
        if let Err(error) = self.blocking(Steps::recover).await {
            tracing::warn!("cannot recover worktrees: {error}");
        }
    }

    /// Like `Sessions::create`, in a fresh worktree of the checkout that holds `new.directory`.
    pub async fn create(&self, new: NewSession) -> Result<Row> {
        self.blocking(|steps| steps.create(new)).await
    }

    /// The worktree that was made for this session.
    pub fn of(&self, id: &SessionId) -> Result<Option<Worktree>> {
        Ok(self.0.site.store.worktree(id)?)
    }

    /// The worktree that this session works in. A fork shares its original's.
    pub fn around(&self, id: &SessionId) -> Result<Worktree> {
        let project = self.0.site.link.sessions()?.row(id)?.summary.project;
        self.0.site.store.worktree_at(&project)?.ok_or(WorktreeError::NoWorktree)
    }

    pub fn all(&self) -> Result<Vec<Worktree>> {
        Ok(self.0.site.store.worktrees()?)
    }

    /// Commits all that is in the worktree, and merges it into whichever branch its home is on.
    pub async fn merge(&self, id: &SessionId, message: Option<String>) -> Result<Merge> {
        let merged = self.with(id, move |steps, it| steps.merge(it, message.as_deref())).await?;
        merged.ok_or(WorktreeError::NoWorktree)
    }

    /// The same, but it refuses what a person may have overlooked.
    pub async fn merge_with_care(&self, id: &SessionId, request: Request) -> Result<Merge> {
        if !request.while_at_work && self.is_at_work(id)? {
            return Err(WorktreeError::AtWork(format!("{id:.8}")));
        }
        let merge = move |steps: &Steps, worktree: &Worktree| {
            let name = |branch: Option<String>| branch.unwrap_or_else(|| "HEAD".into());
            let home = worktree.home.clone();
            let found = name(git::branch(&git::open(&home)?)?);
            match (request.into, name(worktree.home_branch.clone())) {
                (Some(expected), _) if expected != found => {
                    Err(WorktreeError::NotCheckedOut { home, expected, found })
                }
                (None, expected) if expected != found => {
                    Err(WorktreeError::OtherBranch { home, expected, found })
                }
                _ => steps.merge(worktree, request.message.as_deref()),
            }
        };
        self.with(&self.around(id)?.session, merge).await?.ok_or(WorktreeError::NoWorktree)
    }

    /// Commits all that is in the worktree, and merges its home's newer commits into it.
    pub async fn update(&self, id: &SessionId) -> Result<Merge> {
        self.with(id, Steps::update).await?.ok_or(WorktreeError::NoWorktree)
    }

    pub async fn changes(&self, id: &SessionId) -> Result<Vec<Change>> {
        let changes = self.with(id, |_, worktree| Work::open(worktree)?.changes()).await?;
        changes.ok_or(WorktreeError::NoWorktree)
    }

    pub async fn has_unmerged_work(&self, id: &SessionId) -> Result<bool> {
        Ok(self.with(id, |_, worktree| Work::open(worktree)?.is_unmerged()).await? == Some(true))
    }

    /// Tells whether it is gone, now or from before.
    pub async fn remove_if_merged(&self, id: &SessionId) -> Result<bool> {
        match self.with(id, |steps, worktree| remove(steps, worktree, false)).await {
            Err(WorktreeError::Unmerged { .. } | WorktreeError::Ignored { .. }) => Ok(false),
            removed => removed.map(|_| true),
        }
    }

    /// Takes an idle session's worktree from it. With `force`, unmerged work goes too.
    pub async fn release(&self, id: &SessionId, force: bool) -> Result {
        if self.is_at_work(id)? {
            return Err(SessionError::Busy(format!("{id:.8}")).into());
        }
        self.with(id, move |steps, worktree| remove(steps, worktree, force)).await.map(drop)
    }

    fn is_at_work(&self, id: &SessionId) -> Result<bool> {
        Ok(self.0.site.link.sessions()?.row(id)?.summary.status() != Status::Idle)
    }

    async fn with<T: Send + 'static>(
        &self,
        id: &SessionId,
        work: impl FnOnce(&Steps, &Worktree) -> Result<T> + Send + 'static,
    ) -> Result<Option<T>> {
        let id = id.clone();
        self.blocking(move |steps| steps.with(&id, |worktree| work(steps, worktree))).await
    }

    /// A caller that is cancelled does not cut `work` short.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Steps) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let steps = self.0.clone();
        let done = tokio::task::spawn_blocking(move || work(&steps)).await;
        done.map_err(|_| SessionError::Crashed)?
    }
}

impl Part for Worktrees {
    fn listener(self: Arc<Self>) -> Option<Box<dyn Listener>> {
        Some(Box::new(keeper::Keeper(self)))
    }

    fn reason_to_keep(&self, row: &Row) -> std::result::Result<Option<&'static str>, SessionError> {
        match self.0.with(&row.id, require_nothing_to_lose) {
            Ok(_) => Ok(None),
            Err(WorktreeError::Unmerged { .. }) => Ok(Some("has unmerged work in its worktree")),
            Err(WorktreeError::Ignored { .. }) => Ok(Some("has ignored files in its worktree")),
            Err(error) => Err(error.into()),
        }
    }

    fn before_delete(&self, row: &Row) -> std::result::Result<(), SessionError> {
        self.0.with(&row.id, |worktree| remove(&self.0, worktree, false))?;
        Ok(())
    }
}

/// Another session that works in it keeps it.
fn remove(steps: &Steps, worktree: &Worktree, force: bool) -> Result {
    if steps.site.store.pass_worktree_on(worktree)? {
        return Ok(());
    }
    if !force {
        require_nothing_to_lose(worktree)?;
    }
    steps.remove(worktree)
}

fn require_nothing_to_lose(worktree: &Worktree) -> Result {
    let (id, path) = (format!("{:.8}", worktree.session), worktree.path.clone());
    let checkout = match Work::open(worktree) {
        Ok(work) if !work.is_unmerged()? => work.checkout,
        // Files that git no longer knows may be anyone's work.
        Ok(_) | Err(WorktreeError::NotARepository(_)) => {
            return Err(WorktreeError::Unmerged { id, path });
        }
        Err(error) => return Err(error),
    };
    let files = checkout.map(|checkout| ignored::unique(&checkout, &worktree.home));
    let files = files.transpose()?.unwrap_or_default();
    if files.is_empty() { Ok(()) } else { Err(WorktreeError::Ignored { id, path, files }) }
}
