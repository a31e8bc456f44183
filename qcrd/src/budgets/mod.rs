//! Budgets: each request is held against the ledger first.
//!
//! Only renewals are stored. A yes lies in the log of the session that asked, whose next request
//! renews the account; that is safe to repeat, and frees whoever else waits on it.

mod accounts;
mod tally;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use qcr_core::agent::{Command, CommandError, Kit, SetupError};
use qcr_core::budget::{Allowance, Funds};
use qcr_core::env::Env;
use qcr_core::event::{Answer, Decision, Entry, Event, InputKind, Question, now};
use qcr_core::id::SessionId;
use qcr_core::state::{State, Status, Summary};
use tokio::sync::{Notify, SetOnce};

use self::accounts::{Account, Lineage, lineage};
pub use self::accounts::{Scope, schedule_day};
pub use self::tally::Balance;
use self::tally::Tally;
use crate::clock::doze;
use crate::sessions::{Part, SessionError};
use crate::site::Site;

/// Past this, the sums of accounts that are long closed are dropped with the rest, and made again as needed.
const MAX_TALLIES: usize = 1_000;

pub struct Budgets {
    site: Site,
    tallies: Mutex<HashMap<String, Tally>>,
    /// Until then a parent's summary may be older than its run.
    recovered: SetOnce<()>,
    /// Some session may be waiting on an allowance that has been renewed or refused.
    outdated: Notify,
}

impl Budgets {
    pub fn new(site: Site) -> Self {
        Self { site, tallies: Mutex::default(), recovered: SetOnce::new(), outdated: Notify::new() }
    }

    /// Works for as long as the daemon lives.
    pub async fn run(self: Arc<Self>) {
        self.recovered.set(()).ok();
        loop {
            let midnight = self.free_waiting().await.unwrap_or_else(|error| {
                tracing::warn!("a session may still wait on a renewed budget: {error}");
                None
            });
            let _stays_up = midnight.map(|_| self.site.duties.add());
            tokio::select! {
                () = self.outdated.notified() => {}
                Some(()) = OptionFuture::from(midnight.map(|time| doze(Some(time)))) => {}
            }
        }
    }

    /// The budgets that hold a session; without one, the day's, for a shell with `env`. It blocks.
    pub fn report(&self, id: Option<&SessionId>, env: Env) -> Result<Vec<Balance>, SessionError> {
        let sessions = self.site.link.sessions()?;
        let (lineage, directory, env) = match id {
            Some(id) => {
                let directory = Some(sessions.row(id)?.summary.directory).filter(|it| it.is_dir());
                (lineage(&sessions, id)?, directory, sessions.environments().get(id)?.variables)
            }
            None => (Vec::new(), None, Arc::new(env)),
        };
        let settings = sessions.workshop().settings(directory.as_deref(), &env)?;
        self.balances(accounts::of(
            &lineage,
            &settings.budget,
            || env.time_zone(),
            &self.site.store,
        )?)
    }

    fn balances(&self, accounts: Vec<Account>) -> Result<Vec<Balance>, SessionError> {
        let mut tallies = self.tallies.lock().unwrap_or_else(PoisonError::into_inner);
        if tallies.len() > MAX_TALLIES {
            tallies.clear();
        }
        let balance = |account: Account| {
            tallies.entry(account.key()).or_default().balance(&self.site.store, account)
        };
        Ok(accounts.into_iter().map(balance).collect::<Result<_, _>>()?)
    }

    async fn look(
        self: Arc<Self>,
        (family, accounts): (Lineage, Vec<Account>),
        renewed: Option<Allowance>,
    ) -> Result<Funds, SessionError> {
        let look = move || {
            if let Some(allowance) = renewed
                && self.is_current(&allowance)?
            {
                self.site.store.renew(&allowance)?;
                self.outdated.notify_one();
            }
            let balances = self.balances(accounts)?;
            let used_up =
                balances.iter().find_map(|it| Some((it.allowance.clone(), it.used_up()?)));
            let is_declined =
                used_up.as_ref().map_or(Ok(false), |(it, _)| self.is_declined(&family, it))?;
            Ok(Funds { used_up, is_declined, warning: balances.iter().find_map(Balance::warning) })
        };
        tokio::task::spawn_blocking(look).await.map_err(|_| SessionError::Crashed)?
    }

