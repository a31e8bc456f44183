//! The daemon's life: start, serve, and exit when told to or when idle.

use std::fs::File;
use std::io;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use listenfd::ListenFd;
use qcr_core::settings::{self, DaemonSettings};
use qcr_core::toolbox::Toolbox;
use qcr_proto::{Home, make_private_dir};
use qcr_store::Store;
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::activity::Count;
use crate::args::Args;
use crate::error::DaemonError;
use crate::grpc;
use crate::parts::Parts;
use crate::process::exit::{Exit, START_AGAIN};
use crate::process::lock::{Lock, Note};
use crate::process::socket::{Connection, Socket, remove};
use crate::process::threads::Threads;
use crate::process::{detach, logging, memory};
use crate::restart::Restarts;
use crate::sessions::{Environments, Link, Recovery, Sessions, Workshop};
use crate::site::Site;

const HEARTBEAT: Duration = Duration::from_secs(15);
/// Sessions only have to save their streamed text.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(3);
/// Tasks are only dropped, and clients are waiting for the next daemon.
const LAST_TASKS_LIMIT: Duration = Duration::from_millis(300);
/// A daemon that starts later than this after the last made way is no longer its successor.
const HAND_OVER_LIMIT: Duration = Duration::from_secs(5 * 60);

/// Adds tools to the built-in ones.
pub type MoreTools = fn(Toolbox) -> Toolbox;

struct Daemon {
    /// Holds the socket, the lock and the database. It differs from the user's home when ephemeral.
    state: Home,
    lock: Lock,
    settings: DaemonSettings,
    store: Arc<Store>,
    sessions: Arc<Sessions>,
    parts: Parts,
    connections: Count,
    duties: Count,
}

pub fn run(args: &Args, more_tools: MoreTools) -> Result<ExitCode, DaemonError> {
    if args.detach {
        detach::leave_caller()?;
    } else if args.service {
        detach::lead_session();
    }
    // It changes the environment, so it comes before any thread.
    let passed = ListenFd::from_env().take_unix_listener(0)?;
    let home = Home::from_env()?;
    let state = args.ephemeral.as_deref().map_or_else(|| Ok(home.clone()), Home::at)?;
    make_private_dir(state.path()).map_err(DaemonError::at(state.path()))?;
    let acquire = if args.take_over { Lock::inherit } else { Lock::try_acquire };
    let Some(lock) = acquire(&state.lock_file()).map_err(DaemonError::at(&state.lock_file()))?
    else {
        // Clients race to start a daemon, and to them any winner will do.
        return if args.detach {
            Ok(ExitCode::SUCCESS)
        } else {
            Err(DaemonError::AlreadyRunning(state.path().into()))
        };
    };
    logging::start(&state.log_file()).map_err(DaemonError::at(&state.log_file()))?;
    detach::allow_many_descriptors()?;

    let threads = Threads::start()?;
    let turns = threads.turns.handle().clone();
    let result = threads.doors.block_on(serve(args, home, state, lock, passed, more_tools, turns));
    if !args.service
        && let Ok((Exit::Restart(Some(path)), lock)) = result
    {
        // Nothing of this daemon may still be at work when the next one starts.
        threads.stop(LAST_TASKS_LIMIT);
        lock.pass_on(&path).map_err(|source| DaemonError::Successor { path, source })?;
        return Ok(ExitCode::SUCCESS);
    }
    // Open connections close only with the process, so a client that waits for that sees it gone.
    std::mem::forget(threads);
    let restarts = matches!(result?.0, Exit::Restart(Some(_)));
    Ok(if restarts { START_AGAIN.into() } else { ExitCode::SUCCESS })
}

