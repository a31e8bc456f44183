//! Where boards are kept. Each change is one transaction, with its parcels and its receipt.

use std::sync::{Arc, Mutex, PoisonError};

use qcr_core::event::Origin;
use qcr_core::id::SessionId;
use qcr_core::tool::Context;
use qcr_store::teams::TeamChange;
use tokio::sync::watch;

use super::board::{Actor, Board};
use super::error::TeamError;
use crate::sessions::{SessionError, Sessions, View};
use crate::site::Site;

#[derive(Clone)]
pub struct Office {
    pub site: Site,
    /// Held from reading a board until its change is stored, so that a task has one claimant.
    writing: Arc<Mutex<()>>,
    /// Marked when a board changes or a parcel is delivered.
    pub news: watch::Sender<()>,
}

/// A member's tool call.
pub struct Caller {
    pub lead: SessionId,
    session: SessionId,
    /// The same when the call runs again after a crash.
    key: String,
    max_messages: u32,
}

impl Caller {
    pub fn of(cx: &Context) -> Self {
        Self {
            lead: lead_of(&cx.session, cx.options.origin.as_ref()).clone(),
            session: cx.session.clone(),
            key: format!("{}/{}", cx.session, cx.call),
            max_messages: cx.settings.team.max_messages,
        }
    }

    /// For a call that makes two changes.
    pub fn step(self, name: &str) -> Self {
        Self { key: format!("{name}/{}", self.key), ..self }
    }

    pub fn on(&self, board: &Board) -> Result<Actor, TeamError> {
        let member = board.active(self.session.as_str()).map_err(|_| TeamError::NotAMember)?;
        Ok(Actor { name: member.name.clone(), max_messages: self.max_messages })
    }
}

/// Any session but a teammate is its own lead.
pub fn lead_of<'a>(id: &'a SessionId, origin: Option<&'a Origin>) -> &'a SessionId {
    if let Some(Origin::Teammate { lead, .. }) = origin { lead } else { id }
}

impl Office {
    pub fn new(site: Site) -> Self {
        Self { site, writing: Arc::default(), news: watch::Sender::new(()) }
    }

    pub fn sessions(&self) -> Result<Arc<Sessions>, SessionError> {
        self.site.link.sessions()
    }

    pub fn session(&self, id: &SessionId) -> Result<Option<View>, SessionError> {
        let sessions = self.sessions()?;
        Ok(self.site.store.session(id)?.map(|row| sessions.view(row)))
    }

    /// A session with no team is a team of one.
    pub fn board(&self, lead: &SessionId) -> Result<Board, TeamError> {
        self.site.store.team(lead)?.map_or_else(|| self.new_board(lead), Ok)
    }

    fn new_board(&self, lead: &SessionId) -> Result<Board, TeamError> {
        let view = self.session(lead)?.ok_or_else(|| SessionError::NotFound(lead.to_string()))?;
        Ok(Board::new(lead.clone(), view.summary.situation.mode))
    }

    /// What this call answered when it made its change, if it has made it.
    pub fn receipt(&self, caller: &Caller) -> Result<Option<String>, TeamError> {
        Ok(self.site.store.team_receipt(&caller.lead, &caller.key)?)
    }

    /// Makes a call's change once, however often the call runs, and returns its answer.
    pub fn act(
        &self,
        caller: &Caller,
        change: impl FnOnce(&mut Board, &Actor) -> Result<String, TeamError>,
    ) -> Result<String, TeamError> {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = self.receipt(caller)? {
            return Ok(answer);
        }
        let before = self.board(&caller.lead)?;
        let mut board = before.clone();
        let answer = change(&mut board, &caller.on(&before)?);
        let receipt = answer.as_deref().ok().map(|answer| (caller.key.as_str(), answer));
        self.store(&caller.lead, &before, board, receipt)?;
        answer
    }

    /// Makes a change that is no call's, if this session leads a team.
    pub fn change(
        &self,
        lead: &SessionId,
        change: impl FnOnce(&mut Board),
    ) -> Result<(), TeamError> {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(before) = self.site.store.team::<Board>(lead)? else { return Ok(()) };
        let mut board = before.clone();
        change(&mut board);
        self.store(lead, &before, board, None)
    }

    pub fn dissolve(&self, lead: &SessionId) -> Result<(), TeamError> {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        self.site.store.delete_team(lead)?;
        self.news.send_replace(());
        Ok(())
    }

    fn store(
        &self,
        lead: &SessionId,
        before: &Board,
        mut board: Board,
        receipt: Option<(&str, &str)>,
    ) -> Result<(), TeamError> {
        let parcels = std::mem::take(&mut board.outbox);
        let changed = Some(&board).filter(|board| *board != before);
        if changed.is_none() && parcels.is_empty() {
            return Ok(());
        }
        self.site
            .store
            .change_team(lead, TeamChange { board: changed, parcels: &parcels, receipt })?;
        self.news.send_replace(());
        if !parcels.is_empty() {
            // On a task of its own, so that cancelling the sender stops no delivery.
            tokio::spawn(self.clone().deliver_all(lead.clone()));
        }
        Ok(())
    }
}
