//! Sessions that share a list of tasks and send each other mail.
//!
//! The `board` holds the rules, the `office` stores each change with the parcels that it makes, and
//! the `courier` brings those to the members. The `tools` are how models reach all that.

mod board;
mod courier;
mod error;
mod inherit;
mod office;
mod overview;
mod tools;

use std::sync::Arc;

use qcr_core::event::{Entry, Event, Options, Origin, Outcome};
use qcr_core::id::SessionId;
use qcr_core::listener::Listener;
use qcr_core::state::{Status, Summary};
use qcr_core::toolbox::Toolbox;
use qcr_store::Row;
use tokio::sync::watch;

pub use self::board::{Mail, MailKind, Member, Task, TaskStatus};
use self::board::{Standing, Urgency};
use self::error::TeamError;
use self::inherit::Inherit;
use self::office::{Office, lead_of};
pub use self::overview::{MemberStatus, Overview};
use crate::sessions::{Part, SessionError, Sessions};
use crate::site::Site;
use crate::worktrees::Worktrees;

pub struct Teams {
    office: Office,
    worktrees: Arc<Worktrees>,
}

impl Teams {
    pub fn new(site: Site, worktrees: Arc<Worktrees>) -> Self {
        Self { office: Office::new(site), worktrees }
    }

    /// Does what the last daemon left undone.
    pub async fn run(self: Arc<Self>) {
        for lead in self.leads().inspect_err(warn).unwrap_or_default() {
            self.catch_up(&lead).unwrap_or_else(|error| warn(&error));
            tokio::spawn(self.office.clone().deliver_all(lead));
        }
    }

    fn catch_up(&self, lead: &SessionId) -> Result<(), TeamError> {
        for member in self.office.board(lead)?.members {
            match self.office.session(&member.session)? {
                Some(view) if view.damaged => {
                    self.office.fail(lead, &view.id, &view.fault.unwrap_or_default())?;
                }
                // A stricter mode that the lead was given just before a crash.
                Some(view) if member.is_lead() && view.summary.situation.mode < member.mode() => {
                    self.office
                        .change(lead, |board| board.follow_mode(view.summary.situation.mode))?;
                }
                Some(view) => self.check_on(&view.id, &view.summary)?,
                None => {}
            }
        }
        Ok(())
    }

    pub fn sessions(&self) -> Result<Arc<Sessions>, SessionError> {
        self.office.sessions()
    }

    pub fn leads(&self) -> Result<Vec<SessionId>, TeamError> {
        Ok(self.office.site.store.team_leads()?)
    }

    /// The lead of the team that this session belongs to.
    pub fn lead_of(&self, id: &SessionId) -> Result<SessionId, SessionError> {
        Ok(lead_of(id, Some(&self.sessions()?.row(id)?.summary.origin)).clone())
    }

    pub fn overview(&self, lead: &SessionId) -> Result<Overview, TeamError> {
        self.office.overview(lead)
    }

    /// Returns once no member has work and no mail is on its way.
    pub async fn rest(&self, lead: &SessionId) -> Result<(), SessionError> {
        Ok(self.office.rest(lead).await?)
    }

    /// Wakes when any team changes, but not when only a member's session does.
    pub fn news(&self) -> watch::Receiver<()> {
        self.office.news.subscribe()
    }

    /// Stops one teammate, or all, at once. Returns the names of those that were still active.
    pub async fn stop(
        &self,
        lead: &SessionId,
        only: Option<&str>,
    ) -> Result<Vec<String>, TeamError> {
        let before = self.office.board(lead)?;
        let only = only.map(|name| before.member(name)).transpose()?;
        let names =
            self.dismiss(lead, only.map(|member| &member.session), "was stopped by the user")?;
        self.office.deliver(lead).await?;
        Ok(names)
    }

    fn dismiss(
        &self,
        lead: &SessionId,
        only: Option<&SessionId>,
        how: &str,
    ) -> Result<Vec<String>, TeamError> {
        let mut names = Vec::new();
        self.office.change(lead, |board| {
            let meant = |member: &&Member| only.is_none_or(|id| member.session == *id);
            names.extend(board.active_teammates().filter(meant).map(|member| member.name.clone()));
            // All are out before any task is freed, so that none is offered another's.
            let leaving = board.members.iter_mut().filter(|member| names.contains(&member.name));
            leaving.for_each(|member| member.standing = Standing::Stopped);
            for name in &names {
                board.leave(name, Standing::Stopped, how, Urgency::Hold);
            }
        })?;
        Ok(names)
    }

    /// Takes a teammate out of the work if its last turn failed. Doing so twice changes nothing.
    fn check_on(&self, id: &SessionId, summary: &Summary) -> Result<(), TeamError> {
        match (&summary.origin, &summary.last) {
            (
                Origin::Teammate { lead, .. },
                Some((Outcome::Failed | Outcome::Limit | Outcome::MaxTurns, why)),
            ) if summary.status() == Status::Idle => self.office.fail(lead, id, why),
            _ => Ok(()),
        }
    }

    fn delete_teammates(&self, lead: &SessionId) -> Result<(), TeamError> {
        let (sessions, teammates) = (self.sessions()?, self.office.site.store.teammates(lead)?);
        for row in teammates.iter().filter(|row| row.fault.is_none()) {
            if let Origin::Teammate { name, .. } = &row.summary.origin
                && row.summary.status() != Status::Idle
            {
                return Err(TeamError::TeammateAtWork {
                    name: name.clone(),
                    lead: lead.to_string(),
                });
            }
        }
        self.dismiss(lead, None, "was deleted")?;
        Ok(teammates.iter().try_for_each(|row| sessions.remove(&row.id))?)
    }
}

impl Part for Teams {
    fn add_tools(self: Arc<Self>, tools: Toolbox) -> Toolbox {
        tools::add(tools, &self.office, &self.worktrees)
    }

    fn listener(self: Arc<Self>) -> Option<Box<dyn Listener>> {
        Some(Box::new(Inherit(self.office.clone())))
    }

    fn committed(&self, id: &SessionId, entries: &[Entry], summary: &Summary) {
        for entry in entries {
            let result = match entry.event {
                Event::TurnEnded(_) => self.check_on(id, summary),
                Event::Configured(Options { mode: Some(mode), .. }) => {
                    self.office.change(id, |board| board.follow_mode(mode))
                }
                _ => Ok(()),
            };
            result.unwrap_or_else(|error| warn(&error));
        }
    }

    fn before_delete(&self, row: &Row) -> Result<(), SessionError> {
        Ok(match &row.summary.origin {
            Origin::Teammate { lead, .. } => {
                self.dismiss(lead, Some(&row.id), "was deleted").map(drop)
            }
            Origin::Parent { .. } => Ok(()),
            _ => self.delete_teammates(&row.id),
        }?)
    }
}

fn warn(error: &TeamError) {
    tracing::warn!("a team may be out of date: {error}");
}
