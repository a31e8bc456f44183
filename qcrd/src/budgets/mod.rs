//! Budgets: each request is held against the ledger first.
//!
//! Only renewals are stored. A yes lies in the log of the session that asked, whose next request
//! renews the account; that is safe to repeat, and frees whoever else waits on it.

mod accounts;
mod tally;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use qcr_core::agent::{Command, CommandError, Kit, SetupError};
use qcr_core::budget::{Allowance, Funds};
use qcr_core::env::Env;
use qcr_core::event::{Answer, Decision, Entry, Event, InputKind};
use qcr_core::id::SessionId;
use qcr_core::state::{State, Status, Summary};
use tokio::sync::{Notify, SetOnce};

pub use self::accounts::Scope;
use self::accounts::{Account, lineage, parent};
pub use self::tally::Balance;
use self::tally::Tally;
use crate::sessions::{Part, SessionError};
use crate::site::Site;

/// Past this, the sums of accounts that are long closed are dropped with the rest, and made again as needed.
const MAX_TALLIES: usize = 1_000;

pub struct Budgets {
    site: Site,
    tallies: Mutex<HashMap<String, Tally>>,
    /// Until then a parent's summary may be older than its run.
    recovered: SetOnce<()>,
    /// Some session may be waiting on an allowance that has been renewed.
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
            if let Err(error) = self.free_waiting().await {
                tracing::warn!("a session may still wait on a renewed budget: {error}");
            }
            self.outdated.notified().await;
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
        self.balances(accounts::of(&lineage, &settings.budget, || env.time_zone()))
    }

    fn balances(&self, accounts: Vec<Account>) -> Result<Vec<Balance>, SessionError> {
        let sessions = self.site.link.sessions()?;
        let mut tallies = self.tallies.lock().unwrap_or_else(PoisonError::into_inner);
        if tallies.len() > MAX_TALLIES {
            tallies.clear();
        }
        let balance = |account: Account| {
            tallies.entry(account.key()).or_default().balance(&sessions, account)
        };
        accounts.into_iter().map(balance).collect()
    }

    async fn look(
        self: Arc<Self>,
        accounts: Vec<Account>,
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
            Ok(Funds {
                used_up: balances.iter().find_map(|it| Some((it.allowance.clone(), it.used_up()?))),
                warning: balances.iter().find_map(Balance::warning),
            })
        };
        tokio::task::spawn_blocking(look).await.map_err(|_| SessionError::Crashed)?
    }

    fn is_current(&self, allowance: &Allowance) -> Result<bool, SessionError> {
        Ok(self.site.store.renewals(&allowance.account)?.0 == allowance.renewals)
    }

    /// Closes each question about an allowance that has since been renewed.
    async fn free_waiting(&self) -> Result<(), SessionError> {
        let sessions = self.site.link.sessions()?;
        for row in sessions.all(Status::Waiting)? {
            let Some(asked) = row.summary.question.filter(|asked| asked.from.is_none()) else {
                continue;
            };
            if asked.allowance.as_ref().map_or(Ok(true), |allowance| self.is_current(allowance))? {
                continue;
            }
            let (question_id, decision) = (asked.id.clone(), Decision::Superseded);
            let answer = Answer { question_id, decision, reason: String::new() };
            match sessions
                .send(&row.id, |respond| Command::Answer { answer, env: None, respond })
                .await
            {
                Ok(()) | Err(SessionError::Command(CommandError::NotOpen)) => {}
                Err(error) => tracing::warn!(session = %row.id, "it still waits: {error}"),
            }
        }
        Ok(())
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
        let must_wait = parent(&summary).is_some() && !self.recovered.initialized();
        // A compaction that the user asks for is no part of the run before it.
        let in_run = state.turn.as_ref().is_some_and(|turn| turn.kind != InputKind::Compact);
        let (link, settings, env) = (self.site.link.clone(), kit.settings.clone(), kit.env.clone());
        let find = move || {
            let mut family = vec![(id.clone(), summary.clone())];
            if let Some(parent) = parent(&summary) {
                family.extend(lineage(&*link.sessions()?, parent)?);
            }
            let mut found = accounts::of(&family, &settings.budget, || env.time_zone());
            found.retain(|account| in_run || account.scope != Scope::Run);
            Ok::<_, SessionError>(found)
        };
        let renewed = state.renewed.clone();
        if !must_wait && renewed.is_none() && find().is_ok_and(|found| found.is_empty()) {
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
    fn committed(&self, _: &SessionId, entries: &[Entry], _: &Summary) {
        let asks =
            |entry: &Entry| matches!(&entry.event, Event::Asked(it) if it.allowance.is_some());
        if entries.iter().any(asks) {
            self.outdated.notify_one();
        }
    }
}
