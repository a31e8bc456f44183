//! Commands that run on after the call that started them.
//!
//! [`Jobs`] holds those of all sessions. The daemon takes its [`News`] to them.

mod job;
mod output;
mod telling;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::join_all;
use qcr_core::event::Input;
use qcr_core::id::{InputId, SessionId};
use qcr_core::tool::{Context, ToolError};
use qcr_exec::Running;
use tokio::sync::{mpsc, oneshot};

pub use self::job::{Job, Origin, Progress, State};
pub use self::output::{Excerpt, Printed};
use crate::support::command::Command;

const MAX_RUNNING_PER_SESSION: usize = 32;
/// Of all sessions together. Their output files stay.
const MAX_ENDED: usize = 100;

pub struct Jobs {
    /// The oldest first.
    all: Mutex<Vec<Arc<Job>>>,
    news: mpsc::UnboundedSender<News>,
    unread: tokio::sync::Mutex<mpsc::UnboundedReceiver<News>>,
}

pub enum News {
    Started(Arc<Job>),
    /// With a report for its session, unless the model knows.
    Ended(Arc<Job>, Option<Input>),
    /// The model has seen an end whose report may still be queued. It waits until `done` is dropped.
    Seen {
        session: SessionId,
        report: InputId,
        done: oneshot::Sender<()>,
    },
}

impl Default for Jobs {
    fn default() -> Self {
        let (news, unread) = mpsc::unbounded_channel();
        Self { all: Mutex::default(), news, unread: unread.into() }
    }
}

impl Jobs {
    /// It never gives `None`.
    pub async fn next_news(&self) -> Option<News> {
        self.unread.lock().await.recv().await
    }

    /// Those of one session, or all.
    pub fn list(&self, session: Option<&SessionId>) -> Vec<Arc<Job>> {
        let all = self.all();
        all.iter().filter(|job| session.is_none_or(|id| job.session == *id)).cloned().collect()
    }

    /// From now on, the end of any job that the session has starts no turn.
    pub fn mute(&self, session: &SessionId) {
        self.list(Some(session)).iter().for_each(|job| job.muted.store(true, Ordering::Relaxed));
    }

    /// Stops and forgets the jobs of one session, or all. They are off the list at once, and the
    /// future returns when their processes are gone.
    pub fn remove(&self, session: Option<&SessionId>) -> impl Future<Output = ()> + use<> {
        let is_meant = |job: &mut Arc<Job>| session.is_none_or(|id| job.session == *id);
        let removed: Vec<_> = self.all().extract_if(.., is_meant).collect();
        async move {
            join_all(removed.iter().map(|job| job.stop())).await;
        }
    }

    pub(crate) fn check_room(&self, cx: &Context) -> Result<(), ToolError> {
        let running = self.list(Some(&cx.session)).iter().filter(|job| job.is_running()).count();
        if running < MAX_RUNNING_PER_SESSION {
            return Ok(());
        }
        Err(ToolError::Failed(format!(
            "{running} background jobs are running, which is the limit. Stop one with the Job tool"
        )))
    }

    /// Makes a job of what `command` has running, which is killed on an error. Gives the job's id.
    pub(crate) fn adopt(
        self: &Arc<Self>,
        running: Running,
        origin: Origin,
        command: &Command,
        cx: &Context,
    ) -> Result<String, ToolError> {
        self.check_room(cx)?;
        let (jobs, job) = (self.clone(), Arc::new(Job::new(command, cx)?));
        let id = job.id.clone();
        self.all().push(job.clone());
        self.announce(News::Started(job.clone()));
        tokio::spawn(async move {
            job.follow(running, origin).await;
            jobs.report(&job).await;
            jobs.forget_oldest();
        });
        Ok(id)
    }

    fn forget_oldest(&self) {
        let mut all = self.all();
        let ended =
            all.iter().enumerate().filter_map(|(at, job)| Some((job.progress().ended_at?, at)));
        let ended: Vec<_> = ended.collect();
        if let Some((_, at)) = ended.iter().min().filter(|_| ended.len() > MAX_ENDED) {
            all.remove(*at);
        }
    }

    fn announce(&self, news: News) {
        // Sending fails only without a receiver, and `self` has it.
        self.news.send(news).ok();
    }

    fn all(&self) -> MutexGuard<'_, Vec<Arc<Job>>> {
        self.all.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
