//! One session's task: load it, recover it if it was cut off, and work until it rests.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use qcr_core::agent::{Agent, Command, CommandError, CutOff, Rest};
use qcr_core::event::now;
use qcr_core::feed::Feed;
use qcr_core::id::SessionId;
use qcr_core::state::State;
use qcr_store::{Row, StoreError};
use tokio::sync::mpsc::UnboundedReceiver;

use super::host::SessionHost;
use super::services::Services;

/// Decides whether a turn that was cut off goes on by itself.
#[derive(Clone, Copy)]
pub struct Recovery {
    /// When the last daemon was last known to be at work.
    pub last_beat: i64,
    pub within: Duration,
    /// The last daemon has just made way for this one.
    pub planned: bool,
}

/// Ends the task's claim on the session if the condition holds, and tells whether it did.
type EndIf<'a> = &'a (dyn Fn(&dyn Fn() -> bool) -> bool + Sync);

pub async fn run(
    services: &Arc<Services>,
    recovery: Recovery,
    row: Row,
    feed: Arc<Feed>,
    mut commands: UnboundedReceiver<Command>,
    end_if: EndIf<'_>,
) {
    let id = row.id.clone();
    let loader = services.clone();
    let (host, state, draft) = match tokio::task::spawn_blocking(move || load(loader, &row)).await {
        Ok(Ok(loaded)) => loaded,
        failed => {
            let fault = match failed {
                Ok(Err(error)) => error.to_string(),
                _ => "its log could not be replayed; see `qcr daemon logs`".into(),
            };
            flag(services, &id, &feed, &fault);
            end_if(&|| true);
            while let Ok(command) = commands.try_recv() {
                command.refuse(CommandError::Unreadable(fault.clone()));
            }
            return;
        }
    };

    let cut_off = state.summary.needs_task().then(|| {
        let rebooted = !recovery.planned && !services.environments.is_saved(&id);
        CutOff {
            draft,
            hold: recovery.reason_to_hold(state.summary.updated_at, rebooted),
            needs_environment: rebooted,
            planned: recovery.planned,
        }
    });
    let steps = services.steps.clone();
    let mut agent = Agent::new(id.clone(), state, Box::new(host), feed.clone(), commands, steps);
    let work = async {
        if let Some(cut_off) = cut_off
            && agent.recover(cut_off).await == Rest::Shutdown
        {
            return;
        }
        while agent.work().await == Rest::Settled && !end_if(&|| !agent.has_commands()) {}
    };
    if AssertUnwindSafe(work).catch_unwind().await.is_err() {
        // The log is sound, so the next command recovers the turn as after a crash.
        flag(services, &id, &feed, "its task crashed; see `qcr daemon logs`, then resume it");
        end_if(&|| true);
    }
}

fn load(services: Arc<Services>, row: &Row) -> Result<(SessionHost, State, String), StoreError> {
    let (log, state, draft) = services.store.load(row)?;
    Ok((SessionHost::new(row.id.clone(), services, log, &state.summary)?, state, draft))
}

fn flag(services: &Services, id: &SessionId, feed: &Feed, fault: &str) {
    tracing::error!(session = %id, "{fault}");
    if let Err(error) = services.store.mark_damaged(id, fault) {
        tracing::error!(session = %id, "{error}");
    }
    feed.update_state(|live| (live.damaged, live.fault) = (true, Some(fault.into())));
}

impl Recovery {
    fn reason_to_hold(self, last_event: i64, rebooted: bool) -> Option<String> {
        let age = u64::try_from(now() - last_event.max(self.last_beat)).unwrap_or(0);
        if rebooted {
            Some("this turn was cut off by a reboot or a logout".into())
        } else if !self.planned && Duration::from_millis(age) >= self.within {
            Some(format!("this turn was cut off {} minutes ago", age / 60_000))
        } else {
            None
        }
    }
}
