//! Work that a screen has under way.

use std::collections::VecDeque;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::{LocalBoxStream, SelectAll};
use futures_util::{FutureExt, Stream, StreamExt};
use tokio::time::{Instant, timeout_at};

/// Long enough for a daemon to start.
const FINISH_LIMIT: Duration = Duration::from_secs(5);

/// Calls and streams that yield an `M`. They run only while polled, so a slow terminal slows its
/// own stream instead of piling up messages, and a closed screen gets no late answers.
pub struct Tasks<M> {
    streams: SelectAll<LocalBoxStream<'static, M>>,
    /// Only the first one runs.
    queue: VecDeque<LocalBoxFuture<'static, M>>,
}

impl<M> Default for Tasks<M> {
    fn default() -> Self {
        Self { streams: SelectAll::new(), queue: VecDeque::new() }
    }
}

impl<M> Tasks<M> {
    pub fn watch(&mut self, stream: impl Stream<Item = M> + 'static) {
        self.streams.push(stream.boxed_local());
    }

    /// Runs `call` after those before it, so that the daemon sees requests in the user's order.
    pub fn enqueue(&mut self, call: impl Future<Output = M> + 'static) {
        self.queue.push_back(call.boxed_local());
    }

    pub fn has_calls(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Never ends while there is nothing to do. It may be dropped in a `select!`.
    pub async fn next(&mut self) -> M {
        std::future::poll_fn(|cx| self.poll(cx)).await
    }

    /// Stops the streams and gives the calls a moment to finish, so that leaving loses no request.
    pub async fn finish(&mut self) -> Vec<M> {
        self.streams.clear();
        let deadline = Instant::now() + FINISH_LIMIT;
        let mut messages = Vec::new();
        while let Some(call) = self.queue.pop_front()
            && let Ok(message) = timeout_at(deadline, call).await
        {
            messages.push(message);
        }
        messages
    }

    fn poll(&mut self, cx: &mut Context) -> Poll<M> {
        if let Some(Poll::Ready(message)) = self.queue.front_mut().map(|call| call.poll_unpin(cx)) {
            self.queue.pop_front();
            return Poll::Ready(message);
        }
        match self.streams.poll_next_unpin(cx) {
            Poll::Ready(Some(message)) => Poll::Ready(message),
            _ => Poll::Pending,
        }
    }
}

/// Waits for `future`, or forever if there is none.
pub async fn maybe<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => std::future::pending().await,
    }
}
