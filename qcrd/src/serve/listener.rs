//! The port, and the connections to it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio_io_timeout::TimeoutWriter;

use super::ServeError;
use super::closing::Closing;
use crate::activity::Counted;

/// More wait their turn, so that callers cannot take the descriptors that sessions need.
const MAX_CONNECTIONS: usize = 1_024;
/// For a request's head, and for what waits to be written to a slow reader.
const BUFFER_BYTES: usize = 64 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// For last words. Only a caller that has stalled takes this long.
const PARTING: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Port {
    socket: Arc<TcpListener>,
    pub address: SocketAddr,
}

/// What requests are answered with. It can change under open connections.
#[derive(Clone)]
pub struct Answering {
    pub router: Router,
    pub stall: Duration,
}

pub struct Listener {
    pub port: Port,
    pub answering: watch::Sender<Answering>,
    closing: Closing,
    task: JoinHandle<()>,
    _duty: Counted,
}

impl Port {
    pub fn bind(address: SocketAddr) -> Result<Self, ServeError> {
        let bind = || {
            let socket = std::net::TcpListener::bind(address)?;
            socket.set_nonblocking(true)?;
            Ok(Self {
                address: socket.local_addr()?,
                socket: TcpListener::from_std(socket)?.into(),
            })
        };
        bind().map_err(|source| ServeError::Bind { address, source })
    }
}

impl Listener {
    pub fn start(port: Port, answering: Answering, closing: Closing, duty: Counted) -> Self {
        let (answering, current) = watch::channel(answering);
        closing.set(false);
        let task = tokio::spawn(accept(port.socket.clone(), current, closing.clone()));
        Self { port, answering, closing, task, _duty: duty }
    }

    /// Hangs up on every caller. Their turns go on.
    pub async fn close(self) {
        self.closing.set(true);
        if let Err(error) = self.task.await {
            tracing::error!("the HTTP listener failed: {error}");
        }
    }
}

async fn accept(socket: Arc<TcpListener>, answering: watch::Receiver<Answering>, closing: Closing) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = closing.clone().begun() => break,
            Some(ended) = connections.join_next() => if let Err(error) = ended {
                tracing::error!("an HTTP connection failed: {error}");
            },
            accepted = socket.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => {
                    connections.spawn(converse(stream, answering.clone(), closing.clone()));
                }
                Err(error) => {
                    tracing::warn!("cannot accept an HTTP connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    let parted = async { while connections.join_next().await.is_some() {} };
    if tokio::time::timeout(PARTING, parted).await.is_err() {
        connections.shutdown().await;
    }
}

async fn converse(stream: TcpStream, answering: watch::Receiver<Answering>, closing: Closing) {
    let stall = answering.borrow().stall;
    if let Err(error) = stream.set_nodelay(true) {
        tracing::debug!("an HTTP caller may get its events late: {error}");
    }
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(stall));
    let service = service_fn(move |request| {
        TowerToHyperService::new(answering.borrow().router.clone()).call(request)
    });
    let served = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(stall)
        .max_buf_size(BUFFER_BYTES)
        .serve_connection(TokioIo::new(Box::pin(stream)), service);
    tokio::pin!(served);
    let ended = tokio::select! {
        ended = &mut served => ended,
        () = closing.begun() => {
            served.as_mut().graceful_shutdown();
            served.await
        }
    };
    if let Err(error) = ended {
        tracing::debug!("an HTTP caller left: {error}");
    }
}
