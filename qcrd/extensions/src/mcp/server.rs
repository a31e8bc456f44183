//! One server, and the task that keeps it running for as long as it is wanted.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Error;
use super::catalogue::Catalogue;
use super::connection::Connection;
use super::handler::Handler;
use super::transport::{Dialer, Link};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Starting a process takes milliseconds of the machine's, so a prompt's request goes out first.
const HEAD_START: Duration = Duration::from_millis(100);
/// A server that ran for this long starts its pauses afresh.
const STEADY: Duration = Duration::from_secs(30);
/// How long a server that has failed one call has to show that it is alive.
const PROBE_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub enum State {
    Starting,
    Ready(Arc<Ready>),
    /// It is tried again after a pause, unless it needs a sign-in.
    Failed(Error),
    /// For good: the next use makes a new [`Server`].
    Stopped,
}

pub struct Ready {
    pub connection: Connection,
    pub catalogue: Catalogue,
    /// A call failed, and no other is sent until the server is seen to be alive.
    doubted: AtomicBool,
}

/// Dropping it stops the server.
pub struct Server {
    pub dialer: Arc<Dialer>,
    pub created: Instant,
    state: watch::Receiver<State>,
    shared: Arc<Shared>,
}

struct Shared {
    usage: Mutex<Usage>,
    doubt: Notify,
    awaited: Notify,
}

struct Usage {
    last: Instant,
    calls: usize,
    stopped: bool,
    /// The latest demand for a sign-in.
    challenge: Option<String>,
}

/// Keeps a server from counting as idle.
struct Busy<'a>(&'a Shared);

impl Server {
    pub fn start(dialer: Dialer) -> Self {
        let (dialer, created) = (Arc::new(dialer), Instant::now());
        let (sender, state) = watch::channel(State::Starting);
        let usage = Usage { last: created, calls: 0, stopped: false, challenge: None };
        let shared =
            Arc::new(Shared { usage: usage.into(), doubt: Notify::new(), awaited: Notify::new() });
        let keeper = Keeper { dialer: dialer.clone(), state: sender, shared: shared.clone() };
        tokio::spawn(keeper.run());
        Self { dialer, created, state, shared }
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    pub fn is_stopped(&self) -> bool {
        self.shared.usage().stopped
    }

    /// Puts off its idle stop. False if it is too late for that.
    pub fn touch(&self) -> bool {
        let mut usage = self.shared.usage();
        usage.last = Instant::now();
        !usage.stopped
    }

    pub fn challenge(&self) -> Option<String> {
        self.shared.usage().challenge.clone()
    }

    /// Waits for a server that is starting.
    pub async fn ready(&self) -> Result<Arc<Ready>, Error> {
        self.shared.awaited.notify_one();
        let (mut state, limit) = (self.state.clone(), self.dialer.launch.startup);
        let settled = state.wait_for(|state| match state {
            State::Starting => false,
            State::Ready(ready) => !ready.doubted.load(Ordering::SeqCst),
            State::Failed(_) | State::Stopped => true,
        });
        match timeout(limit, settled).await.map_err(|_| Error::Timeout(limit))?.as_deref() {
            Ok(State::Ready(ready)) => Ok(ready.clone()),
            Ok(State::Failed(error)) => Err(error.clone()),
            _ => Err(Error::Lost("it was stopped".into())),
        }
    }

    /// Awaits requests made on `ready`. What fails is never sent again.
    pub async fn attend<T>(
        &self,
        ready: &Ready,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.shared.usage().calls += 1;
        let _busy = Busy(&self.shared);
        let result = work.await.map_err(|error| self.dialer.presentable(error));
        match &result {
            Err(Error::Timeout(_) | Error::Lost(_)) => {
                ready.doubted.store(true, Ordering::SeqCst);
                self.shared.doubt.notify_one();
            }
            Err(Error::Unauthorized(challenge)) => {
                self.shared.usage().challenge.clone_from(challenge);
            }
            _ => {}
        }
        result
    }
}

impl Shared {
    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn idle_for(&self, limit: Duration) {
        loop {
            let deadline = {
                let (mut usage, now) = (self.usage(), Instant::now());
                let deadline = if usage.calls > 0 { now } else { usage.last } + limit;
                usage.stopped = deadline <= now;
                if usage.stopped {
                    return;
                }
                deadline
            };
            sleep_until(deadline).await;
        }
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        let mut usage = self.0.usage();
        (usage.calls, usage.last) = (usage.calls - 1, Instant::now());
    }
}

struct Keeper {
    dialer: Arc<Dialer>,
    state: watch::Sender<State>,
    shared: Arc<Shared>,
}

impl Keeper {
    async fn run(self) {
        let mut link = None;
        tokio::select! {
            () = self.keep_up(&mut link) => {}
            () = self.shared.idle_for(self.dialer.launch.idle) => {}
            () = self.state.closed() => {}
        }
        self.state.send_replace(State::Stopped);
        if let Some(link) = link {
            link.close().await;
        }
    }

