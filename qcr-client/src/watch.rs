//! A stream from the daemon that outlives its connection.

use std::time::Duration;

use tonic::{Response, Status, Streaming};

use crate::error::is_disconnect;
use crate::{Client, Error, Rpc};

/// Streams that break before their first message, in a row, before giving up.
const MAX_EMPTY_STREAMS: u32 = 5;

/// Opens its stream when it is first read, and again after a disconnect.
pub struct Watch<A>(Option<Streaming<A>>);

impl<A> Default for Watch<A> {
    fn default() -> Self {
        Self(None)
    }
}

impl<A> Watch<A> {
    /// The next message of the stream that `open` makes of `request`. It may be dropped in a
    /// `select!`, and called again after an error.
    pub async fn next<Q: Clone, F>(
        &mut self,
        client: &Client,
        request: &Q,
        open: impl Fn(Rpc, Q) -> F,
    ) -> Result<A, Error>
    where
        F: Future<Output = Result<Response<Streaming<A>>, Status>>,
    {
        let mut broken = 0;
        loop {
            let stream = match &mut self.0 {
                Some(stream) => stream,
                None => self.0.insert(client.call(request.clone(), &open).await?),
            };
            let failure = match stream.message().await {
                Ok(Some(message)) => return Ok(message),
                Ok(None) => Status::unavailable("the stream ended"),
                Err(status) => status,
            };
            self.0 = None;
            if !is_disconnect(&failure) || broken == MAX_EMPTY_STREAMS {
                return Err(failure.into());
            }
            tokio::time::sleep(Duration::from_millis(10 << broken)).await;
            broken += 1;
        }
    }
}
