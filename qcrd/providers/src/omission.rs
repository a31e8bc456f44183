//! What a session's requests go without, since its server has refused them for it.
//!
//! Every request repeats the history, so without this one refusal would be followed by the same
//! for as long as the session lasts.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use qcr_core::message::Message;
use qcr_core::model::Request;
use xxhash_rust::xxh3::xxh3_128;

use crate::failure::{Blame, Failure};
use crate::format::{Omitted, has_image};

/// Forgetting costs a session only one more refusal.
const MAX_KEPT: usize = 1_024;

/// By server, model and session, with the lineage that the images were counted in.
#[derive(Clone, Default)]
pub(crate) struct Omissions(Arc<Mutex<HashMap<u128, (u64, Omitted)>>>);

/// One request: what it goes without, and what else could go.
pub(crate) struct Attempt {
    pub omitted: Omitted,
    /// The next value for [`Omitted::images_before`], if the request has an image.
    fewer_images: Option<usize>,
    all: Omissions,
    key: u128,
    lineage: u64,
}

impl Omissions {
    /// `server` is an endpoint's identity.
    pub fn attempt(&self, server: u128, model: &str, request: &Request<'_>) -> Attempt {
        let Request { cache_key, lineage, messages, .. } = *request;
        let key = server ^ xxh3_128([model, cache_key].join("\n").as_bytes());
        let omitted = match self.lock().get(&key) {
            Some(&(counted_in, omitted)) if counted_in == lineage => omitted,
            Some(&(_, omitted)) => Omitted { images_before: 0, ..omitted },
            None => Omitted::default(),
        };
        // Those that the model has already answered go first.
        let is_reply = |message: &Message| matches!(message, Message::Assistant(_));
        let answered = messages.iter().rposition(is_reply).unwrap_or(0);
        let fewer_images = [answered, messages.len()].into_iter().find(|&end| {
            messages.get(omitted.images_before..end).is_some_and(|sent| sent.iter().any(has_image))
        });
        Attempt { omitted, fewer_images, all: self.clone(), key, lineage }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<u128, (u64, Omitted)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Attempt {
    pub fn has_image(&self) -> bool {
        self.fewer_images.is_some()
    }

    /// Leaves what `failure` blames out of the next attempt, and names it.
    pub fn give_way(&self, failure: &Failure) -> Option<&'static str> {
        let mut omitted = self.omitted;
        let name = match failure.blame()? {
            Blame::Images => {
                omitted.images_before = self.fewer_images?;
                "the images"
            }
            Blame::Summaries => {
                omitted.summaries = true;
                "summaries of reasoning"
            }
            Blame::EncryptedReasoning => {
                omitted.encrypted_reasoning = true;
                "encrypted reasoning"
            }
        };
        let mut all = self.all.lock();
        if all.len() >= MAX_KEPT {
            all.clear();
        }
        all.insert(self.key, (self.lineage, omitted));
        (omitted != self.omitted).then_some(name)
    }
}
