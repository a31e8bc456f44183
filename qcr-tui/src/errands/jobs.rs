//! `/jobs`: the session's background commands, to read and to stop.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use qcr_proto::v1::{Job, JobState, ListJobsRequest, ReadJobRequest, StopJobRequest};
use ratatui::text::Span;
use rust_i18n::t;

use super::step::{Card, End, Errand, Place, Step};
use crate::daemon::{Daemon, Result, call};
use crate::text::{self, theme};
use crate::transcript::note;
use crate::widgets::{Item, Picker};

/// How much of a job's latest output can be paged through.
const KEPT_BYTES: usize = 20_000;
const WAIT_MS: u32 = 60_000;
/// A job that floods is read no more often than this.
const READ_GAP: Duration = Duration::from_millis(100);

pub async fn of_session(daemon: &Daemon, session_id: String) -> Result<Vec<Job>> {
    // No id would mean every session's.
    if session_id.is_empty() {
        return Ok(Vec::new());
    }
    Ok(call!(daemon.look, jobs.list_jobs, ListJobsRequest { session_id }).await?.jobs)
}

pub fn is_running(job: &Job) -> bool {
    job.state() == JobState::Running
}

pub async fn pick(place: Place) -> Result<Step> {
    let mut jobs = of_session(&place.daemon, place.session.id.clone()).await?;
    if jobs.is_empty() {
        return Ok(place.say(&t!("jobs.none")));
    }
    jobs.reverse();
    jobs.sort_by_key(|job| !is_running(job));
    let item = |job: Job| {
        let label = text::fit([Span::raw(&job.command)], place.width / 2).to_string();
        Item::new(label, format!("{} · {}", job.id, state(&job)), Errand::with(job.id, open))
    };
    Ok(Step::Pick(Box::new(Picker::new(t!("jobs.pick"), jobs.into_iter().map(item).collect()))))
}

fn state(job: &Job) -> String {
    match (job.state(), job.exit_code) {
        (JobState::Running, _) => t!("state.running").into(),
        (JobState::Stopped, _) => t!("state.stopped").into(),
        (_, Some(0)) => t!("state.done").into(),
        (_, Some(code)) => t!("jobs.failed", code = code).into(),
        (_, None) => job.status.clone(),
    }
}

/// A job, and the end of its output so far.
#[derive(Default)]
struct Reading {
    job: Job,
    output: String,
    offset: u64,
}

impl Reading {
    async fn advance(&mut self, daemon: &Daemon, wait_ms: u32) -> Result<Card> {
        let request = ReadJobRequest { job_id: self.job.id.clone(), offset: self.offset, wait_ms };
        let read = call!(daemon.look, jobs.read_job, request).await?;
        let kept = if read.skipped_bytes > 0 { "" } else { &self.output };
        self.output = text::tail(&format!("{kept}{}", read.text), KEPT_BYTES).into();
        (self.job, self.offset) = (read.job.unwrap_or_default(), read.next_offset);
        Ok(self.card())
    }

    fn card(&self) -> Card {
        let (job, output) = (&self.job, self.output.clone());
        let remark = match self.offset {
            0 => Some(t!("jobs.silent")),
            total if total > output.len() as u64 => Some(t!("jobs.whole", path = job.output_file)),
            _ => None,
        };
        let body = move |width| {
            let remark = remark.clone().map(|remark| Span::styled(remark, theme::FAINT));
            let lines = output.lines().map(|line| Span::raw(text::last_drawn(line)));
            remark.into_iter().chain(lines).flat_map(|line| text::wrap([line], width)).collect()
        };
        let mut choices = vec![(t!("jobs.back").into(), Some(Errand::new(pick)))];
        if is_running(job) {
            choices.push((t!("jobs.stop").into(), Some(Errand::with(job.id.clone(), stop))));
        }
        let command = text::fit([Span::raw(&job.command)], 200);
        let headline = format!("{} · {command}", state(job));
        Card { headline, body: Box::new(body), choices, selected: 0 }
    }
}

async fn open(place: Place, id: String) -> Result<Step> {
    let mut reading = Reading { job: Job { id, ..Job::default() }, ..Reading::default() };
    let first = reading.advance(&place.daemon, 0).await?;
    let versions = stream::unfold((place.daemon, reading), |(daemon, mut reading)| async move {
        if !is_running(&reading.job) {
            return None;
        }
        tokio::time::sleep(READ_GAP).await;
        Some((reading.advance(&daemon, WAIT_MS).await, (daemon, reading)))
    });
    Ok(Step::Follow(first, versions.boxed_local()))
}

async fn stop(Place { daemon, width, .. }: Place, job_id: String) -> Result<Step> {
    let stopped = call!(daemon.ask, jobs.stop_job, StopJobRequest { job_id }).await?;
    let job = stopped.job.unwrap_or_default();
    Ok(Step::End(End::Changed(note::info(&format!("{} · {}", state(&job), job.command), width))))
}
