//! Lets work on a blocking thread notice that its call was dropped.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use qcr_core::tool::{ToolError, blocking};

#[derive(Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

/// Runs `work` off the async threads, and sets its [`Cancel`] when this future is dropped.
pub async fn cancellable<T: Send + 'static>(
    work: impl FnOnce(&Cancel) -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    let cancel = Cancel::default();
    let _guard = SetOnDrop(cancel.clone());
    blocking(move || work(&cancel)).await
}

impl Cancel {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Fails once the call is cancelled.
    pub fn check(&self) -> io::Result<()> {
        if self.is_set() { Err(io::Error::other("cancelled")) } else { Ok(()) }
    }

    /// Makes `reader` fail once the call is cancelled, so that a huge file is not read to its end.
    pub fn guard<R: Read>(&self, reader: R) -> impl Read {
        Guarded(self, reader)
    }
}

struct SetOnDrop(Cancel);

impl Drop for SetOnDrop {
    fn drop(&mut self) {
        self.0.set();
    }
}

struct Guarded<'a, R>(&'a Cancel, R);

impl<R: Read> Read for Guarded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.check().and_then(|()| self.1.read(buffer))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn dropping_the_call_ends_an_endless_read() {
        let (started, has_started) = tokio::sync::oneshot::channel();
        let (ended, has_ended) = tokio::sync::oneshot::channel();
        let call = tokio::spawn(cancellable(move |cancel| {
            started.send(()).unwrap();
            ended.send(io::copy(&mut cancel.guard(io::repeat(0)), &mut io::sink())).unwrap();
            Ok(())
        }));
        has_started.await.unwrap();
        call.abort();
        assert_eq!(has_ended.await.unwrap().unwrap_err().to_string(), "cancelled");
    }
}