async fn serve(
    args: &Args,
    home: Home,
    state: Home,
    lock: Lock,
    passed: Option<UnixListener>,
    more_tools: MoreTools,
    turns: Handle,
) -> Result<(Exit, Lock), DaemonError> {
    let (exit, mut exits) = mpsc::unbounded_channel();
    exit_on_signals(&exit)?;
    // Listening comes first, so that clients queue up behind a slow start and do not give up on it.
    let socket = Socket::inherit_or_bind(&state.socket(), passed)
        .map_err(DaemonError::at(&state.socket()))?;
    let (daemon, mut note) =
        Daemon::start(&home, state, lock, args.ephemeral.is_some(), more_tools, turns)?;
    daemon.sessions.recovered().await;
    daemon.parts.start();
    if args.ephemeral.is_some() {
        exit_with_stdin(exit.clone())?;
    }
    if args.detach {
        detach::signal_ready()?;
    }
    tracing::info!(pid = note.pid, "qcrd {} started", args.release);

    let steps = daemon.sessions.steps().clone();
    let restarts = Restarts::new(args.release, args.service_program(), steps, exit);
    let (incoming, accepted) = mpsc::unbounded_channel();
    let accepted = UnboundedReceiverStream::new(accepted);
    let mut server = tokio::spawn(grpc::serve(
        accepted,
        daemon.sessions.clone(),
        daemon.parts.clone(),
        daemon.connections.clone(),
        restarts,
    ));
    let mut socket = socket;
    socket.watch();
    let why = tokio::select! {
        why = exits.recv() => why.unwrap_or(Exit::Stop),
        () = daemon.idle(), if !args.service => Exit::Idle,
        result = daemon.accept(&mut socket, incoming) => result.map(|()| Exit::HomeRemoved)?,
        result = &mut server => result.map_err(io::Error::other)?.map(|()| Exit::Stop)?,
        () = daemon.store.keep_synced() => Exit::Stop,
        () = daemon.sessions.relay_jobs(daemon.state.path().join("jobs")) => Exit::Stop,
        () = daemon.keep_beating() => Exit::Stop,
        () = memory::give_back_at_rest(daemon.sessions.working().clone()) => Exit::Stop,
    };

    tracing::info!("exiting: {why:?}");
    let marker = daemon.state.stopped_marker();
    if why == Exit::Stop
        && let Err(error) = File::create(&marker)
    {
        tracing::warn!("attached clients may start a new daemon: {}: {error}", marker.display());
    }
    socket.close()?;
    daemon.parts.serve.hang_up().await;
    if tokio::time::timeout(SHUTDOWN_LIMIT, daemon.sessions.shut_down()).await.is_err() {
        tracing::warn!("some sessions did not stop in time; the next start recovers them");
    }
    qcr_exec::end_orphans(qcr_exec::daemon_mark());
    if args.ephemeral.is_some() {
        std::fs::remove_dir_all(daemon.state.path())
            .map_err(DaemonError::at(daemon.state.path()))?;
        return Ok((Exit::Stop, daemon.lock));
    }
    (note.mark, note.made_way) = (None, matches!(why, Exit::Restart(_)));
    if note.made_way
        && let Err(error) = daemon.sessions.environments().hand_over()
    {
        tracing::warn!("resting sessions lose their environments: {error}");
    }
    daemon.lock.write(&note)?;
    daemon.store.checkpoint()?;
    Ok((why, daemon.lock))
}

impl Daemon {
    fn start(
        home: &Home,
        state: Home,
        lock: Lock,
        ephemeral: bool,
        more_tools: MoreTools,
        turns: Handle,
    ) -> Result<(Self, Note), DaemonError> {
        let lock_file = state.lock_file();
        let (before, last_beat) = lock.predecessor().map_err(DaemonError::at(&lock_file))?;
        if let Some(mark) = &before.mark {
            let ended = qcr_exec::end_orphans(mark);
            tracing::warn!(
                "the last daemon did not exit cleanly; ended {ended} processes that it left"
            );
        }
        let store = Arc::new(Store::open(&state.database())?);
        // Shells disagree on XDG_RUNTIME_DIR, so stay where the waiting environments are.
        let runtime_dir = before.runtime_dir.filter(|dir| dir.is_dir()).unwrap_or_else(runtime_dir);
        let mark = Some(qcr_exec::daemon_mark().into());
        let note = Note {
            pid: std::process::id(),
            mark,
            runtime_dir: Some(runtime_dir.clone()),
            made_way: false,
        };
        lock.write(&note).map_err(DaemonError::at(&lock_file))?;
        remove(&state.stopped_marker()).map_err(DaemonError::at(&state.stopped_marker()))?;

        // Whoever starts a turn is told what is wrong with the file. Lists and answers still work.
        let user = settings::load_user(&home.path().join("settings.json"));
        let settings =
            user.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default().daemon;
        qcr_exec::hide_from_sandboxes(&[state.path(), &runtime_dir]);
        let environments =
            Environments::new(store.clone(), (!ephemeral).then_some(runtime_dir), state.digest());
        if before.made_way
            && let Err(error) = environments.take_over()
        {
            tracing::warn!("resting sessions have lost their environments: {error}");
        }
        let (link, duties) = (Link::default(), Count::default());
        let parts = Parts::new(&Site {
            home: home.clone(),
            state: state.clone(),
            store: store.clone(),
            link: link.clone(),
            duties: duties.clone(),
        });
        let workshop = |add_tools: &dyn Fn(Toolbox) -> Toolbox, listeners| {
            Workshop::new(
                home.path(),
                state.path(),
                |tools| more_tools(add_tools(tools)),
                listeners,
            )
        };
        let recovery = Recovery {
            last_beat: epoch_ms(last_beat),
            within: Duration::from_secs(settings.auto_resume_seconds),
            planned: before.made_way && last_beat.elapsed().is_ok_and(|age| age < HAND_OVER_LIMIT),
        };
        let sessions = Sessions::new(
            store.clone(),
            environments,
            (link, parts.all()),
            workshop,
            recovery,
            turns,
        );
        sessions.resume_running()?;
        Ok((
            Self {
                state,
                lock,
                settings,
                store,
                sessions,
                parts,
                connections: Count::default(),
                duties,
            },
            note,
        ))
    }

