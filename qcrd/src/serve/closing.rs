//! Telling open streams that the listener is about to hang up, so that each can say a last word.

use tokio::sync::watch;

use super::ServeError;
use crate::sessions::{News, Reader, SessionError};

#[derive(Clone, Default)]
pub struct Closing(watch::Sender<bool>);

/// A caller's reader of a session. It fails when the listener closes.
pub struct Tap {
    pub(super) reader: Reader,
    pub(super) closing: Closing,
}

impl Closing {
    pub fn set(&self, is_closing: bool) {
        self.0.send_replace(is_closing);
    }

    pub async fn begun(self) {
        // Waiting fails only without a sender, and `self` is one.
        self.0.subscribe().wait_for(|is_closing| *is_closing).await.ok();
    }
}

impl Tap {
    pub async fn next(&mut self) -> Result<News, SessionError> {
        tokio::select! {
            biased;
            () = self.closing.clone().begun() => Err(SessionError::Part(ServeError::Closing.into())),
            news = self.reader.next() => news,
        }
    }
}

/// Whether the fault is only that the listener or the daemon is going away. The turn is not over.
pub fn is_cause_of(error: &SessionError) -> bool {
    match error {
        SessionError::Part(error) => matches!(error.downcast_ref(), Some(ServeError::Closing)),
        error => matches!(error, SessionError::Exiting),
    }
}
