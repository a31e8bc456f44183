//! Noticing a model that goes in circles.

use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};

use crate::event::CallResult;
use crate::message::ToolCall;

/// The model is warned once a call has given the same result this often.
pub const REPEAT_LIMIT: u32 = 5;

pub const LOOP_WARNING: &str = "You have made the same call several times and got the same result \
    each time. Try something else, or stop and say what blocks you. One more repeat ends this turn.";

/// Counts identical calls with identical results since the turn last learned anything new.
///
/// So a poll whose answer changes goes on, as does a formatter run after each of many edits, while
/// a cycle of any length is caught.
#[derive(Debug, Default)]
pub struct Repeats {
    known: HashSet<u64>,
    since_news: HashMap<u64, u32>,
    most: u32,
    warned_at: Option<u32>,
}

impl Repeats {
    pub fn needs_warning(&self) -> bool {
        self.most >= REPEAT_LIMIT && self.warned_at.is_none()
    }

    pub fn ignored_warning(&self) -> bool {
        self.warned_at.is_some_and(|count| self.most > count)
    }

    pub(super) fn warn(&mut self) {
        self.warned_at = Some(self.most);
    }

    pub(super) fn record(&mut self, call: &ToolCall, result: &CallResult) {
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        let content = &result.output.content;
        (&call.name, &call.arguments, result.status, &content.text).hash(&mut hasher);
        content.images.iter().for_each(|image| image.base64.hash(&mut hasher));
        let key = hasher.finish();
        if self.known.insert(key) {
            *self = Self { known: std::mem::take(&mut self.known), ..Self::default() };
        }
        let count = self.since_news.entry(key).or_default();
        *count += 1;
        self.most = self.most.max(*count);
    }
}
