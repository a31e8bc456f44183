//! Which budgets hold a session, and whose requests count against each.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use qcr_core::budget::Budget;
use qcr_core::id::{InputId, SessionId};
use qcr_core::settings::BudgetSettings;
use qcr_core::state::Summary;
use qcr_store::budgets::Spender;
use qcr_store::schedules::Schedule;
use qcr_store::{Store, StoreError};

use crate::sessions::records::usage::start_of;
use crate::sessions::{SessionError, Sessions};

/// A session and then its ancestors.
pub type Lineage = Vec<(SessionId, Arc<Summary>)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Run,
    Session,
    /// One schedule's, for a day.
    Schedule,
    Day,
}

#[derive(Clone)]
pub struct Account {
    name: String,
    pub scope: Scope,
    pub limit: Budget,
    pub spender: Spender,
    pub since: i64,
    pub ends_at: Option<i64>,
    /// The turn that began at that time.
    pub turn: Option<(SessionId, InputId)>,
}

impl Account {
    /// A changed limit is a new account, so it counts from the beginning whatever was renewed.
    pub fn key(&self) -> String {
        let Budget { cost, tokens } = self.limit;
        format!("{}/{}/{}", self.name, cost.unwrap_or_default(), tokens.unwrap_or_default())
    }
}

/// It stops short of a session that was deleted.
pub fn lineage(sessions: &Sessions, id: &SessionId) -> Result<Lineage, SessionError> {
    let (mut lineage, mut next) = (Lineage::new(), Some(id.clone()));
    while let Some(id) = next.filter(|id| lineage.iter().all(|(seen, _)| seen != id)) {
        let Some(summary) = sessions.summary(&id)? else { break };
        next = summary.parent().cloned();
        lineage.push((id, summary));
    }
    Ok(lineage)
}

/// The narrowest first. The settings' budgets are the root's, which its descendants share.
pub fn of(
    lineage: &[(SessionId, Arc<Summary>)],
    settings: &BudgetSettings,
    zone: impl Fn() -> TimeZone,
    store: &Store,
) -> Result<Vec<Account>, StoreError> {
    let mut accounts = Vec::new();
    for (index, (id, summary)) in lineage.iter().enumerate() {
        let is_root = index + 1 == lineage.len();
        let spender = || Spender::Session(id.clone());
        if let Some(run) = &summary.run {
            let limits = match run.budget.and_then(Budget::if_set) {
                Some(own) => [Some(own), None, None],
                None => [
                    settings.run.if_set().filter(|_| is_root),
                    run.schedule.is_some().then(|| settings.for_schedule()),
                    (run.has_until && run.schedule.is_none()).then(|| settings.for_until()),
                ],
            };
            accounts.extend(limits.into_iter().flatten().map(|limit| Account {
                name: format!("run/{id}/{}", run.id),
                scope: Scope::Run,
                limit,
                spender: spender(),
                since: run.started_at,
                ends_at: None,
                turn: Some((id.clone(), run.id.clone())),
            }));
        }
        let default = settings.session.if_set().filter(|_| is_root);
        accounts.extend(summary.budget.if_set().or(default).map(|limit| Account {
            name: format!("session/{id}"),
            scope: Scope::Session,
            limit,
            spender: spender(),
            since: summary.created_at,
            ends_at: None,
            turn: None,
        }));
    }
    if let Some(id) = lineage.iter().rev().find_map(|(_, summary)| summary.run_schedule()) {
        let limit = schedule_day(&store.schedule(id)?.unwrap_or_default(), settings);
        let day = day(limit, Timestamp::now(), &zone());
        let (name, spender) =
            (format!("schedule/{id}/{}", day.name), Spender::Schedule(id.clone()));
        accounts.push(Account { name, scope: Scope::Schedule, spender, ..day });
    }
    accounts.extend(settings.day.if_set().map(|limit| day(limit, Timestamp::now(), &zone())));
    Ok(accounts)
}

/// What all of a schedule's runs may spend in a day.
pub fn schedule_day(schedule: &Schedule, settings: &BudgetSettings) -> Budget {
    let own = schedule.day_budget.and_then(Budget::if_set);
    own.unwrap_or_else(|| settings.for_schedule_day(schedule.terms.budget))
}

fn day(limit: Budget, now: Timestamp, zone: &TimeZone) -> Account {
    let today = zone.to_datetime(now).date();
    let (name, since) = (format!("day/{today}"), start_of(today, zone).unwrap_or_default());
    let ends_at = today.tomorrow().ok().and_then(|tomorrow| start_of(tomorrow, zone));
    Account {
        name,
        scope: Scope::Day,
        limit,
        spender: Spender::Everyone,
        since,
        ends_at,
        turn: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_begins_at_the_users_own_midnight() {
        let zone = TimeZone::posix("JST-9").unwrap();
        let at = |time: &str| time.parse::<Timestamp>().unwrap();
        let account = |time| day(Budget::default(), at(time), &zone);
        let (late, early) = (account("2026-03-01T14:59:59Z"), account("2026-03-01T15:00:00Z"));
        assert_eq!((&*late.name, &*early.name), ("day/2026-03-01", "day/2026-03-02"));
        assert_eq!(early.since, at("2026-03-01T15:00:00Z").as_millisecond());
        assert_eq!(late.ends_at, Some(early.since));
    }
}
