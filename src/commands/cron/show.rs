//! Jobs and their runs, as tables and as JSON.

use std::io;

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use qcr_client::show::{mode_name, short_id};
use qcr_proto::v1::{Schedule, ScheduleRun, ScheduleRunState, ScheduleSpec, ScheduleState};
use serde_json::{Value, json};

use crate::output::{self, brief, dollars, timestamp};

pub fn jobs(jobs: &[Schedule], as_json: bool) -> io::Result<()> {
    if as_json {
        return output::json(&jobs.iter().map(job_json).collect());
    }
    let row = |job: &Schedule| {
        let spec = job.spec.clone().unwrap_or_default();
        let session = given(&spec.session_id).map_or("fresh", short_id);
        let next = given(&job.next_local).unwrap_or("-");
        let (state, mode) = (state(job), mode_name(job.approval_mode()).into());
        [
            job.id.clone(),
            state,
            trigger(&spec),
            next.into(),
            mode,
            session.into(),
            brief(&spec.prompt, 50),
        ]
    };
    let rows: Vec<_> = jobs.iter().map(row).collect();
    output::table(["JOB", "STATE", "SCHEDULE", "NEXT", "MODE", "SESSION", "PROMPT"], &rows)?;
    let stalled =
        jobs.iter().filter(|job| job.state() == ScheduleState::Paused && !job.reason.is_empty());
    stalled.for_each(|job| {
        output::note(&format!("qcr: {} is paused: {}", job.id, brief(&job.reason, 300)))
    });
    Ok(())
}

pub fn runs(runs: &[ScheduleRun], as_json: bool) -> io::Result<()> {
    if as_json {
        return output::json(&runs.iter().map(run_json).collect());
    }
    let zone = TimeZone::system();
    let row = |run: &ScheduleRun| {
        let due = Timestamp::from_millisecond(run.due_at).unwrap_or_default();
        let times = if run.firings > 1 { format!(" ×{}", run.firings) } else { String::new() };
        let usage = run.usage.filter(|_| run.state() == ScheduleRunState::Ended);
        let tokens = usage.map(|usage| usage.input_tokens.saturating_add(usage.output_tokens));
        [
            run.number.to_string(),
            due.to_zoned_datetime(zone.clone()).strftime("%F %T").to_string(),
            format!("{}{times}{}", outcome(run), if run.late { ", late" } else { "" }),
            tokens.map_or("-".into(), |tokens| tokens.to_string()),
            usage.map_or("-".into(), |usage| usage.cost_usd.map_or("unknown".into(), dollars)),
            given(&run.session_id).map_or("-", short_id).into(),
            brief(&run.reason, 100),
        ]
    };
    let rows: Vec<_> = runs.iter().map(row).collect();
    output::table(["RUN", "DUE", "OUTCOME", "TOKENS", "COST", "SESSION", "REASON"], &rows)
}

/// What fires it.
pub fn trigger(spec: &ScheduleSpec) -> String {
    let once = if spec.once { ", once" } else { "" };
    let time = given(&spec.when).map(|when| format!("{when}{once}"));
    let files = (!spec.watch.is_empty()).then(|| format!("changes to {}", spec.watch.join(" ")));
    brief(&time.into_iter().chain(files).collect::<Vec<_>>().join(", or "), 60)
}

pub fn next(job: &Schedule) -> String {
    let watches = job.spec.as_ref().is_some_and(|spec| !spec.watch.is_empty());
    match (job.next_local.as_str(), SignedDuration::from_millis(job.jitter_ms)) {
        ("", _) => if watches { "when a file changes" } else { "none" }.into(),
        (time, jitter) if jitter.is_zero() => time.into(),
        (time, jitter) => format!("{time}, plus {jitter:#} of jitter"),
    }
}

pub fn job_json(job: &Schedule) -> Value {
    let spec = job.spec.clone().unwrap_or_default();
    json!({
        "id": job.id,
        "state": state(job),
        "reason": given(&job.reason),
        "schedule": given(&spec.when),
        "time_zone": given(&spec.time_zone),
        "recurring": !spec.once,
        "prompt": spec.prompt,
        "session_id": given(&spec.session_id),
        "directory": spec.directory,
        "approval_mode": mode_name(job.approval_mode()),
        "provider": job.provider,
        "model": job.model,
        "max_cost_usd": spec.budget.and_then(|budget| budget.cost_usd),
        "max_tokens": spec.budget.and_then(|budget| budget.tokens),
        "max_daily_cost_usd": spec.day_budget.and_then(|budget| budget.cost_usd),
        "max_daily_tokens": spec.day_budget.and_then(|budget| budget.tokens),
        "if": spec.condition,
        "until": spec.until,
        "watch": spec.watch,
        "made_by": if job.by_model { "model" } else { "user" },
        "created_at": timestamp(job.created_at),
        "next_at": job.next_at.map(timestamp),
        "jitter_seconds": job.jitter_ms / 1_000,
        "last_run_at": job.last_run_at.map(timestamp),
        "expires_at": job.expires_at.map(timestamp),
    })
}

fn run_json(run: &ScheduleRun) -> Value {
    let usage = run.usage.unwrap_or_default();
    json!({
        "id": run.number,
        "outcome": outcome(run),
        "reason": given(&run.reason),
        "firings": run.firings,
        "late": run.late,
        "due_at": timestamp(run.due_at),
        "started_at": timestamp(run.started_at),
        "ended_at": run.ended_at.map(timestamp),
        "session_id": given(&run.session_id),
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cost_usd": usage.cost_usd,
    })
}

fn state(job: &Schedule) -> String {
    match job.run.as_ref().filter(|_| job.state() == ScheduleState::Active) {
        Some(run) => outcome(run),
        None => job.state().as_str_name().trim_start_matches("SCHEDULE_STATE_").to_lowercase(),
    }
}

fn outcome(run: &ScheduleRun) -> String {
    match run.state() {
        ScheduleRunState::Ended => run.outcome().as_str_name().trim_start_matches("OUTCOME_"),
        state => state.as_str_name().trim_start_matches("SCHEDULE_RUN_STATE_"),
    }
    .to_lowercase()
}

fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
