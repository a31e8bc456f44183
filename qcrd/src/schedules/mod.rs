//! Work that starts by itself. People call a schedule a job; here that word means a background command.
//!
//! [`when`] and [`plan`] decide, given the time. A [`keeper`] task for each active schedule acts on
//! that, and hands each run to [`errand`]. With no schedule there is no task and no timer.

mod aftermath;
mod condition;
mod errand;
mod error;
mod home;
mod keeper;
pub mod plan;
#[cfg(test)]
mod tests;
mod tools;
mod watch;
mod when;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use qcr_core::budget::Budget;
use qcr_core::env::Env;
use qcr_core::event::{Event, Options, Origin, now};
use qcr_core::id::SessionId;
use qcr_core::text::one_line;
use qcr_core::toolbox::Toolbox;
use qcr_store::schedules::{Run, Schedule, Standing};
use tokio::task::JoinHandle;

pub use self::error::ScheduleError;
use self::keeper::Keeper;
use self::watch::{Patterns, Watch};
use self::when::{DAY, When};
use crate::budgets::schedule_day;
use crate::inbox::Inbox;
use crate::sessions::{Choices, NewSession, Part, SessionError, Sessions};
use crate::site::Site;
use crate::teams::Teams;

const DISABLE_VARIABLE: &str = "QCR_DISABLE_CRON";
const MAX_SCHEDULES: u32 = 50;
const MAX_PROMPT_BYTES: usize = 64 << 10;
/// Of a recurring schedule that the model made.
const LIFETIME: i64 = 3 * DAY;

type Result<T> = std::result::Result<T, ScheduleError>;

pub struct Schedules {
    site: Site,
    inbox: Arc<Inbox>,
    teams: Arc<Teams>,
    keepers: Mutex<HashMap<String, JoinHandle<()>>>,
}

impl Schedules {
    pub fn new(site: Site, inbox: Arc<Inbox>, teams: Arc<Teams>) -> Self {
        Self { site, inbox, teams, keepers: Mutex::default() }
    }

    /// Picks up the schedules that the last daemon left.
    pub async fn run(self: Arc<Self>) {
        let resumed = self.list(None).and_then(|all| {
            let has_work = |one: &&Schedule| one.standing == Standing::Active || one.open.is_some();
            all.iter().filter(has_work).try_for_each(|schedule| self.restart(&schedule.id, None))
        });
        if let Err(error) = resumed {
            tracing::error!("no schedule will fire: {error}");
        }
    }

    pub fn sessions(&self) -> Result<Arc<Sessions>> {
        Ok(self.site.link.sessions()?)
    }

    /// Completes a draft and stores it. `shell` is the caller's, and `choices` are for fresh sessions.
    pub async fn create(&self, draft: Schedule, shell: &Env, choices: Choices) -> Result<Schedule> {
        if let Some(made) = self.site.store.schedule(&draft.id)? {
            return Ok(made);
        }
        let (sessions, mut schedule) = (self.sessions()?, self.timed(draft, shell)?);
        settle(&sessions, &mut schedule, shell, choices)?;
        // Watching begins before the answer, so that a change right after it counts.
        let watch = match schedule.watch.is_empty() {
            true => None,
            false => {
                Some(Watch::start(Patterns::new(&schedule.directory, &schedule.watch)?).await?)
            }
        };
        if !self.site.store.add_schedule(&schedule, MAX_SCHEDULES)? {
            return Err(ScheduleError::Full);
        }
        if let Err(error) = home::keep_env(&sessions, &schedule, shell) {
            self.site.store.delete_schedule(&schedule.id)?;
            return Err(error);
        }
        self.restart(&schedule.id, watch)?;
        self.site.store.sync().await?;
        Ok(schedule)
    }

    /// Checks what needs no session, and sets the draft's times.
    fn timed(&self, draft: Schedule, shell: &Env) -> Result<Schedule> {
        if is_disabled(shell) {
            return Err(ScheduleError::Disabled);
        } else if self.site.state.path() != self.site.home.path() {
            return Err(ScheduleError::Ephemeral);
        } else if draft.prompt.trim().is_empty() {
            return Err(ScheduleError::NoPrompt);
        } else if draft.prompt.len() > MAX_PROMPT_BYTES {
            return Err(ScheduleError::LongPrompt);
        }
        let (zone, created_at) = (when::zone_name(&draft.zone, shell), now());
        let mut schedule = Schedule { zone, created_at, when: draft.when.trim().into(), ..draft };
        let when = plan::when(&schedule)?;
        schedule.once |= matches!(when, When::At(_));
        let Some(first) = when.after(created_at) else {
            return if schedule.watch.is_empty() {
                Err(ScheduleError::NoTrigger)
            } else {
                Ok(schedule)
            };
        };
        schedule.due = Some(first);
        if !schedule.once {
            schedule.jitter = when.jitter(&schedule.id, created_at);
            let expiry = (created_at + LIFETIME).max(first + schedule.jitter);
            schedule.expires_at = schedule.by_model.then_some(expiry);
        }
        Ok(schedule)
    }

    /// What each of its runs may spend, and all of them in a day.
    pub fn budgets(&self, schedule: &Schedule) -> Result<[Budget; 2]> {
        let settings = home::context(&*self.sessions()?, schedule)?.settings;
        let run = schedule.terms.budget.and_then(Budget::if_set);
        Ok([
            run.unwrap_or(settings.budget.for_schedule()),
            schedule_day(schedule, &settings.budget),
        ])
    }

    /// Those of one session or of all, ended ones too.
    pub fn list(&self, session: Option<&SessionId>) -> Result<Vec<Schedule>> {
        Ok(self.site.store.schedules(session)?)
    }

