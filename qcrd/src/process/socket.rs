//! The daemon's private socket, and the connections that come in on it.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use interprocess::local_socket::tokio::{Listener, Stream, prelude::*};
use interprocess::local_socket::{GenericFilePath, ListenerOptions, ToFsName};
use interprocess::os::unix::uds_local_socket;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::Notify;
use tonic::transport::server::Connected;

use crate::activity::{Count, Counted};

/// Long enough for a descriptor to free up, or for an `rm -r` of the home to finish.
const SETTLE: Duration = Duration::from_millis(100);

pub struct Socket {
    path: PathBuf,
    inode: u64,
    listener: Listener,
    /// The service manager made it, and goes on listening when this daemon exits.
    is_inherited: bool,
    touched: Arc<Notify>,
    watcher: Option<RecommendedWatcher>,
}

/// Who is calling.
#[derive(Clone, Copy)]
pub struct Peer {
    /// A process that this daemon started, such as a command that the model ran.
    pub is_own_child: bool,
}

pub struct Connection {
    stream: Stream,
    peer: Peer,
    _counted: Counted,
}

impl Socket {
    /// Only the holder of the lock may call this, since it replaces any socket that is there.
    pub fn bind(path: &Path) -> io::Result<Self> {
        let directory = path.parent().unwrap_or(path);
        qcr_proto::make_private_dir(directory)?;
        let options = ListenerOptions::new().name(path.to_fs_name::<GenericFilePath>()?);
        remove(path)?;
        let listener = options.reclaim_name(false).create_tokio()?;
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o600))?;
        Self::new(path, listener, false)
    }

    /// Takes the listener that systemd passed, unless `path` no longer leads to one.
    pub fn inherit_or_bind(path: &Path, passed: Option<UnixListener>) -> io::Result<Self> {
        let Some(passed) = passed.filter(|_| UnixStream::connect(path).is_ok()) else {
            return Self::bind(path);
        };
        qcr_proto::make_private_dir(path.parent().unwrap_or(path))?;
        let listener = uds_local_socket::tokio::Listener::try_from(OwnedFd::from(passed))?;
        Self::new(path, listener.into(), true)
    }

    fn new(path: &Path, listener: Listener, is_inherited: bool) -> io::Result<Self> {
        let (inode, touched) = (path.metadata()?.ino(), Arc::default());
        Ok(Self { path: path.into(), inode, listener, is_inherited, touched, watcher: None })
    }

    /// Starts to watch for the socket's removal, which a logout or a cleaner of /tmp can cause.
    pub fn watch(&mut self) {
        let touched = self.touched.clone();
        let watcher =
            notify::recommended_watcher(move |_| touched.notify_one()).and_then(|mut watcher| {
                watcher
                    .watch(self.path.parent().unwrap_or(&self.path), RecursiveMode::NonRecursive)?;
                Ok(watcher)
            });
        self.watcher =
            watcher.inspect_err(|error| tracing::warn!("cannot watch the socket: {error}")).ok();
        // It may have gone before the watch began.
        self.touched.notify_one();
    }

    /// The next connection from this user; `None` once the socket's file is gone.
    pub async fn accept(&self, connections: &Count) -> Option<Connection> {
        loop {
            let accepted = tokio::select! {
                accepted = self.listener.accept() => accepted,
                () = self.touched.notified() => {
                    if self.is_in_place() {
                        continue;
                    }
                    tokio::time::sleep(SETTLE).await;
                    return None;
                }
            };
            match accepted.and_then(|stream| Ok((identify(&stream)?, stream))) {
                Ok((peer, stream)) => {
                    return Some(Connection { stream, peer, _counted: connections.add() });
                }
                Err(error) => {
                    tracing::warn!("a connection was not accepted: {error}");
                    tokio::time::sleep(SETTLE).await;
                }
            }
        }
    }

    fn is_in_place(&self) -> bool {
        self.path.metadata().is_ok_and(|metadata| metadata.ino() == self.inode)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn close(self) -> io::Result<()> {
        if self.is_in_place() && !self.is_inherited { remove(&self.path) } else { Ok(()) }
    }
}

/// Removes a file that may not be there.
pub fn remove(path: &Path) -> io::Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

fn identify(stream: &Stream) -> io::Result<Peer> {
    let credentials = stream.peer_creds()?;
    if credentials.euid() != Some(rustix::process::geteuid().as_raw()) {
        return Err(io::Error::other("it came from another user"));
    }
    let pid = credentials.pid().and_then(|pid| u32::try_from(pid).ok());
    Ok(Peer { is_own_child: pid.is_some_and(qcr_exec::is_descendant) })
}

impl Connected for Connection {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.peer
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buf)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