    /// Accepts connections until the home is removed, making the socket again whenever it is lost.
    async fn accept(
        &self,
        socket: &mut Socket,
        incoming: mpsc::UnboundedSender<Connection>,
    ) -> Result<(), DaemonError> {
        loop {
            while let Some(connection) = socket.accept(&self.connections).await {
                incoming.send(connection).map_err(|_| io::Error::other("the server is gone"))?;
            }
            if !self.lock.is_in_place() {
                return Ok(());
            }
            tracing::warn!("the socket was removed; making it again");
            *socket = Socket::bind(socket.path()).map_err(DaemonError::at(&self.state.socket()))?;
            socket.watch();
        }
    }

    /// Returns once nobody has been connected, no session at work and nothing scheduled or served, for the idle time.
    async fn idle(&self) {
        let (connections, working) = (&self.connections, self.sessions.working());
        if self.settings.idle_exit_seconds == 0 {
            return std::future::pending().await;
        }
        loop {
            tokio::join!(connections.none(), working.none(), self.duties.none());
            tokio::select! {
                biased;
                () = connections.some() => {}
                () = working.some() => {}
                () = self.duties.some() => {}
                () = tokio::time::sleep(Duration::from_secs(self.settings.idle_exit_seconds)) => return,
            }
        }
    }

    async fn keep_beating(&self) {
        loop {
            self.sessions.working().some().await;
            if let Err(error) = self.lock.beat() {
                tracing::warn!("cannot touch the lock file: {error}");
            }
            tokio::time::sleep(HEARTBEAT).await;
        }
    }
}

/// A private directory that a reboot empties, in memory where the system has such a place.
fn runtime_dir() -> PathBuf {
    let in_memory = [dirs::runtime_dir(), Some("/dev/shm".into())];
    let base = in_memory.into_iter().flatten().find(|dir| is_writable(dir));
    base.unwrap_or_else(std::env::temp_dir)
        .join(format!("qcr-{}", rustix::process::geteuid().as_raw()))
}

fn is_writable(directory: &Path) -> bool {
    rustix::fs::access(directory, rustix::fs::Access::WRITE_OK).is_ok()
}

fn epoch_ms(time: SystemTime) -> i64 {
    jiff::Timestamp::try_from(time).map_or(0, jiff::Timestamp::as_millisecond)
}

/// Catching a signal also spares commands from inheriting it as ignored, as under `nohup`.
fn exit_on_signals(exit: &mpsc::UnboundedSender<Exit>) -> io::Result<()> {
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::quit()] {
        let (mut signal, exit) = (signal(kind)?, exit.clone());
        tokio::spawn(async move { signal.recv().await.and_then(|()| exit.send(Exit::Stop).ok()) });
    }
    // Caught and not acted on. A file size limit then shows as a failed save, like a full disk.
    for kind in [SignalKind::hangup(), SignalKind::from_raw(libc::SIGXFSZ)] {
        drop(signal(kind)?);
    }
    Ok(())
}

fn exit_with_stdin(exit: mpsc::UnboundedSender<Exit>) -> io::Result<()> {
    let wait = move || {
        if let Err(error) = io::copy(&mut io::stdin(), &mut io::sink()) {
            tracing::warn!("cannot read standard input: {error}");
        }
        exit.send(Exit::Stop).ok()
    };
    std::thread::Builder::new().spawn(wait).map(drop)
}
