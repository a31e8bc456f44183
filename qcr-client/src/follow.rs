//! Following a session through disconnects.

use qcr_proto::v1::{FollowRequest, FollowResponse};

use crate::{Client, Error, Rpc, Watch};

/// Yields each event of a session once and in order.
///
/// After a reconnect, deltas start again from offset 0: place them by their offset.
pub struct Follower {
    client: Client,
    request: FollowRequest,
    stream: Watch<FollowResponse>,
}

impl Client {
    /// Streams a session's events after the cursor `after`, with live text if `deltas` is set.
    pub fn follow(&self, session_id: &str, after: u64, deltas: bool) -> Follower {
        let request = FollowRequest { session_id: session_id.into(), after, deltas };
        Follower { client: self.clone(), request, stream: Watch::default() }
    }
}

impl Follower {
    /// Waits for the next update. It may be dropped in a `select!`, and called again after an error.
    pub async fn next(&mut self) -> Result<FollowResponse, Error> {
        let open = |rpc: Rpc, request| async move { rpc.sessions().follow(request).await };
        let update = self.stream.next(&self.client, &self.request, open).await?;
        if let Some(last) = update.events.last() {
            self.request.after = last.cursor;
        }
        Ok(update)
    }
}
