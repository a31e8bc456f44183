//! Mail between members, and the cap on it.

use qcr_core::event::now;
use qcr_core::id::SessionId;
use serde::{Deserialize, Serialize};

use super::{Actor, Board, Standing, TeamError, check_text};

/// Something that one member's session must get. Its JSON is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parcel {
    pub reader: SessionId,
    pub contents: Contents,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contents {
    /// A teammate's first instruction.
    Prompt(String),
    Mail(Mail),
    /// Gives it the mode that the board has for it.
    Mode,
    /// Cancels whatever it is doing.
    Stop,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mail {
    pub kind: MailKind,
    pub from: String,
    pub to: String,
    pub content: String,
    pub sent_at: i64,
    pub urgency: Urgency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MailKind {
    Message,
    Broadcast,
    TaskCompleted,
    PlanApprovalRequest,
    PlanApprovalResponse,
    ShutdownRequest,
    ShutdownAck,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Urgency {
    /// It starts a turn if the reader is idle.
    Wake,
    /// It waits for the reader's next request.
    Hold,
    /// It is only for people who look at the team.
    Record,
}

impl Board {
    /// Returns the reader's name.
    pub fn send(&mut self, from: &Actor, to: &str, content: &str) -> Result<String, TeamError> {
        check_text("to", to)?;
        check_text("content", content)?;
        let to = self.active(to)?.name.clone();
        if to == from.name {
            return Err(TeamError::ToSelf);
        }
        self.count_talk(from, std::slice::from_ref(&to))?;
        self.mail(MailKind::Message, Urgency::Wake, &from.name, &to, content.into());
        Ok(to)
    }

    /// Returns how many it reached.
    pub fn broadcast(&mut self, from: &Actor, content: &str) -> Result<usize, TeamError> {
        check_text("content", content)?;
        let active = self.members.iter().filter(|member| member.standing == Standing::Active);
        let readers: Vec<_> =
            active.map(|member| member.name.clone()).filter(|name| *name != from.name).collect();
        self.count_talk(from, &readers)?;
        for to in &readers {
            self.mail(MailKind::Broadcast, Urgency::Wake, &from.name, to, content.into());
        }
        Ok(readers.len())
    }

    /// Counts one message to each of `readers`, or to none if any has had its fill.
    pub(super) fn count_talk(&mut self, from: &Actor, readers: &[String]) -> Result<(), TeamError> {
        let sent = |to| self.talk.get(&from.name).and_then(|sent| sent.get(to)).unwrap_or(&0);
        if let Some(to) = readers.iter().find(|to| *sent(*to) >= from.max_messages) {
            return Err(TeamError::TooMuchTalk { to: to.clone(), count: from.max_messages });
        }
        for to in readers {
            *self.talk.entry(from.name.clone()).or_default().entry(to.clone()).or_default() += 1;
        }
        Ok(())
    }

    pub(super) fn mail(
        &mut self,
        kind: MailKind,
        urgency: Urgency,
        from: &str,
        to: &str,
        content: String,
    ) {
        let mail =
            Mail { kind, from: from.into(), to: to.into(), content, sent_at: now(), urgency };
        self.ship(to, Contents::Mail(mail));
    }

    pub(super) fn ship(&mut self, to: &str, contents: Contents) {
        let reader = self.members.iter().find(|member| member.name == to);
        self.outbox
            .extend(reader.map(|reader| Parcel { reader: reader.session.clone(), contents }));
    }
}
