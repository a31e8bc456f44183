//! The client of memorix, a service that keeps memories between sessions.
//!
//! Only recall is on a turn's path, and it has a limit. All writing happens in the background, in
//! order. A failure is logged and goes no further.

mod api;
mod read;
mod scribe;
mod tasks;

use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::BoxFuture;
use qcr_core::env::Env;
use qcr_core::paths::Places;
use qcr_core::settings::Settings;
use qcr_providers::ServiceClient;
use tokio::task::JoinHandle;

use self::api::{Api, MemorixError};
pub use self::scribe::Scribe;
use crate::activity::Count;

/// A server that is down must not make work pile up.
const MAX_WAITING: u32 = 1_000;

#[derive(Default)]
pub struct Memorix {
    client: ServiceClient,
    /// Each write waits for the one before it.
    last_write: Mutex<Option<JoinHandle<()>>>,
    writing: Count,
}

impl Memorix {
    /// Whether the server answers; `None` if memorix is off.
    pub async fn probe(
        &self,
        settings: &Settings,
        places: &Places,
        env: &Env,
    ) -> Option<Result<(), MemorixError>> {
        Some(self.api(settings, places, Arc::new(env.clone()))?.recall("qcr").await.map(drop))
    }

    /// Returns once all that was to be written has been tried.
    pub async fn flush(&self) {
        self.writing.none().await;
    }

    fn api(&self, settings: &Settings, places: &Places, env: Arc<Env>) -> Option<Api> {
        let settings = &settings.memorix;
        settings.enabled.then(|| Api::new(self.client.clone(), settings.clone(), places, env))
    }

    fn write(&self, work: BoxFuture<'static, Result<(), MemorixError>>) {
        if self.writing.get() >= MAX_WAITING {
            return tracing::warn!("memorix is too far behind; an update is dropped");
        }
        let mut last = self.last_write.lock().unwrap_or_else(PoisonError::into_inner);
        let (earlier, counted) = (last.take(), self.writing.add());
        *last = Some(tokio::spawn(async move {
            if let Some(earlier) = earlier
                && let Err(error) = earlier.await
            {
                tracing::warn!("an update of memorix crashed: {error}");
            }
            if let Err(error) = work.await {
                tracing::warn!("{error}");
            }
            drop(counted);
        }));
    }
}
