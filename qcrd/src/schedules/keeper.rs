//! The task that keeps one schedule: wait, fire, see the run through, and again.
//!
//! It holds no progress of its own, so it may be dropped at any point, as by a crash or a pause,
//! and a new one goes on from the stored record.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::OptionFuture;
use qcr_core::backoff::growing_delay;
use qcr_core::event::{Outcome, now};
use qcr_core::id::SessionId;
use qcr_core::message::Usage;
use qcr_core::state::Status;
use qcr_core::steps::{Kind, Step};
use qcr_core::text::one_line;
use qcr_store::schedules::{Fate, Run, Schedule, Standing};

use super::condition::{self, Check};
use super::errand::{self, Ending};
use super::watch::{Patterns, Watch, WatchError};
use super::when::When;
use super::{DISABLE_VARIABLE, ScheduleError, home, is_disabled, plan};
use crate::clock::doze;
use crate::inbox::Inbox;
use crate::sessions::{SessionError, Sessions};
use crate::teams::Teams;

const NAMED_FILES: usize = 50;

type Result<T = ()> = std::result::Result<T, ScheduleError>;

pub struct Keeper {
    pub id: String,
    pub sessions: Arc<Sessions>,
    pub inbox: Arc<Inbox>,
    pub teams: Arc<Teams>,
    pub watch: Option<Watch>,
    /// Changed files whose run could not be stored yet.
    pub changed: BTreeSet<PathBuf>,
}

impl Keeper {
    /// Returns once the schedule is paused, ended or gone.
    pub async fn keep(mut self) {
        let mut failures = 0;
        loop {
            let stepped = match self.step().await {
                Err(error @ (ScheduleError::When(_) | ScheduleError::Watch(_))) => {
                    self.give_up(&error.to_string()).map(|()| false)
                }
                stepped => stepped,
            };
            match stepped {
                Ok(true) => {
                    failures = 0;
                    tokio::task::yield_now().await;
                }
                Ok(false) | Err(ScheduleError::Session(SessionError::Exiting)) => return,
                Err(error) => {
                    tracing::warn!(schedule = self.id, "will try again: {error}");
                    tokio::time::sleep(growing_delay(failures)).await;
                    failures += 1;
                }
            }
        }
    }

    /// Tells whether there is more to do.
    async fn step(&mut self) -> Result<bool> {
        let Some(schedule) = self.sessions.store().schedule(&self.id)? else { return Ok(false) };
        let (when, is_active) = (plan::when(&schedule)?, schedule.standing == Standing::Active);
        let watches = is_active && !schedule.watch.is_empty();
        if schedule.checking.is_some() {
            self.conclude(Check::CutOff, String::new())?;
        } else if watches && schedule.open.is_none() && !schedule.directory.is_dir() {
            return Err(WatchError::Gone.into());
        } else if watches && self.watch.is_none() {
            let patterns = Patterns::new(&schedule.directory, &schedule.watch)?;
            self.watch = Some(Watch::start(patterns).await?);
        } else if let Some(run) = &schedule.open {
            self.see_through(&schedule, &when, run).await?;
        } else if !is_active {
            return Ok(false);
        } else if schedule.due.is_none() && schedule.watch.is_empty() {
            self.end("it has fired")?;
        } else if plan::expires_at(&schedule).is_some_and(|time| time <= now()) {
            let text = "has expired, as the model's jobs do after three days. \
                `qcr cron add` and /loop make jobs that last.";
            self.tell(&schedule, "expired", text)?;
            self.end("it expired")?;
        } else if plan::after_clock_went_back(&schedule, &when, now()).is_some() {
            self.sessions.store().change_schedule(&self.id, |schedule| {
                schedule.due = plan::after_clock_went_back(schedule, &when, now()).or(schedule.due);
                None
            })?;
        } else if self.is_time(&schedule).await && self.is_free(&schedule, &when).await? {
            self.fire(&schedule, &when).await?;
        }
        Ok(true)
    }

    /// Waits for a firing or a change of files, but for no more than a minute.
    async fn is_time(&self, schedule: &Schedule) -> bool {
        if plan::is_due(schedule, now()) || !self.changed.is_empty() {
            return true;
        }
        let alarm = plan::fires_at(schedule).into_iter().chain(plan::expires_at(schedule)).min();
        tokio::select! {
            () = doze(alarm) => false,
            Some(()) = OptionFuture::from(self.watch.as_ref().map(Watch::stirred)) => true,
        }
    }