    fn is_current(&self, allowance: &Allowance) -> Result<bool, SessionError> {
        Ok(allowance.ends_at.is_none_or(|time| now() < time)
            && self.site.store.renewals(&allowance.account)?.0 == allowance.renewals)
    }

    /// Whether a person has refused it to any of the team, since the last prompt to `lineage`.
    fn is_declined(&self, lineage: &Lineage, allowance: &Allowance) -> Result<bool, SessionError> {
        let store = &self.site.store;
        let Some((lead, _)) = lineage.last() else { return Ok(false) };
        if !store.leads_team(lead)? {
            return Ok(false);
        }
        let runs = lineage.iter().filter_map(|(_, summary)| summary.run.as_ref());
        let since = runs.map(|run| run.started_at).max().unwrap_or_default();
        // A no is stored before it is announced, but reaches the session's feed only afterwards.
        let members = store.owned_by(lead)?.into_iter().chain(store.session(lead)?);
        let mut refusals = members.filter_map(|row| row.summary.declined);
        Ok(refusals.any(|(it, at)| it == *allowance && at >= since))
    }

    /// Closes each question about an allowance that has since been renewed, has ended or was
    /// refused to the team. Returns when the first of the others ends.
    async fn free_waiting(&self) -> Result<Option<i64>, SessionError> {
        let (sessions, mut endings) = (self.site.link.sessions()?, Vec::new());
        for row in sessions.all(Status::Waiting)? {
            let Some(Question { id, from: None, allowance: Some(allowance), .. }) =
                row.summary.question.as_deref()
            else {
                continue;
            };
            if self.is_current(allowance)?
                && !self.is_declined(&lineage(&sessions, &row.id)?, allowance)?
            {
                endings.extend(allowance.ends_at);
                continue;
            }
            // Its next look at the ledger decides what follows.
            let (question_id, decision) = (id.clone(), Decision::Superseded);
            let answer = Answer { question_id, decision, reason: String::new() };
            match sessions
                .send(&row.id, |respond| Command::Answer { answer, env: None, respond })
                .await
            {
                Ok(()) | Err(SessionError::Command(CommandError::NotOpen)) => {}
                Err(error) => tracing::warn!(session = %row.id, "it still waits: {error}"),
            }
        }
        Ok(endings.into_iter().min())
    }
}

impl Part for Budgets {
    fn funds(
        self: Arc<Self>,
        id: &SessionId,
        state: &State,
        kit: &Kit,
    ) -> Option<BoxFuture<'static, Result<Funds, SetupError>>> {
        let (id, summary) = (id.clone(), state.summary.clone());
        let must_wait = summary.parent().is_some() && !self.recovered.initialized();
        // A compaction that the user asks for is no part of the run before it.
        let in_run = state.turn.as_ref().is_some_and(|turn| turn.kind != InputKind::Compact);
        let (link, settings, env) = (self.site.link.clone(), kit.settings.clone(), kit.env.clone());
        let store = self.site.store.clone();
        let find = move || {
            let mut family = vec![(id.clone(), summary.clone())];
            if let Some(parent) = summary.parent() {
                family.extend(lineage(&*link.sessions()?, parent)?);
            }
            let mut found = accounts::of(&family, &settings.budget, || env.time_zone(), &store)?;
            found
                .retain(|account| in_run || !matches!(account.scope, Scope::Run | Scope::Schedule));
            Ok::<_, SessionError>((family, found))
        };
        let renewed = state.renewed.clone();
        if !must_wait && renewed.is_none() && find().is_ok_and(|(_, found)| found.is_empty()) {
            return None;
        }
        let looking = async move {
            if must_wait {
                self.recovered.wait().await;
            }
            self.look(find()?, renewed).await
        };
        let unreadable = |error| SetupError {
            message: format!("the budget cannot be checked: {error}"),
            needs_environment: false,
        };
        Some(looking.map(move |looked| looked.map_err(unreadable)).boxed())
    }

    /// The renewal may have come between a session's look at the ledger and its question.
    fn committed(&self, _: &SessionId, entries: &[Entry], summary: &Summary) {
        let matters = |entry: &Entry| match &entry.event {
            Event::Asked(question) => question.allowance.is_some(),
            Event::Answered(_) => summary.declined.is_some(),
            _ => false,
        };
        if entries.iter().any(matters) {
            self.outdated.notify_one();
        }
    }
}
