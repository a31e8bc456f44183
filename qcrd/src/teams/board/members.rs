//! Joining and leaving a team, and what a member may do.

use qcr_core::gate::Mode;
use qcr_core::id::SessionId;
use qcr_core::text::one_line;
use serde::{Deserialize, Serialize};

use super::{Actor, Board, Contents, LEAD, MailKind, TeamError, Urgency, check_text, list, means};

const MAX_MEMBERS: usize = 200;
/// Addresses, and senders that a reader would trust too much.
const RESERVED: &[&str] = &[LEAD, "broadcast", "all", "user", "qcr", "system"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Member {
    pub name: String,
    pub session: SessionId,
    pub standing: Standing,
    pub plan: Plan,
    /// The mode that it has from the lead, once any plan is approved.
    mode: Mode,
    /// How many tasks it has been offered, so that offers go round.
    pub(super) offers: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Active,
    Stopped,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Plan {
    #[default]
    NotNeeded,
    Needed,
    Submitted,
    /// With the lead's feedback.
    Rejected(String),
    Approved,
}

impl Member {
    pub fn new(name: String, session: SessionId, mode: Mode) -> Self {
        Self { name, session, mode, ..Self::default() }
    }

    pub fn is_lead(&self) -> bool {
        self.name == LEAD
    }

    pub fn needs_plan(&self) -> bool {
        !matches!(self.plan, Plan::NotNeeded | Plan::Approved)
    }

    pub fn mode(&self) -> Mode {
        if self.needs_plan() { Mode::ReadOnly } else { self.mode }
    }
}

impl Board {
    /// By name or session id.
    pub fn member(&self, given: &str) -> Result<&Member, TeamError> {
        let is_meant =
            |member: &&Member| means(given, &member.name) || means(given, member.session.as_str());
        self.members.iter().find(is_meant).ok_or_else(|| TeamError::NoSuchMember {
            name: one_line(given, 60),
            members: list(self.members.iter().map(|member| &member.name)),
        })
    }

    pub fn active(&self, given: &str) -> Result<&Member, TeamError> {
        let member = self.member(given)?;
        let is_active = member.standing == Standing::Active;
        is_active.then_some(member).ok_or_else(|| TeamError::Stopped(member.name.clone()))
    }

    pub fn teammate(&self, given: &str) -> Result<&Member, TeamError> {
        Some(self.active(given)?).filter(|member| !member.is_lead()).ok_or(TeamError::IsLead)
    }

    pub fn active_teammates(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|it| !it.is_lead() && it.standing == Standing::Active)
    }

    /// The name that a new teammate would get.
    pub fn vacancy(&self, given: &str) -> Result<String, TeamError> {
        check_text("name", given)?;
        let name = super::name(given)?;
        if RESERVED.iter().any(|reserved| means(&name, reserved)) {
            Err(TeamError::ReservedName(name))
        } else if self.member(&name).is_ok() {
            Err(TeamError::NameTaken(name))
        } else if self.members.len() == MAX_MEMBERS {
            Err(TeamError::TooMany("members", MAX_MEMBERS))
        } else {
            Ok(name)
        }
    }

    pub fn join(&mut self, member: Member, prompt: String) -> Result<(), TeamError> {
        let name = self.vacancy(&member.name)?;
        self.members.push(member);
        self.ship(&name, Contents::Prompt(prompt));
        Ok(())
    }

    /// An idle teammate has nothing to wind up, so its model is not troubled.
    pub fn ask_to_leave(&mut self, name: &str, is_idle: bool, grace_seconds: u32) {
        let urgency = if is_idle { Urgency::Record } else { Urgency::Hold };
        let text = format!("Shut down: end your turn within {grace_seconds} seconds.");
        self.mail(MailKind::ShutdownRequest, urgency, LEAD, name, text);
    }

    /// Takes a teammate out of the work and frees its tasks. Returns what the lead is told.
    pub fn leave(&mut self, name: &str, standing: Standing, how: &str, tell: Urgency) -> String {
        self.edit(name, |member| member.standing = standing);
        let (kind, mut text) = match standing {
            Standing::Failed => (MailKind::Message, format!("{name} failed: {how}.")),
            _ => (MailKind::ShutdownAck, format!("{name} {how}.")),
        };
        self.ship(name, Contents::Stop);
        let freed = self.free_tasks_of(name);
        if !freed.is_empty() {
            text += &format!(" These tasks are pending again: {}.", list(&freed));
        }
        self.mail(kind, tell, name, LEAD, text.clone());
        text
    }

    /// The user has prompted this member, which lifts the cap and puts it back to work.
    pub fn hear_from_user(&mut self, session: &SessionId) {
        self.talk.clear();
        let prompted = self.members.iter_mut().filter(|member| member.session == *session);
        prompted.for_each(|member| member.standing = Standing::Active);
    }

    /// Passes a change of the lead's mode on.
    pub fn follow_mode(&mut self, mode: Mode) {
        if self.members.iter().all(|member| member.mode == mode) {
            return;
        }
        self.members.iter_mut().for_each(|member| member.mode = mode);
        // One that has stopped gets it too, since the user may prompt it again.
        for member in self.members.clone().iter().filter(|member| !member.is_lead()) {
            self.ship(&member.name, Contents::Mode);
        }
    }

    pub fn submit_plan(&mut self, from: &Actor, plan: &str) -> Result<(), TeamError> {
        check_text("plan", plan)?;
        if !self.member(&from.name)?.needs_plan() {
            return Err(TeamError::NoPlanNeeded);
        }
        self.count_talk(from, &[LEAD.into()])?;
        self.edit(&from.name, |member| member.plan = Plan::Submitted);
        self.mail(MailKind::PlanApprovalRequest, Urgency::Wake, &from.name, LEAD, plan.into());
        Ok(())
    }

    /// Returns the teammate's name.
    pub fn answer_plan(
        &mut self,
        given: &str,
        approve: bool,
        feedback: &str,
    ) -> Result<String, TeamError> {
        let Member { name, plan, .. } = self.teammate(given)?.clone();
        if plan != Plan::Submitted {
            return Err(TeamError::NoPlan(name));
        }
        if !approve || !feedback.trim().is_empty() {
            check_text("feedback", feedback)?;
        }
        let plan = if approve { Plan::Approved } else { Plan::Rejected(feedback.trim().into()) };
        self.edit(&name, |member| member.plan = plan);
        if approve {
            self.ship(&name, Contents::Mode);
        }
        let text = format!("{} {feedback}", if approve { "Approved." } else { "Rejected." });
        self.mail(MailKind::PlanApprovalResponse, Urgency::Wake, LEAD, &name, text.trim().into());
        Ok(name)
    }

    pub(super) fn edit(&mut self, name: &str, change: impl FnOnce(&mut Member)) {
        self.members.iter_mut().find(|member| member.name == name).map(change);
    }
}