    /// Never returns.
    async fn keep_up(&self, link: &mut Option<Link>) {
        let (Dialer { launch, log, .. }, mut pause) = (&*self.dialer, FIRST_PAUSE);
        tokio::select! {
            () = sleep(HEAD_START) => {}
            () = self.shared.awaited.notified() => {}
        }
        loop {
            let began = Instant::now();
            let (was_ready, error) = match timeout(launch.startup, self.start()).await {
                Ok(Ok((new, connection))) => (true, self.watch(link.insert(new), connection).await),
                Ok(Err(error)) => (false, error),
                Err(_) => (false, Error::Timeout(launch.startup)),
            };
            let error = self.dialer.presentable(error);
            log.remark(format_args!("the server {error}"));
            if let Error::Unauthorized(challenge) = &error {
                self.shared.usage().challenge.clone_from(challenge);
            }
            let needs_login = matches!(error, Error::Unauthorized(_));
            let restarts = was_ready && !needs_login;
            self.state.send_replace(if restarts { State::Starting } else { State::Failed(error) });
            if let Some(link) = link.take()
                && let Some(ending) = link.close().await
            {
                log.remark(ending);
            }
            if needs_login {
                return std::future::pending().await;
            }
            if was_ready && began.elapsed() > STEADY {
                pause = FIRST_PAUSE;
            }
            log.remark(format_args!("starting it again in {pause:?}"));
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn start(&self) -> Result<(Link, Connection), Error> {
        let launch = &self.dialer.launch;
        let handler = Handler::new(&launch.project);
        let link = self.dialer.dial(&handler).await?;
        let (name, peer) = (launch.name().into(), link.peer().clone());
        let connection = Connection { name, peer, handler, limit: launch.timeout };
        self.publish(connection.clone()).await?;
        Ok((link, connection))
    }

    async fn publish(&self, connection: Connection) -> Result<(), Error> {
        let lister = Connection { limit: self.dialer.launch.startup, ..connection.clone() };
        let catalogue = Catalogue::fetch(&lister, &self.dialer.log).await?;
        let ready = Arc::new(Ready { connection, catalogue, doubted: false.into() });
        self.state.send_replace(State::Ready(ready));
        Ok(())
    }

    /// Keeps the catalogue fresh until the server is gone, and tells why it is.
    async fn watch(&self, link: &mut Link, connection: Connection) -> Error {
        let changes = async {
            if let Err(error) = connection.follow_changes().await {
                let error = self.dialer.presentable(error);
                self.dialer.log.remark(format_args!("asked to tell of changes, it {error}"));
            }
            std::future::pending().await
        };
        let refresh = async {
            loop {
                let limit = tokio::select! {
                    () = connection.handler.changed.notified() => self.dialer.launch.timeout,
                    () = self.shared.doubt.notified() => PROBE_LIMIT,
                };
                let listed = timeout(limit, self.publish(connection.clone())).await;
                if let Err(error) = listed.unwrap_or(Err(Error::Timeout(limit))) {
                    return error;
                }
                // A server may announce a change with every list.
                sleep(FIRST_PAUSE).await;
            }
        };
        tokio::select! {
            () = link.lost() => Error::Lost("it closed the connection".into()),
            error = refresh => error,
            never = changes => never,
        }
    }
}