    /// By its id or the start of it.
    pub fn find(&self, query: &str) -> Result<Schedule> {
        let (start, mut all) = (query.trim().to_ascii_lowercase(), self.list(None)?);
        all.retain(|schedule| !start.is_empty() && schedule.id.starts_with(&start));
        match (all.pop(), all.is_empty()) {
            (Some(schedule), true) => Ok(schedule),
            (Some(_), false) => Err(ScheduleError::Ambiguous(start)),
            (None, _) => Err(ScheduleError::NotFound(one_line(query, 40))),
        }
    }

    pub fn runs(&self, query: &str) -> Result<Vec<Run>> {
        Ok(self.site.store.schedule_runs(&self.find(query)?.id)?)
    }

    /// A run in progress goes on.
    pub async fn pause(&self, query: &str) -> Result<Schedule> {
        let pause = |schedule: &mut Schedule| {
            if schedule.standing == Standing::Active {
                schedule.standing = Standing::Paused(String::new());
            }
            None
        };
        self.change(&self.find(query)?.id, pause).await
    }

    /// A schedule with no session takes `shell` as its environment.
    pub async fn resume(&self, query: &str, shell: Option<Env>) -> Result<Schedule> {
        if shell.as_ref().is_some_and(is_disabled) {
            return Err(ScheduleError::Disabled);
        }
        let (sessions, schedule) = (self.sessions()?, self.find(query)?);
        let when = plan::when(&schedule)?;
        let shell = shell.filter(|_| schedule.session.is_none() && schedule.ended_at().is_none());
        if let Some(shell) = &shell {
            let trial = home::fresh_session(&schedule, SessionId::default(), shell);
            sessions.first_events(&trial).map_err(SessionError::from)?;
            home::keep_env(&sessions, &schedule, shell)?;
        }
        let stored = shell.map(|shell| sessions.workshop().storable(&shell));
        let resume = |schedule: &mut Schedule| {
            stored.into_iter().for_each(|env| schedule.env = env);
            plan::resume(schedule, &when, now())
        };
        self.change(&schedule.id, resume).await
    }

    /// A run in progress goes on, as a turn like any other.
    pub async fn delete(&self, query: &str) -> Result<Schedule> {
        let schedule = self.find(query)?;
        self.site.store.delete_schedule(&schedule.id)?;
        self.restart(&schedule.id, None)?;
        home::release_env(&*self.sessions()?, &schedule)?;
        self.site.store.sync().await?;
        Ok(schedule)
    }

    async fn change(
        &self,
        id: &str,
        change: impl FnOnce(&mut Schedule) -> Option<Run>,
    ) -> Result<Schedule> {
        let changed = self.site.store.change_schedule(id, change)?;
        let schedule = changed.ok_or_else(|| ScheduleError::NotFound(id.into()))?;
        if schedule.ended_at().is_some() {
            return Err(ScheduleError::Ended(schedule.id));
        }
        self.restart(id, None)?;
        self.site.store.sync().await?;
        Ok(schedule)
    }

    /// Gives a schedule a new keeper, which starts once the old one is gone.
    fn restart(&self, id: &str, watch: Option<Watch>) -> Result<()> {
        let (sessions, inbox) = (self.sessions()?, self.inbox.clone());
        let mut keepers = self.keepers.lock().unwrap_or_else(PoisonError::into_inner);
        keepers.retain(|_, keeper| !keeper.is_finished());
        let teams = self.teams.clone();
        let old = keepers.remove(id).inspect(JoinHandle::abort);
        let (keeper, duty) = (
            Keeper { id: id.into(), sessions, inbox, teams, watch, changed: Default::default() },
            self.site.duties.add(),
        );
        let task = async move {
            futures_util::future::OptionFuture::from(old).await;
            keeper.keep().await;
            drop(duty);
        };
        keepers.insert(id.into(), tokio::spawn(task));
        Ok(())
    }
}

impl Part for Schedules {
    fn add_tools(self: Arc<Self>, tools: Toolbox) -> Toolbox {
        tools::add(tools, self)
    }
}

/// Fixes where the schedule runs. Fresh sessions keep the model and the mode that are chosen now.
fn settle(
    sessions: &Sessions,
    schedule: &mut Schedule,
    shell: &Env,
    choices: Choices,
) -> Result<()> {
    if let Some(id) = &schedule.session {
        let summary = sessions.row(id)?.summary;
        if matches!(summary.origin, Origin::Parent { .. }) {
            return Err(ScheduleError::SubAgent);
        }
        let places = sessions.workshop().new_places(id, &summary.directory, shell);
        schedule.directory = places.map_err(SessionError::from)?.cwd;
        schedule.terms.mode = schedule.terms.mode.or(choices.options.mode);
        return Ok(());
    }
    let (id, directory) = (SessionId::default(), schedule.directory.clone());
    let trial = NewSession { id, directory, env: shell.clone(), choices };
    let (entries, summary) = sessions.first_events(&trial).map_err(SessionError::from)?;
    for entry in entries {
        if let Event::Configured(options) = entry.event {
            schedule.options = Options { mode: Some(summary.situation.mode), ..options };
        }
    }
    (schedule.directory, schedule.env) = (summary.directory, sessions.workshop().storable(shell));
    Ok(())
}

fn is_disabled(env: &Env) -> bool {
    let is_off = |value: &str| ["0", "false", "no", "off"].contains(&&*value.to_ascii_lowercase());
    env.get(DISABLE_VARIABLE).is_some_and(|value| !is_off(value))
}
