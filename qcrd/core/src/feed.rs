//! What a session shows its clients between commits.
//!
//! Readers pull: each takes what lies past its own offsets, when it can. A slow one holds nothing
//! up and costs no memory, and a burst of tokens reaches it as one piece.

use std::sync::Arc;

use tokio::sync::watch;

use crate::id::CallId;
use crate::state::{Status, Summary};

/// How much of a running command's output is kept for clients.
const OUTPUT_TAIL_BYTES: usize = 32 << 10;

pub struct Feed {
    live: watch::Sender<Live>,
    settled: watch::Sender<()>,
    announce: Box<dyn Fn() + Send + Sync>,
}

/// One consistent picture: the live text comes after the event at `summary.cursor`.
#[derive(Default)]
pub struct Live {
    pub summary: Arc<Summary>,
    pub draft: Draft,
    pub outputs: Vec<CallOutput>,
    /// Why the session cannot be saved or read.
    pub fault: Option<String>,
    /// The session cannot be read, and so cannot work.
    pub damaged: bool,
    pub clients: u32,
    /// For a sub-agent at work: the session that waits for it.
    pub parent: Option<Arc<Feed>>,
    pub deleted: bool,
    /// Counts changes to anything but the live text.
    pub revision: u64,
}

/// The reply that is being streamed.
#[derive(Default)]
pub struct Draft {
    pub attempt: u64,
    pub text: String,
    pub reasoning: String,
}

impl Draft {
    /// The draft of `attempt`, which is empty if that attempt is new.
    pub fn of(&mut self, attempt: u64) -> &mut Self {
        if self.attempt != attempt {
            *self = Self { attempt, ..Self::default() };
        }
        self
    }
}

/// The latest output of a running call.
pub struct CallOutput {
    pub call_id: CallId,
    /// The bytes that came before `tail`.
    pub skipped: u64,
    pub tail: String,
}

impl CallOutput {
    pub fn new(call_id: CallId) -> Self {
        Self { call_id, skipped: 0, tail: String::new() }
    }
}

impl Feed {
    /// `announce` is called after each change to anything but the live text.
    pub fn new(live: Live, announce: impl Fn() + Send + Sync + 'static) -> Self {
        let live = watch::Sender::new(live);
        Self { live, settled: watch::Sender::new(()), announce: Box::new(announce) }
    }

    pub fn live(&self) -> watch::Ref<'_, Live> {
        self.live.borrow()
    }

    /// Whether a client is attached to it, or to the session that waits for it.
    pub fn is_watched(&self) -> bool {
        let live = self.live();
        live.clients > 0 || live.parent.as_ref().is_some_and(|parent| parent.is_watched())
    }

    /// Wakes at every change.
    pub fn changes(&self) -> watch::Receiver<Live> {
        self.live.subscribe()
    }

    pub async fn until(&self, reached: impl Fn(&Live) -> bool) {
        // Waiting fails only without a sender, and `self` holds one.
        self.live.subscribe().wait_for(reached).await.ok();
    }

    /// Wakes when the session goes idle or needs a person, which a reader should pass on at once.
    pub fn settlings(&self) -> watch::Receiver<()> {
        self.settled.subscribe()
    }

    pub fn update_text(&self, change: impl FnOnce(&mut Live)) {
        self.live.send_modify(change);
    }

    pub fn update_state(&self, change: impl FnOnce(&mut Live)) {
        self.live.send_modify(|live| {
            change(live);
            live.revision += 1;
        });
        (self.announce)();
    }

    /// Shows a commit, and in the same instant takes down the live text that it replaces.
    pub fn publish(
        &self,
        summary: Arc<Summary>,
        ends_draft: bool,
        running: impl Fn(&CallId) -> bool,
    ) {
        let settled = summary.status() != Status::Running;
        self.update_state(|live| {
            live.summary = summary;
            (live.fault, live.damaged) = (None, false);
            live.outputs.retain(|output| running(&output.call_id));
            if ends_draft {
                live.draft = Draft::default();
            }
        });
        if settled {
            self.settled.send_replace(());
        }
    }

    /// Adds to the output of a call, which [`Live::outputs`] must already list.
    pub fn add_output(&self, call_id: &CallId, text: &str) {
        self.update_text(|live| {
            let Some(output) = live.outputs.iter_mut().find(|o| o.call_id == *call_id) else {
                return;
            };
            output.tail.push_str(text);
            if output.tail.len() > 2 * OUTPUT_TAIL_BYTES {
                let cut = output.tail.ceil_char_boundary(output.tail.len() - OUTPUT_TAIL_BYTES);
                output.tail.drain(..cut);
                output.skipped += cut as u64;
            }
        });
    }
}
