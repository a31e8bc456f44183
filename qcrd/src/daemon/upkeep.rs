//! The loops that run for as long as the daemon serves.

use std::io;
use std::time::Duration;

use tokio::sync::mpsc;

use super::Daemon;
use crate::error::DaemonError;
use crate::process::socket::{Connection, Socket};

const HEARTBEAT: Duration = Duration::from_secs(15);

impl Daemon {
    /// Accepts connections until the home is removed, making the socket again whenever it is lost.
    pub(super) async fn accept(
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
    pub(super) async fn idle(&self) {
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

    pub(super) async fn keep_beating(&self) {
        loop {
            self.sessions.working().some().await;
            if let Err(error) = self.lock.beat() {
                tracing::warn!("cannot touch the lock file: {error}");
            }
            tokio::time::sleep(HEARTBEAT).await;
        }
    }
}
