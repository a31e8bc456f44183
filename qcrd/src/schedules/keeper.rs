//! The task that keeps one schedule: wait, fire, see the run through, and again.
//!
//! It holds no progress of its own, so it may be dropped at any point, as by a crash or a pause,
//! and a new one goes on from the stored record.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use qcr_core::backoff::growing_delay;
use qcr_core::env::Env;
use qcr_core::event::{Outcome, now};
use qcr_core::message::Usage;
use qcr_core::state::Status;
use qcr_core::text::one_line;
use qcr_store::schedules::{Fate, Run, Schedule, Standing};

use super::condition::{self, Check};
use super::errand::{self, Ending};
use super::watch::{Patterns, Watch};
use super::when::{MINUTE, When};
use super::{DISABLE_VARIABLE, ScheduleError, home, is_disabled, plan};
use crate::inbox::Inbox;
use crate::sessions::{SessionError, Sessions, child_env};

const NAMED_FILES: usize = 50;

type Result<T = ()> = std::result::Result<T, ScheduleError>;

pub struct Keeper {
    pub id: String,
    pub sessions: Arc<Sessions>,
    pub inbox: Arc<Inbox>,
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
        if is_active && self.watch.is_none() && !schedule.watch.is_empty() {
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

    /// If the schedule's session is at work, waits until it is not, and says no.
    async fn is_free(&self, schedule: &Schedule, when: &When) -> Result<bool> {
        let Some(id) = &schedule.session else { return Ok(true) };
        let view = self.sessions.view(self.sessions.row(id)?);
        if view.damaged || view.summary.status() == Status::Idle {
            return Ok(true);
        }
        let session = self.sessions.hold(id)?;
        tokio::select! {
            () = session.feed.until(|live| live.damaged || live.summary.status() == Status::Idle) => Ok(false),
            Err(error) = self.skip_meanwhile(when, "the session was busy") => Err(error),
        }
    }

    async fn fire(&mut self, schedule: &Schedule, when: &When) -> Result {
        let time = now();
        if let Some(watch) = &mut self.watch {
            self.changed.extend(watch.take().await?);
        }
        if self.changed.is_empty() && !plan::is_due(schedule, time) {
            return Ok(());
        }
        let env = home::env(&self.sessions, schedule)?.variables;
        let check = match &schedule.condition {
            Some(line) if !is_disabled(&env) => self.check(schedule, line, &env).await,
            _ => Check::Met(String::new()),
        };
        if let Some(watch) = self.watch.as_mut().filter(|_| schedule.condition.is_some()) {
            watch.busy = Vec::from_iter(Some(time..now()));
        }
        let changed = self.sessions.store().change_schedule(&self.id, |schedule| {
            if schedule.standing != Standing::Active {
                return Vec::new();
            }
            let asleep = "qcrd was not running, or the machine was asleep";
            let mut rows = Vec::from_iter(plan::catch_up(schedule, when, time, asleep));
            let run = plan::take_firing(schedule, when, time);
            match &check {
                _ if is_disabled(&env) => {
                    let reason = format!("{DISABLE_VARIABLE} is set");
                    rows.push(plan::tally(schedule, run, Fate::Skipped, &reason, time));
                }
                Check::Met(output) => {
                    plan::open(schedule, Run { details: details(&self.changed, output), ..run });
                }
                Check::Unmet => {
                    schedule.failures = 0;
                    rows.push(plan::tally(schedule, run, Fate::Unmet, "", time));
                }
                Check::Broken(reason) => {
                    plan::open(schedule, run);
                    let failed = (Outcome::Failed, reason.clone(), Usage::default());
                    rows.extend(plan::close(schedule, failed, now()));
                }
            }
            rows
        })?;
        self.changed.clear();
        match (changed, check) {
            (Some(schedule), Check::Broken(reason)) => {
                self.tell_of_trouble(&schedule, Some(&reason))
            }
            _ => Ok(()),
        }
    }

    async fn check(&self, schedule: &Schedule, line: &str, env: &Env) -> Check {
        let (workshop, directory) = (self.sessions.workshop(), &schedule.directory);
        let prepared =
            workshop.new_places(&Default::default(), directory, env).and_then(|places| {
                Ok(child_env(&places, env, &workshop.settings(Some(directory), env)?))
            });
        match prepared {
            Ok(env) => condition::check(line, directory, &env).await,
            Err(error) => Check::Broken(error.to_string()),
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
            Ok::<_, ScheduleError>(errand::run(&self.sessions, schedule, run).await?)
        };
        let Ending { result, busy, had_turn } = tokio::select! {
            ending = work => ending?,
            Err(error) = self.skip_meanwhile(when, "the run before had not ended") => return Err(error),
        };
        self.watch.iter_mut().for_each(|watch| watch.busy.clone_from(&busy));
        // The end of a turn reaches the inbox by itself.
        let untold = (!had_turn && result.0 == Outcome::Failed).then(|| result.1.clone());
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
        self.tell(schedule, "paused", &text)
    }

    fn tell(&self, schedule: &Schedule, occasion: &str, text: &str) -> Result {
        let Schedule { id, prompt, session, last_run_at, .. } = schedule;
        let key = format!("schedule/{id}/{occasion}/{}", last_run_at.unwrap_or_default());
        let text = format!("Job {id} ({}) {text}", one_line(prompt, 40));
        Ok(self.inbox.post(&key, session.as_ref(), &text)?)
    }
}

/// Sleeps until `time`, or the next full minute. Timers stand still while the machine sleeps and
/// know nothing of a clock that is set, so the clock is read again then, by all schedules at once.
async fn doze(time: Option<i64>) {
    let now = now();
    let wait = time.map_or(MINUTE, |time| time - now).clamp(0, MINUTE - now.rem_euclid(MINUTE));
    tokio::time::sleep(Duration::from_millis(wait.unsigned_abs())).await;
}

fn details(files: &BTreeSet<PathBuf>, output: &str) -> String {
    let mut lines = Vec::from_iter((!files.is_empty()).then(|| "These files changed:".to_owned()));
    lines.extend(files.iter().take(NAMED_FILES).map(|file| file.display().to_string()));
    if files.len() > NAMED_FILES {
        lines.push(format!("and {} more", files.len() - NAMED_FILES));
    }
    format!("{}\n\n{output}", lines.join("\n")).trim().into()
}
