//! Replacing the daemon, and seeing the old one out.

use std::time::{Duration, Instant};

use qcr_proto::v1::daemon_service_client::DaemonServiceClient;
use qcr_proto::v1::{HelloRequest, RestartRequest, StopRequest};
use tonic::transport::Channel;

use crate::Error;

const EXIT_LIMIT: Duration = Duration::from_secs(10);

/// One connection only, so a daemon that another client starts next is left alone.
pub type Daemon = DaemonServiceClient<Channel>;

#[derive(Debug, PartialEq, Eq)]
pub enum Departure {
    Gone,
    /// It is still there, for the sake of these sessions.
    Busy(Vec<String>),
}

/// Returns once the daemon is gone.
pub async fn stop(mut daemon: Daemon) -> Result<(), Error> {
    match daemon.stop(StopRequest {}).await.map_err(Error::from) {
        Ok(_) | Err(Error::Unreachable(_)) => until_gone(daemon, EXIT_LIMIT).await,
        Err(error) => Err(error),
    }
}

/// Returns within seconds. A busy daemon restarts later by itself, if the request names a program.
pub async fn restart(mut daemon: Daemon, request: RestartRequest) -> Result<Departure, Error> {
    match daemon.restart(request).await.map_err(Error::from) {
        Ok(response) if !response.get_ref().exiting => {
            Ok(Departure::Busy(response.into_inner().busy_session_ids))
        }
        Ok(_) | Err(Error::Unreachable(_)) => {
            until_gone(daemon, EXIT_LIMIT).await.map(|()| Departure::Gone)
        }
        Err(error) => Err(error),
    }
}

pub async fn until_gone(mut daemon: Daemon, limit: Duration) -> Result<(), Error> {
    let started = Instant::now();
    loop {
        match daemon.hello(HelloRequest::default()).await.map_err(Error::from) {
            Err(Error::Unreachable(_)) => return Ok(()),
            Err(error) => return Err(error),
            Ok(_) if started.elapsed() > limit => return Err(Error::NotExited),
            Ok(_) => tokio::time::sleep(Duration::from_millis(1) + started.elapsed() / 50).await,
        }
    }
}
