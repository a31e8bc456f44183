//! How a schedule moves on. Each step is given the time, and is stored in one transaction.

use qcr_core::event::Outcome;
use qcr_core::gate::Mode;
use qcr_core::id::{InputId, SessionId};
use qcr_core::message::Usage;
use qcr_store::schedules::{Fate, Run, Schedule, Standing};

use super::when::{self, When, WhenError};

pub const MAX_FAILURES: u32 = 3;
/// A run that starts this many milliseconds after its time is late.
const LATE: i64 = 10_000;
/// A clock that goes back by less repeats no firing of a cron expression.
const CORRECTION: i64 = 3 * 60 * when::MINUTE;

pub fn when(schedule: &Schedule) -> Result<When, WhenError> {
    When::parse(&schedule.when, &when::zone(&schedule.zone)?, schedule.created_at)
}

/// A time on the schedule's own clock.
pub fn show(schedule: &Schedule, time: i64) -> String {
    when::show(time, &when::zone(&schedule.zone).unwrap_or(jiff::tz::TimeZone::UTC))
}

pub fn fires_at(schedule: &Schedule) -> Option<i64> {
    schedule.due.map(|due| due + schedule.jitter)
}

pub fn is_due(schedule: &Schedule, now: i64) -> bool {
    fires_at(schedule).is_some_and(|time| time <= now)
}

/// The next firing, if the stored one is further off than any can be. The clock was ahead then.
pub fn after_clock_went_back(schedule: &Schedule, when: &When, now: i64) -> Option<i64> {
    let slack = if matches!(when, When::Every(_)) { LATE } else { CORRECTION };
    let due = schedule.due.filter(|_| !schedule.once)?;
    when.after(now).filter(|_| when.after(now + slack).is_some_and(|latest| due > latest))
}

/// A schedule never expires before its first run.
pub fn expires_at(schedule: &Schedule) -> Option<i64> {
    schedule.expires_at.filter(|_| schedule.last_run_at.is_some())
}

/// The mode of a run in a session whose own is `usual`, if it differs. The model's can only be stricter.
pub fn mode(schedule: &Schedule, usual: Mode) -> Option<Mode> {
    schedule.terms.mode.filter(|mode| !schedule.by_model || *mode < usual)
}

/// Sending a run's input again changes nothing, since its id is always this.
pub fn input_id(schedule: &Schedule, run: &Run) -> InputId {
    format!("schedule-{}-{}-{}", schedule.id, schedule.created_at, run.number).into()
}

/// Of the firings that have passed, keeps the last and records the others as skipped.
pub fn catch_up(schedule: &mut Schedule, when: &When, now: i64, reason: &str) -> Option<Run> {
    let due = schedule.due.filter(|_| !schedule.once)?;
    let (skipped, last) = when.since(due, now - schedule.jitter);
    if skipped == 0 {
        return None;
    }
    (schedule.due, schedule.is_behind) = (Some(last), true);
    let run = Run { firings: skipped, due: due + schedule.jitter, ..Run::default() };
    Some(tally(schedule, run, Fate::Skipped, reason, now))
}

/// Uses up the firing that is due. If none is, a file change brought this run about.
pub fn take_firing(schedule: &mut Schedule, when: &When, now: i64) -> Run {
    let mut run = Run { firings: 1, due: now, started_at: now, ..Run::default() };
    if let Some(due) = schedule.due.filter(|_| is_due(schedule, now)) {
        run.due = due + schedule.jitter;
        run.is_late = std::mem::take(&mut schedule.is_behind) || now - run.due > LATE;
        // After a late run an interval starts anew, so that the next is not on its heels.
        schedule.due = when.after(if run.is_late { now - schedule.jitter } else { due });
        schedule.due = schedule.due.filter(|_| !schedule.once);
    }
    run
}

/// Makes `run` the one in progress.
pub fn open(schedule: &mut Schedule, mut run: Run) {
    schedule.runs += 1;
    run.number = schedule.runs;
    let fresh = || SessionId::default().child(&input_id(schedule, &run).as_str().into());
    run.session = Some(schedule.session.clone().unwrap_or_else(fresh));
    (schedule.last_run_at, schedule.tally) = (Some(run.started_at), None);
    schedule.open = Some(run);
}

/// Records firings that start nothing, in one row with those just before if they went the same way.
pub fn tally(schedule: &mut Schedule, run: Run, fate: Fate, reason: &str, now: i64) -> Run {
    let mut row = match schedule.tally.take() {
        Some(row) if row.fate == fate && row.reason == reason => {
            Run { firings: row.firings + run.firings, ..row }
        }
        _ => {
            schedule.runs += 1;
            let (number, reason) = (schedule.runs, reason.into());
            Run { number, fate, reason, started_at: now, is_late: false, ..run }
        }
    };
    row.ended_at = Some(now);
    schedule.tally.insert(row).clone()
}

/// Ends the run in progress. Too many failures in a row pause the schedule.
pub fn close(
    schedule: &mut Schedule,
    (outcome, reason, usage): (Outcome, String, Usage),
    now: i64,
) -> Option<Run> {
    let run = Run { details: String::new(), ..schedule.open.take()? };
    match outcome {
        Outcome::Done => schedule.failures = 0,
        Outcome::Cancelled => {}
        _ => schedule.failures += 1,
    }
    if schedule.failures >= MAX_FAILURES && schedule.standing == Standing::Active {
        let why = format!("{MAX_FAILURES} runs in a row failed, the last with: {reason}");
        schedule.standing = Standing::Paused(why);
    }
    Some(Run { fate: Fate::Ended(outcome), reason, usage, ended_at: Some(now), ..run })
}

/// Goes on with the next firing to come. A single moment that has passed fires at once.
pub fn resume(schedule: &mut Schedule, when: &When, now: i64) -> Option<Run> {
    const REASON: &str = "the job was paused";
    let was_paused = matches!(schedule.standing, Standing::Paused(_));
    if was_paused {
        (schedule.standing, schedule.failures) = (Standing::Active, 0);
    }
    if !was_paused || schedule.once || !is_due(schedule, now) {
        return None;
    }
    catch_up(schedule, when, now, REASON);
    let last = take_firing(schedule, when, now);
    Some(tally(schedule, last, Fate::Skipped, REASON, now))
}