    /// If the schedule's session or its team is at work, waits until it is not, and says no. A run
    /// would otherwise put that team under its own budget.
    async fn is_free(&self, schedule: &Schedule, when: &When) -> Result<bool> {
        let Some(id) = &schedule.session else { return Ok(true) };
        let view = self.sessions.view(self.sessions.row(id)?);
        let team = self.teams.overview(id).map_err(SessionError::from)?;
        if view.damaged || view.summary.status() == Status::Idle && !team.is_busy {
            return Ok(true);
        }
        let session = self.sessions.hold(id)?;
        let rest = async {
            session.feed.until(|live| live.damaged || live.summary.status() == Status::Idle).await;
            self.teams.rest(id).await
        };
        tokio::select! {
            rested = rest => Ok(rested.map(|()| false)?),
            Err(error) = self.skip_meanwhile(when, "the session was busy") => Err(error),
        }
    }

    /// The firing is used up before its condition is tried, so that never runs twice for it.
    async fn fire(&mut self, schedule: &Schedule, when: &When) -> Result {
        let _restart_waits = self.begin_step().await;
        let time = now();
        if let Some(watch) = &mut self.watch {
            self.changed.extend(watch.take().await?);
        }
        if self.changed.is_empty() && !plan::is_due(schedule, time) {
            return Ok(());
        }
        let is_disabled = is_disabled(&home::env(&self.sessions, schedule)?.variables);
        let ledger = self.sessions.store().last_request_before(i64::MAX, None)?;
        let unsure =
            self.watch.as_ref().map(|watch| &watch.unsure - &self.changed).unwrap_or_default();
        let details = listing("These changed during earlier runs, by you or by the user:", &unsure)
            + &listing("These files changed:", &self.changed);
        let changed = self.sessions.store().change_schedule(&self.id, |schedule| {
            if schedule.standing != Standing::Active {
                return Vec::new();
            }
            let asleep = "qcrd was not running, or the machine was asleep";
            let mut rows = Vec::from_iter(plan::catch_up(schedule, when, time, asleep));
            let run = Run { ledger, ..plan::take_firing(schedule, when, time) };
            if is_disabled {
                let reason = format!("{DISABLE_VARIABLE} is set");
                rows.push(plan::tally(schedule, run, Fate::Skipped, &reason, time));
            } else if schedule.condition.is_some() {
                schedule.checking = Some(run);
            } else {
                plan::open(schedule, Run { details: details.trim().into(), ..run });
            }
            rows
        })?;
        self.changed.clear();
        let is_checking = changed.is_some_and(|schedule| schedule.checking.is_some());
        let Some(line) = schedule.condition.as_ref().filter(|_| is_checking) else { return Ok(()) };
        let check = match home::context(&self.sessions, schedule) {
            Ok(cx) => condition::check(line, &cx).await,
            Err(error) => Check::Broken(error.to_string()),
        };
        if let Some(watch) = &mut self.watch {
            watch.busy = Vec::from_iter(Some(time..now()));
        }
        self.conclude(check, details)
    }

    async fn begin_step(&self) -> Step {
        loop {
            match self.sessions.steps().try_begin(&SessionId::default(), Kind::Once) {
                Some(step) => return step,
                None => self.sessions.steps().released().await,
            }
        }
    }

    /// Deals with the firing whose condition was tried.
    fn conclude(&self, check: Check, details: String) -> Result {
        const CUT_OFF: &str = "the --if command was interrupted, and may have partly run";
        let mut failure = None;
        let changed = self.sessions.store().change_schedule(&self.id, |schedule| {
            let run = schedule.checking.take()?;
            let reason = match check {
                Check::Met(output) => {
                    plan::open(schedule, Run { details: (details + &output).trim().into(), ..run });
                    return None;
                }
                Check::Unmet => {
                    schedule.failures = 0;
                    return Some(plan::tally(schedule, run, Fate::Unmet, "", now()));
                }
                Check::CutOff if !schedule.once => {
                    return Some(plan::tally(schedule, run, Fate::Skipped, CUT_OFF, now()));
                }
                // With no firing to come, the user must hear of it.
                Check::CutOff => CUT_OFF.into(),
                Check::Broken(reason) => reason,
            };
            failure = Some(reason.clone());
            plan::open(schedule, run);
            plan::close(schedule, (Outcome::Failed, reason, Usage::default()), now())
        })?;
        match changed.zip(failure) {
            Some((schedule, reason)) => self.tell_of_trouble(&schedule, Some(&reason)),
            None => Ok(()),
        }
    }

