//! Following a session through disconnects.

use std::time::Duration;

use qcr_proto::v1::{FollowRequest, FollowResponse};
use tonic::Streaming;

use crate::error::is_disconnect;
use crate::{Client, Error};

/// Streams that break before their first message, in a row, before giving up.
const MAX_EMPTY_STREAMS: u32 = 5;

/// Yields each event of a session once and in order.
///
/// After a reconnect, deltas start again from offset 0: place them by their offset.
pub struct Follower {
    client: Client,
    request: FollowRequest,
    stream: Option<Streaming<FollowResponse>>,
}

impl Follower {
    pub(crate) fn new(client: Client, session_id: &str, after: u64, deltas: bool) -> Self {
        let request = FollowRequest { session_id: session_id.into(), after, deltas };
        Self { client, request, stream: None }
    }

    /// Waits for the next update. It may be dropped in a `select!`, and called again after an error.
    pub async fn next(&mut self) -> Result<FollowResponse, Error> {
        let mut broken = 0;
        loop {
            let stream = match &mut self.stream {
                Some(stream) => stream,
                None => {
                    let open = self.client.call(self.request.clone(), |rpc, request| async move {
                        rpc.sessions().follow(request).await
                    });
                    self.stream.insert(open.await?)
                }
            };
            let failure = match stream.message().await {
                Ok(Some(update)) => {
                    if let Some(last) = update.events.last() {
                        self.request.after = last.cursor;
                    }
                    return Ok(update);
                }
                Ok(None) => tonic::Status::unavailable("the stream ended"),
                Err(status) => status,
            };
            self.stream = None;
            if !is_disconnect(&failure) || broken == MAX_EMPTY_STREAMS {
                return Err(failure.into());
            }
            tokio::time::sleep(Duration::from_millis(10 << broken)).await;
            broken += 1;
        }
    }
}
