//! The daemon's life: start, serve, and exit when told to or when idle.

mod start;
mod upkeep;

use std::fs::File;
use std::io;
use std::os::unix::net::UnixListener;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use listenfd::ListenFd;
use qcr_core::settings::DaemonSettings;
use qcr_core::toolbox::Toolbox;
use qcr_proto::{Home, make_private_dir};
use qcr_store::Store;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::activity::Count;
use crate::args::Args;
use crate::error::DaemonError;
use crate::grpc;
use crate::parts::Parts;
use crate::process::exit::{Exit, START_AGAIN};
use crate::process::lock::Lock;
use crate::process::signals::{exit_on_signals, exit_with_stdin};
use crate::process::socket::Socket;
use crate::process::threads::Threads;
use crate::process::{detach, logging, memory};
use crate::restart::Restarts;
use crate::sessions::Sessions;

/// Sessions only have to save their streamed text.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(3);
/// Tasks are only dropped, and clients are waiting for the next daemon.
const LAST_TASKS_LIMIT: Duration = Duration::from_millis(300);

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