    async fn see_through(&mut self, schedule: &Schedule, when: &When, run: &Run) -> Result {
        let work = async {
            while errand::lacks_key(&self.sessions, schedule, run)? {
                let text = format!(
                    "waits for its key, which was in a shell that is gone. Run `qcr cron resume {}` \
                     in a shell that has it, or save it with `qcr auth login`.",
                    self.id
                );
                self.tell(schedule, "key", &text)?;
                self.sessions.store().change_schedule(&self.id, |schedule| {
                    schedule.open.iter_mut().for_each(|run| run.reason = "its key is gone".into());
                    None
                })?;
                doze(None).await;
            }
            Ok::<_, ScheduleError>(errand::run(&self.sessions, &self.teams, schedule, run).await?)
        };
        let Ending { outcome, reason, busy, had_turn } = tokio::select! {
            ending = work => ending?,
            Err(error) = self.skip_meanwhile(when, "the run before had not ended") => return Err(error),
        };
        if let Some(watch) = &mut self.watch {
            (watch.busy, watch.unsure) = (busy, BTreeSet::new());
        }
        // The end of a turn reaches the inbox by itself.
        let untold = (!had_turn && outcome == Outcome::Failed).then(|| reason.clone());
        let result = (outcome, reason, errand::cost(&self.sessions, schedule, run)?);
        let closed = self
            .sessions
            .store()
            .change_schedule(&self.id, |schedule| plan::close(schedule, result, now()))?;
        closed.map_or(Ok(()), |schedule| self.tell_of_trouble(&schedule, untold.as_deref()))
    }

    /// Records each firing that passes, but for the latest.
    async fn skip_meanwhile(&self, when: &When, reason: &str) -> Result<Infallible> {
        let store = self.sessions.store();
        loop {
            let repeats =
                |schedule: &Schedule| schedule.standing == Standing::Active && !schedule.once;
            let second = |schedule: Schedule| Some(when.after(schedule.due?)? + schedule.jitter);
            match store.schedule(&self.id)?.filter(repeats).and_then(second) {
                None => std::future::pending().await,
                Some(time) if time > now() => doze(Some(time)).await,
                Some(_) => {
                    let skip = |schedule: &mut _| plan::catch_up(schedule, when, now(), reason);
                    store.change_schedule(&self.id, skip)?;
                }
            }
        }
    }

    fn end(&self, reason: &str) -> Result {
        let ended = self.stand(Standing::Ended { at: now(), reason: reason.into() })?;
        Ok(ended.map_or(Ok(()), |schedule| home::release_env(&self.sessions, &schedule))?)
    }

    fn give_up(&self, reason: &str) -> Result {
        let Some(schedule) = self.stand(Standing::Paused(reason.into()))? else { return Ok(()) };
        self.tell_of_pause(&schedule, reason)
    }

    fn stand(&self, standing: Standing) -> Result<Option<Schedule>> {
        Ok(self.sessions.store().change_schedule(&self.id, |schedule| {
            schedule.standing = standing;
            None
        })?)
    }

    fn tell_of_trouble(&self, schedule: &Schedule, failure: Option<&str>) -> Result {
        match (&schedule.standing, failure) {
            (Standing::Paused(reason), _) if schedule.failures >= plan::MAX_FAILURES => {
                self.tell_of_pause(schedule, reason)
            }
            (_, Some(reason)) => self.tell(schedule, "failed", &format!("did not run: {reason}")),
            (_, None) => Ok(()),
        }
    }

    fn tell_of_pause(&self, schedule: &Schedule, reason: &str) -> Result {
        let text = format!("is paused: {reason}. Go on with `qcr cron resume {}`.", self.id);
        self.tell(schedule, &format!("paused at {}", now()), &text)
    }

    fn tell(&self, schedule: &Schedule, occasion: &str, text: &str) -> Result {
        let Schedule { id, prompt, session, last_run_at, .. } = schedule;
        let key = format!("schedule/{id}/{occasion}/{}", last_run_at.unwrap_or_default());
        let text = format!("Job {id} ({}) {text}", one_line(prompt, 40));
        Ok(self.inbox.post(&key, session.as_ref(), &text)?)
    }
}

/// A paragraph, or nothing if there are no files.
fn listing(heading: &str, files: &BTreeSet<PathBuf>) -> String {
    if files.is_empty() {
        return String::new();
    }
    let mut lines =
        Vec::from_iter(files.iter().take(NAMED_FILES).map(|it| it.display().to_string()));
    if files.len() > NAMED_FILES {
        lines.push(format!("and {} more", files.len() - NAMED_FILES));
    }
    format!("{heading}\n{}\n\n", lines.join("\n"))
}
