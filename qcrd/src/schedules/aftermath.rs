//! What a run's turn leaves at work, which is still part of the run: teammates, the turns that their
//! mail starts, and the background commands of a schedule that watches files.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use qcr_core::feed::Live;
use qcr_store::schedules::{Run, Schedule};

use super::plan;
use crate::sessions::{Following, SessionError, Sessions};
use crate::teams::Teams;

/// Then background commands are stopped, since what they write would fire the schedule again.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

/// Waits for all that, unless a prompt begins another run first. Tells whether there was any.
pub async fn outlast(
    sessions: &Arc<Sessions>,
    teams: &Teams,
    session: &Following,
    (schedule, run): (&Schedule, &Run),
) -> Result<bool, SessionError> {
    let (id, input) = (&session.row.id, plan::input_id(schedule, run));
    let is_over = |live: &Live| live.summary.run.as_ref().is_none_or(|run| run.id != input);
    let commands = || {
        let mut jobs = sessions.workshop().jobs.list(Some(id));
        jobs.retain(|job| {
            !schedule.watch.is_empty() && job.is_running() && job.started_at >= run.started_at
        });
        jobs
    };
    if is_over(&session.feed.live()) || commands().is_empty() && !teams.overview(id)?.is_busy {
        return Ok(false);
    }
    let rest = async {
        loop {
            teams.rest(id).await?;
            if commands().is_empty() {
                return Ok(true);
            }
            if tokio::time::timeout(PATIENCE, sessions.steps().rested(id)).await.is_err() {
                sessions.workshop().jobs.mute(id);
                join_all(commands().iter().map(|job| job.stop())).await;
            }
            // A command counts as a step a moment after it starts.
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        () = session.feed.until(is_over) => Ok(true),
        rested = rest => rested,
    }
}
