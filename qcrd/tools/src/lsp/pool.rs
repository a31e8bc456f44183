//! The servers that are running, for all sessions of the daemon.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use qcr_core::gate::{Effect, Gate, Mode, Verdict};
use qcr_core::id::{CallId, SessionId};
use qcr_core::tool::{Context, ToolError};
use tokio::time::{Instant, sleep};

use super::launch::Launch;
use super::server::Server;
use crate::support::walk::locked;

/// Edits start one server no more often than this, so a broken one does not slow each of them.
const RESTART_PAUSE: Duration = Duration::from_secs(60);
const MAX_DECLARED: usize = 1_000;

/// Empty, and with no task of its own, until a call needs a server. Clones share their servers.
#[derive(Clone, Default)]
pub struct LanguageServers {
    slots: Arc<Slots>,
    /// The latest calls that declared their server's start. Each goes on declaring it when another
    /// call gets its yes first, or it would no longer be the call that its user approves.
    declared: Arc<Mutex<VecDeque<(SessionId, CallId)>>>,
}

/// The most recently used last.
type Slots = Mutex<Vec<Slot>>;

struct Slot {
    server: Arc<Server>,
    used: Instant,
    /// A person said yes to this process. What a loose mode let through is no such yes.
    approved: bool,
}

impl Slot {
    fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.server) > 1
    }

    fn retire(self) {
        tokio::spawn(async move { self.server.stop().await });
    }
}

impl LanguageServers {
    /// What the gate must pass before a call may use this server.
    pub fn effect(&self, launch: &Launch, cx: &Context) -> Option<Effect> {
        let effect = &launch.identity.effect;
        let is_approved = |slot: &Slot| {
            slot.approved && slot.server.identity == launch.identity && slot.server.is_running()
        };
        // A read-only turn may question a running server, but a rule against it still holds.
        let gate = Gate { mode: cx.mode.max(Mode::Suggest), ..cx.gate() };
        let is_denied = || matches!(gate.judge(std::slice::from_ref(effect)), Verdict::Refuse(_));
        let is_free = launch.vouched || locked(&self.slots).iter().any(is_approved) && !is_denied();
        let (call, mut declared) = ((cx.session.clone(), cx.call.clone()), locked(&self.declared));
        if !declared.contains(&call) {
            if is_free {
                return None;
            }
            declared.truncate(MAX_DECLARED - 1);
            declared.push_front(call);
        }
        Some(effect.clone())
    }

    /// The server for a call that the gate has passed, started if need be.
    pub(super) fn get(&self, launch: &Launch, cx: &Context) -> Result<Arc<Server>, ToolError> {
        let verdict = cx.gate().judge(std::slice::from_ref(&launch.identity.effect));
        let was_asked = !launch.vouched && matches!(verdict, Verdict::Ask(_));
        locked(&self.declared).retain(|(session, call)| (session, call) != (&cx.session, &cx.call));
        let mut slots = locked(&self.slots);
        let found = slots.extract_if(.., |slot| slot.server.identity == launch.identity).next();
        let (server, approved) = match found.filter(|slot| slot.server.is_running()) {
            Some(slot) => (slot.server, slot.approved),
            None => {
                let server = Arc::new(Server::start(launch.identity.clone(), cx)?);
                make_room(&mut slots, cx.settings.lsp.max_servers());
                let (slots, idle) = (Arc::downgrade(&self.slots), cx.settings.lsp.idle());
                tokio::spawn(retire_when_idle(slots, Arc::downgrade(&server), idle));
                (server, false)
            }
        };
        let approved = approved || was_asked;
        slots.push(Slot { server: server.clone(), used: Instant::now(), approved });
        Ok(server)
    }

    pub(super) fn failed_lately(&self, launch: &Launch) -> bool {
        locked(&self.slots).iter().any(|Slot { server, .. }| {
            server.identity == launch.identity
                && !server.is_running()
                && server.started.elapsed() < RESTART_PAUSE
        })
    }
}

fn make_room(slots: &mut Vec<Slot>, max: usize) {
    while slots.len() >= max {
        let dead = slots.iter().position(|slot| !slot.server.is_running());
        match dead.or_else(|| slots.iter().position(|slot| !slot.is_in_use())) {
            Some(index) => slots.remove(index).retire(),
            // Its process ends with the call that holds it.
            None => drop(slots.remove(0)),
        }
    }
}

async fn retire_when_idle(slots: Weak<Slots>, server: Weak<Server>, idle: Duration) {
    let mut wait = idle;
    loop {
        sleep(wait).await;
        let Some(slots) = slots.upgrade() else { return };
        let mut slots = locked(&slots);
        let is_it = |slot: &Slot| Arc::as_ptr(&slot.server) == server.as_ptr();
        let Some(index) = slots.iter().position(is_it) else { return };
        wait = match &slots[index] {
            slot if slot.is_in_use() => idle,
            slot => idle.saturating_sub(slot.used.elapsed()),
        };
        if wait.is_zero() {
            return slots.remove(index).retire();
        }
    }
}
