//! The daemon as the screens use it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use futures_util::{Stream, stream};
use qcr_client::{Client, Error, Rpc, Shell};
use qcr_proto::v1::{
    AnswerRequest, CreateSessionRequest, Event, GetSessionRequest, InputKind, ListEventsRequest,
    PreviewSessionRequest, PreviewSessionResponse, PromptRequest, Session, SessionOptions,
};
use rust_i18n::t;
use tokio::sync::Notify;
use tonic::{Code, Response, Status};

use crate::Limits;

/// How often a lost stream is tried again. Someone else may start the daemon at any time.
const RETRY_INTERVAL: Duration = Duration::from_secs(2);

pub type Result<T> = std::result::Result<T, Error>;

/// `call!(daemon.ask, sessions.cancel, request)` sends one RPC.
macro_rules! call {
    ($daemon:ident.$how:ident, $service:ident.$method:ident, $request:expr) => {
        $daemon.$how($request, |rpc, request| async move { rpc.$service().$method(request).await })
    };
}
pub(crate) use call;

#[derive(Clone)]
pub struct Daemon {
    pub client: Client,
    /// The shell that started this program, for the sessions that it makes.
    pub shell: Rc<Shell>,
    /// Each of those gets a worktree of its own.
    pub makes_worktrees: bool,
    limits: Rc<RefCell<Limits>>,
    woken: Rc<Notify>,
}

impl Daemon {
    pub fn new(client: Client, shell: Shell, limits: Limits) -> Self {
        let (shell, limits) = (Rc::new(shell), Rc::new(limits.into()));
        Self { client, shell, makes_worktrees: false, limits, woken: Rc::default() }
    }

    /// Sends an input, under this window's limits if it is work for the model.
    pub async fn prompt(&self, mut request: PromptRequest) -> Result<()> {
        let is_work = !matches!(request.kind(), InputKind::Command | InputKind::Compact);
        if is_work {
            let limits = self.limits.borrow();
            (request.budget, request.until) = (limits.budget, limits.until.clone());
        }
        call!(self.ask, sessions.prompt, request).await?;
        self.limits.borrow_mut().until.take_if(|_| is_work);
        Ok(())
    }

    /// Sends a call that leaves a stopped daemon stopped.
    pub async fn look<Q: Clone, A, F>(&self, request: Q, send: impl Fn(Rpc, Q) -> F) -> Result<A>
    where
        F: Future<Output = std::result::Result<Response<A>, Status>>,
    {
        self.client.call(request, send).await
    }

    /// Sends a call that the user asked for, which is reason enough to start a stopped daemon.
    pub async fn ask<Q: Clone, A, F>(&self, request: Q, send: impl Fn(Rpc, Q) -> F) -> Result<A>
    where
        F: Future<Output = std::result::Result<Response<A>, Status>>,
    {
        match self.client.call(request.clone(), &send).await {
            Err(Error::Stopped) => {
                self.client.wake().await?;
                self.woken.notify_waiters();
                self.client.call(request, send).await
            }
            result => result,
        }
    }

    /// Yields the results of `step` for as long as what it reads exists, with a pause after errors.
    pub fn repeat<T, S>(&self, step: S) -> impl Stream<Item = Result<T>> + use<T, S>
    where
        S: AsyncFnMut(&Self) -> Result<T>,
    {
        stream::unfold(Some((self.clone(), step, false)), |state| async {
            let (daemon, mut step, failed) = state?;
            if failed {
                tokio::select! {
                    () = daemon.woken.notified() => {}
                    () = tokio::time::sleep(RETRY_INTERVAL) => {}
                }
            }
            let result = step(&daemon).await;
            let error = result.as_ref().err();
            let is_gone = error.and_then(Error::code) == Some(Code::NotFound);
            let state = (!is_gone).then_some((daemon, step, error.is_some()));
            Some((result, state))
        })
    }

    /// Also applies the `language` setting, which comes with it.
    pub async fn preview(&self, options: SessionOptions) -> Result<PreviewSessionResponse> {
        let request = PreviewSessionRequest {
            directory: self.shell.directory.clone(),
            environment: Some(self.shell.environment.clone()),
            options: Some(options),
        };
        let preview = call!(self.ask, sessions.preview_session, request).await?;
        crate::locale::choose(&preview.language);
        Ok(preview)
    }

    pub async fn create(&self, session_id: String, options: SessionOptions) -> Result<Session> {
        let request = CreateSessionRequest {
            session_id,
            directory: self.shell.directory.clone(),
            environment: Some(self.shell.environment.clone()),
            options: Some(options),
            worktree: self.makes_worktrees,
        };
        Ok(call!(self.ask, sessions.create_session, request).await?.session.unwrap_or_default())
    }

    pub async fn session(&self, id: &str) -> Result<Session> {
        let request = GetSessionRequest { query: id.into() };
        Ok(call!(self.ask, sessions.get_session, request).await?.session.unwrap_or_default())
    }

    /// The page of events before the cursor `before`, or the last page for 0.
    pub async fn events(
        &self,
        session_id: &str,
        before: u64,
        page_size: u32,
    ) -> Result<Vec<Event>> {
        let request = ListEventsRequest { session_id: session_id.into(), before, page_size };
        Ok(call!(self.look, sessions.list_events, request).await?.events)
    }

    /// `with_environment` is for a pause that needs this shell's keys.
    pub async fn answer(&self, mut request: AnswerRequest, with_environment: bool) -> Result<()> {
        request.environment = with_environment.then(|| self.shell.environment.clone());
        call!(self.ask, sessions.answer, request).await.map(drop)
    }
}

/// Why a stream is down, for the user.
pub fn outage(error: &Error) -> String {
    match error {
        Error::Stopped => t!("daemon.stopped").into(),
        error => error.to_string(),
    }
}
