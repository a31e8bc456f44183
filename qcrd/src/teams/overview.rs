//! A team as people and models see it: the board, with how each member's session is getting on.

use qcr_core::id::SessionId;
use qcr_core::state::Status;

use super::board::{Board, Contents, Mail, Member, Parcel, Standing};
use super::error::TeamError;
use super::office::Office;
use crate::sessions::View;

const RECENT_PARCELS: u32 = 200;

pub struct Overview {
    pub board: Board,
    /// One for each of the board's members, unless its session is deleted.
    pub sessions: Vec<Option<View>>,
    /// The latest, the oldest first.
    pub mail: Vec<Mail>,
    /// A member has work, or mail is on its way.
    pub is_busy: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberStatus {
    Idle,
    Running,
    /// For a person.
    Waiting,
    Stopped,
    Failed,
}

impl Office {
    pub fn overview(&self, lead: &SessionId) -> Result<Overview, TeamError> {
        // Sessions are read one by one, and mail could wake one that was already seen idle. So
        // the team is at rest only if its parcels are the same afterwards as before.
        let store = &self.site.store;
        let in_transit = || store.undelivered_parcels::<Parcel>(lead).map(|all| !all.is_empty());
        let was_in_transit = in_transit()?;
        let delivered = store.delivered_parcels::<Parcel>(lead, RECENT_PARCELS)?;
        let board = self.board(lead)?;
        let sessions = board.members.iter().map(|member| self.session(&member.session));
        let sessions: Vec<_> = sessions.collect::<Result<_, _>>()?;
        let is_busy = was_in_transit
            || sessions.iter().flatten().any(has_work)
            || in_transit()?
            || store.delivered_parcels(lead, 1)?.first() != delivered.first();
        let mail = delivered.into_iter().rev().filter_map(|(_, parcel)| match parcel.contents {
            Contents::Mail(mail) => Some(mail),
            _ => None,
        });
        Ok(Overview { board, sessions, mail: mail.collect(), is_busy })
    }

    /// Returns once no member has work and no mail is on its way.
    pub async fn rest(&self, lead: &SessionId) -> Result<(), TeamError> {
        loop {
            let team = self.overview(lead)?;
            let at_work = team.sessions.iter().flatten().find(|view| has_work(view));
            match at_work {
                Some(View { id, .. }) => {
                    let member = self.sessions()?.hold(id)?;
                    member.feed.until(|live| !has_work(&View::of(id, live))).await;
                }
                None if team.is_busy => self.deliver(lead).await?,
                None => return Ok(()),
            }
        }
    }
}

impl Overview {
    pub fn members(&self) -> impl Iterator<Item = (&Member, MemberStatus, Option<&View>)> {
        self.board.members.iter().zip(&self.sessions).map(|(member, session)| {
            let status = match (member.standing, session) {
                (Standing::Failed, _) | (_, Some(View { damaged: true, .. })) => {
                    MemberStatus::Failed
                }
                (Standing::Stopped, _) | (_, None) => MemberStatus::Stopped,
                (Standing::Active, Some(view)) => match view.summary.status() {
                    Status::Idle => MemberStatus::Idle,
                    Status::Running => MemberStatus::Running,
                    Status::Waiting => MemberStatus::Waiting,
                },
            };
            (member, status, session.as_ref())
        })
    }
}

/// A plan that is offered after its turn is no work.
fn has_work(view: &View) -> bool {
    !view.damaged && (view.summary.status() == Status::Running || view.summary.turn.is_some())
}
