//! One session's dealings with memorix.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;
use qcr_core::agent::Kit;
use qcr_core::event::{Entry, Event, Outcome};
use qcr_core::id::SessionId;
use qcr_core::state::Summary;
use qcr_core::text::without_middle;
use qcr_store::Store;

use super::api::Api;
use super::{Memorix, tasks};

const SUMMARY_CHARS: usize = 2_000;

pub struct Scribe {
    id: SessionId,
    memorix: Arc<Memorix>,
    store: Arc<Store>,
    /// As of the latest turn's settings. `None` while memorix is off.
    api: Mutex<Option<Api>>,
    /// The latest reply of this turn.
    answer: String,
}

impl Scribe {
    pub fn new(id: SessionId, memorix: Arc<Memorix>, store: Arc<Store>) -> Self {
        Self { id, memorix, store, api: Mutex::default(), answer: String::new() }
    }

    /// Takes the settings of a turn.
    pub fn equip(&self, kit: &Kit) {
        *self.api() = self.memorix.api(&kit.settings, &kit.places, kit.env.clone());
    }

    /// Makes the session known to memorix, and asks for memories that bear on `query`.
    pub fn recall(&self, query: &str) -> BoxFuture<'static, Option<String>> {
        let Some(api) = self.api().clone() else { return Box::pin(async { None }) };
        let (id, store, query) = (self.id.clone(), self.store.clone(), Arc::<str>::from(query));
        let (opener, objective) = (api.clone(), query.clone());
        self.memorix.write(Box::pin(async move {
            if store.memorix_id(&id)?.is_none()
                && let Some(theirs) = opener.open_session(&objective).await?
            {
                store.set_memorix_id(&id, &theirs)?;
            }
            Ok(())
        }));
        Box::pin(async move {
            if !api.settings.auto_recall {
                return None;
            }
            api.recall(&query).await.inspect_err(|error| tracing::warn!("{error}")).ok()?
        })
    }

    /// Sees events that were committed. `summary` is the state after them.
    pub fn note(&mut self, entries: &[Entry], summary: &Summary) {
        let Some(api) = self.api().clone() else { return };
        for entry in entries {
            match &entry.event {
                Event::Replied { reply, .. } => self.answer = reply.text(),
                Event::CallFinished(result) if result.output.todos.is_some() => {
                    self.mirror(&api, summary)
                }
                Event::Rewound(_) => self.mirror(&api, summary),
                // A session has no end, so each finished turn may be its last.
                Event::TurnEnded(end) => {
                    let answer = std::mem::take(&mut self.answer);
                    if end.outcome == Outcome::Done
                        && api.settings.auto_store
                        && !answer.trim().is_empty()
                    {
                        let answer = without_middle(answer.trim(), SUMMARY_CHARS).into_owned();
                        let (api, date) = (api.clone(), summary.situation.date.clone());
                        self.memorix.write(Box::pin(async move {
                            api.store_summary(&date, &answer).await
                        }));
                    }
                }
                _ => {}
            }
        }
    }

    fn mirror(&self, api: &Api, summary: &Summary) {
        if !api.settings.sync_todos {
            return;
        }
        let (api, id, store, todos) =
            (api.clone(), self.id.clone(), self.store.clone(), summary.todos.clone());
        self.memorix.write(Box::pin(async move {
            let session = store.memorix_id(&id)?.unwrap_or_else(|| id.to_string());
            tasks::mirror(&api, &session, &todos).await
        }));
    }

    fn api(&self) -> MutexGuard<'_, Option<Api>> {
        self.api.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
