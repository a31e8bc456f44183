//! What tells the daemon from outside to exit.

use std::io;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::exit::Exit;

/// Catching a signal also spares commands from inheriting it as ignored, as under `nohup`.
pub fn exit_on_signals(exit: &mpsc::UnboundedSender<Exit>) -> io::Result<()> {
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

pub fn exit_with_stdin(exit: mpsc::UnboundedSender<Exit>) -> io::Result<()> {
    let wait = move || {
        if let Err(error) = io::copy(&mut io::stdin(), &mut io::sink()) {
            tracing::warn!("cannot read standard input: {error}");
        }
        exit.send(Exit::Stop).ok()
    };
    std::thread::Builder::new().spawn(wait).map(drop)
}
