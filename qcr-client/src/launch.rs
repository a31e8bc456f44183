//! Reaching the daemon's socket, and starting a daemon when there is none.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use interprocess::local_socket::tokio::{Stream, prelude::*};
use interprocess::local_socket::{GenericFilePath, ToFsName};
use qcr_proto::Home;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use crate::Error;
use crate::service::Service;

const START_LIMIT: Duration = Duration::from_secs(4);

/// All that the daemon keeps of this process's environment. Sessions bring their own.
const DAEMON_VARIABLES: &[&str] =
    &["HOME", "QCR_DEBUG", "RUST_BACKTRACE", "TMPDIR", "XDG_RUNTIME_DIR"];

/// A private daemon whose sessions live in a temporary directory. It dies with this process.
pub struct Ephemeral {
    /// The daemon watches its standard input, which closes however this process ends.
    daemon: Child,
    state: Home,
}

impl Ephemeral {
    /// Starts one that takes settings and keys from `home`.
    pub async fn start(home: &Home) -> Result<Self, Error> {
        let directory = tempfile::Builder::new().prefix("qcr-").tempdir();
        let directory = directory.map_err(|error| Error::Start(error.to_string()))?;
        let state = Home::at(directory.path())?;
        let daemon = spawn(home, Some(state.path())).await?;
        // From here on the daemon removes it, also if this process is killed.
        drop(directory.keep());
        Ok(Self { daemon, state })
    }

    /// Where to connect.
    pub fn home(&self) -> &Home {
        &self.state
    }

    /// Ends the daemon and waits until it has cleaned up.
    pub async fn stop(mut self) -> io::Result<()> {
        // `wait` closes standard input first.
        self.daemon.wait().await?;
        // Only a daemon that crashed leaves it.
        if self.state.path().exists() { std::fs::remove_dir_all(self.state.path()) } else { Ok(()) }
    }
}

/// Connects to a running daemon; `None` if there is none.
pub(crate) async fn connect_if_running(home: &Home) -> Result<Option<Stream>, Error> {
    // systemd would take a connection as the order to start it.
    if home.stopped_marker().exists() && Service::installed(home).is_some() {
        return Ok(None);
    }
    connect(home).await
}

async fn connect(home: &Home) -> Result<Option<Stream>, Error> {
    let path = home.socket();
    match open(&path).await {
        Ok(stream) => Ok(Some(stream)),
        Err(error) => match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => Ok(None),
            _ => Err(Error::Unreachable(format!("{}: {error}", path.display()))),
        },
    }
}

/// Connects, starting the daemon first if need be.
pub(crate) async fn connect_or_start(home: &Home) -> Result<Stream, Error> {
    let deadline = Instant::now() + START_LIMIT;
    let mut pause = Duration::ZERO;
    loop {
        if let Some(stream) = connect(home).await? {
            return Ok(stream);
        }
        if Instant::now() > deadline {
            let (lock, socket) = (home.lock_file(), home.socket());
            return Err(Error::Start(format!(
                "a process holds {} but does not listen on {}; end the process whose id is in that file",
                lock.display(),
                socket.display()
            )));
        }
        // A qcrd that finds the lock taken just exits. The holder is either about to listen or
        // about to exit, so keep trying both.
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        match Service::installed(home) {
            Some(service) => service.start().await?,
            None => drop(spawn(home, None).await?),
        }
        pause = (pause * 2).clamp(Duration::from_millis(5), Duration::from_millis(250));
    }
}

async fn open(path: &Path) -> io::Result<Stream> {
    let stream = Stream::connect(path.to_fs_name::<GenericFilePath>()?).await?;
    // The environment, keys included, is about to go through this socket.
    if stream.peer_creds()?.euid() != Some(rustix::process::geteuid().as_raw()) {
        return Err(io::Error::other("another user listens on it"));
    }
    Ok(stream)
}

/// Starts qcrd and waits for it to close its standard error, where it says why it cannot start.
async fn spawn(home: &Home, ephemeral: Option<&Path>) -> Result<Child, Error> {
    let program = daemon_program();
    let mut command = Command::new(&program);
    command.arg("--detach").current_dir("/").env_clear().env("QCR_HOME", home.path());
    command.envs(DAEMON_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    if let Some(state) = ephemeral {
        command.arg("--ephemeral").arg(state).stdin(Stdio::piped());
    }
    let mut child = command.spawn().map_err(|error| {
        Error::Start(format!("{}: {error}; install qcrd beside qcr", program.display()))
    })?;
    let mut complaint = String::new();
    if let Some(mut stderr) = child.stderr.take() {
        // A daemon that is still busy after the limit already listens, and answers when it is ready.
        let read = tokio::time::timeout(START_LIMIT, stderr.read_to_string(&mut complaint)).await;
        if let Ok(Err(error)) = read {
            return Err(Error::Start(error.to_string()));
        }
    }
    match complaint.trim() {
        "" => Ok(child),
        complaint => Err(Error::Start(complaint.trim_start_matches("qcrd: ").into())),
    }
}

/// The qcrd that goes with this program.
pub fn daemon_program() -> PathBuf {
    let beside = std::env::current_exe().map(|program| program.with_file_name("qcrd"));
    let on_path = || {
        let path = std::env::var_os("PATH")?;
        let directories = std::env::split_paths(&path).filter(|dir| dir.is_absolute());
        directories.map(|dir| dir.join("qcrd")).find(|program| program.exists())
    };
    beside.ok().filter(|program| program.exists()).or_else(on_path).unwrap_or("qcrd".into())
}
