//! Deciding what the user is notified of.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use qcr_core::backoff::growing_delay;
use qcr_core::env::Env;
use qcr_core::event::{Origin, now};
use qcr_core::id::SessionId;
use qcr_core::state::Status;
use qcr_store::inbox::Work;

use super::channels::{Channels, Failure};
use super::message::Message;
use super::{About, Inbox, Item};
use crate::sessions::{SessionError, Sessions, child_env};

/// Time for a client that has just sent a prompt, or lost its daemon, to attach.
const SETTLE: Duration = Duration::from_secs(1);
/// Between notifications of one schedule's runs.
const QUIET_MS: i64 = 60 * 60 * 1_000;
const AT_ONCE: usize = 4;

impl Inbox {
    /// The first round sends what the last daemon did not get to.
    pub(super) async fn keep_notifying(&self) {
        loop {
            tokio::time::sleep(SETTLE).await;
            let mut failures = 0;
            while let Err(error) = self.notify().await {
                tracing::warn!("cannot notify yet: {error}");
                tokio::time::sleep(growing_delay(failures)).await;
                failures += 1;
            }
            self.news.notified().await;
        }
    }

    /// Sends a notification as for a session made in `directory` with `env`, and tells how each
    /// channel did.
    pub async fn test(
        &self,
        directory: &Path,
        env: Env,
    ) -> Result<Vec<(&'static str, Option<String>)>, SessionError> {
        let channels = self.channels(&*self.site.link.sessions()?, Some(directory), env)?;
        let explain = |failure| match &failure {
            Failure::Ended { output, .. } if !output.is_empty() => format!("{failure}: {output}"),
            _ => failure.to_string(),
        };
        let results = channels.send(&Message::test()).await.into_iter();
        Ok(results.map(|(channel, result)| (channel, result.err().map(explain))).collect())
    }

    async fn notify(&self) -> Result<(), SessionError> {
        let sessions = self.site.link.sessions()?;
        let _restart_waits = sessions.steps().join(&SessionId::default());
        let (at, mut items, told) = (now(), self.items()?, self.site.store.notified()?);
        let topics: HashSet<_> = items.iter().map(topic).collect();
        let stale = told
            .iter()
            .filter(|(topic, then)| at - *then > QUIET_MS && !topics.contains(topic.as_str()));
        let stale: Vec<_> = stale.map(|(topic, _)| topic.as_str()).collect();
        // One answer serves all who wait on a budget, so the first speaks for them.
        let mut budgets = HashSet::new();
        items.retain(|item| match &item.about {
            About::Question(asked) => {
                asked.allowance.as_ref().is_none_or(|it| budgets.insert(it.account.clone()))
            }
            _ => true,
        });
        items.retain(|item| self.is_due(item, told.get(topic(item)).copied(), at));
        items.retain(|item| !self.awaits_team(&sessions, item));
        if items.is_empty() {
            return Ok(());
        }
        // Recorded first: a crash then costs a notification, while the item stays in the inbox.
        self.site.store.set_notified(&items.iter().map(topic).collect::<Vec<_>>(), at, &stale)?;
        let deliver = |item| self.deliver(&sessions, item);
        stream::iter(&items).for_each_concurrent(AT_ONCE, deliver).await;
        Ok(())
    }

    fn is_due(&self, item: &Item, told_at: Option<i64>, now: i64) -> bool {
        let is_scheduled = matches!(&item.about, About::Work(work) if work.schedule.is_some());
        if !is_scheduled && (0..SETTLE.as_millis() as i64).contains(&(now - item.at)) {
            self.news.notify_one();
            return false;
        }
        let session = item.session.as_ref();
        let is_watched = session.is_some_and(|session| match &session.summary.origin {
            Origin::Teammate { lead, .. } if self.is_watched(lead) => true,
            _ => session.clients > 0,
        });
        // A time that is still to come is from before the clock was set back.
        let is_newer = |then| item.at <= now && (item.at > then || then > now);
        match &item.about {
            About::Notice(_) => told_at.is_none(),
            About::Question(_) => told_at.is_none() && !is_watched,
            About::Work(_) if is_scheduled => {
                told_at.is_none_or(|then| is_newer(then) && !(0..QUIET_MS).contains(&(now - then)))
            }
            // With more prompts queued, the news comes after the last.
            About::Work(work) => {
                let goes_on = session.is_some_and(|view| view.summary.status() != Status::Idle);
                told_at.is_none_or(is_newer) && !is_watched && (work.failed || !goes_on)
            }
        }
    }

    /// A lead ends its turn to wait for its team, which is not yet the end of the work.
    fn awaits_team(&self, sessions: &Sessions, item: &Item) -> bool {
        let About::Work(Work { session: lead, failed: false, .. }) = &item.about else {
            return false;
        };
        let store = &self.site.store;
        let team = store.leads_team(lead).and_then(|leads| match leads {
            true => Ok([store.owned_by(lead)?, Vec::from_iter(store.session(lead)?)].concat()),
            false => Ok(Vec::new()),
        });
        let team = team.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default();
        let mut members = team.into_iter().map(|row| sessions.view(row));
        members.any(|view| !view.damaged && view.summary.status() != Status::Idle)
    }

    async fn deliver(&self, sessions: &Sessions, item: &Item) {
        let channels = || {
            let Some(view) = &item.session else {
                return self.channels(sessions, None, Env::default());
            };
            let env = Env::clone(&sessions.environments().get(&view.id)?.variables);
            // The session may have failed because its directory or the project's settings are broken.
            let own = self.channels(sessions, Some(&view.summary.directory), env.clone());
            own.or_else(|_| self.channels(sessions, None, env))
        };
        let results = match channels() {
            Ok(channels) => channels.send(&Message::of(item)).await,
            Err(error) => return tracing::warn!(item = item.id, "cannot notify: {error}"),
        };
        for (channel, result) in results {
            match result {
                Ok(()) | Err(Failure::NoDesktop) => {}
                Err(failure) => {
                    tracing::warn!(item = item.id, "notify.{channel} failed: {failure}")
                }
            }
        }
    }

    fn channels(
        &self,
        sessions: &Sessions,
        directory: Option<&Path>,
        mut env: Env,
    ) -> Result<Channels<'_>, SessionError> {
        // For a notice with no session, and for a session whose shell is gone.
        let own = ["HOME", "XDG_RUNTIME_DIR"].map(|name| (name, std::env::var(name).ok()));
        for (name, value) in
            own.into_iter().chain([("PATH", Some("/usr/local/bin:/usr/bin:/bin".into()))])
        {
            if let (None, Some(value)) = (env.get(name), value) {
                env.set(name, &value);
            }
        }
        let (workshop, home) = (sessions.workshop(), self.site.home.path());
        let settings = workshop.settings(directory, &env)?;
        let env =
            child_env(&workshop.places(&SessionId::default(), home, home, &env), &env, &settings);
        Ok(Channels { settings: settings.notify, env, directory: home })
    }
}

/// Work keeps its topic when it is seen, so that a schedule's quiet time holds.
fn topic(item: &Item) -> &str {
    match &item.about {
        About::Work(work) => &work.topic,
        _ => &item.id,
    }
}
