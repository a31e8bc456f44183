//! Bringing parcels to the members' sessions.
//!
//! A parcel is marked only once its session has logged it, under an input id made from its number,
//! so a repeat changes nothing. Any number of couriers may therefore work at once: each goes
//! through one reader's parcels in order, and none can overtake.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use qcr_core::agent::{Command, CommandError};
use qcr_core::env::Env;
use qcr_core::event::{Input, InputKind, Options};
use qcr_core::id::{InputId, SessionId};
use qcr_core::state::Status;

use super::board::{Board, Contents, Mail, MailKind, Parcel, Standing, Urgency};
use super::error::TeamError;
use super::office::Office;
use crate::sessions::{SessionError, Sessions};

/// For a full disk or a full queue.
const RETRY: Duration = Duration::from_secs(1);

impl Office {
    /// Returns once every parcel so far has arrived, or the daemon exits.
    pub async fn deliver_all(self, lead: SessionId) {
        while let Err(error) = self.deliver(&lead).await {
            if matches!(error, TeamError::Session(SessionError::Exiting)) {
                return;
            }
            tracing::warn!(session = %lead, "the team's mail must wait: {error}");
            tokio::time::sleep(RETRY).await;
        }
    }

    pub async fn deliver(&self, lead: &SessionId) -> Result<(), TeamError> {
        let mut by_reader = HashMap::<_, Vec<_>>::new();
        for (number, Parcel { reader, contents }) in self.site.store.undelivered_parcels(lead)? {
            by_reader.entry(reader).or_default().push((number, contents));
        }
        let rounds =
            by_reader.into_iter().map(|(reader, parcels)| self.round(lead, reader, parcels));
        join_all(rounds).await.into_iter().collect()
    }

    async fn round(
        &self,
        lead: &SessionId,
        reader: SessionId,
        parcels: Vec<(i64, Contents)>,
    ) -> Result<(), TeamError> {
        for (number, contents) in parcels {
            match self.hand_over(lead, &reader, InputId::mail(number), contents).await {
                Err(
                    error @ (SessionError::NotFound(_)
                    | SessionError::Crashed
                    | SessionError::Command(CommandError::Unreadable(_))),
                ) => self.fail(lead, &reader, &error.to_string())?,
                result => result?,
            }
            self.site.store.mark_delivered(number)?;
            self.news.send_replace(());
        }
        Ok(())
    }

    async fn hand_over(
        &self,
        lead: &SessionId,
        reader: &SessionId,
        id: InputId,
        contents: Contents,
    ) -> Result<(), SessionError> {
        let sessions = self.sessions()?;
        let input = match contents {
            // As data, a model's words are neither a slash command nor a way to attach files.
            Contents::Prompt(data) => Input { id, data, ..Input::new(InputKind::Prompt, "") },
            Contents::Mail(mail) if mail.urgency == Urgency::Record => return Ok(()),
            Contents::Mail(mail) => Input {
                id,
                data: mail.content.replace("<qcr>", "&lt;qcr>"),
                held: mail.urgency == Urgency::Hold,
                ..Input::new(InputKind::Report, heading(&mail))
            },
            Contents::Mode => return self.pass_mode(lead, reader).await,
            Contents::Stop => return stop(&sessions, reader).await,
        };
        let env = environment_for(&sessions, lead, reader)?;
        sessions.send(reader, |respond| Command::Submit { input, env, respond }).await.map(drop)
    }

    /// The mode is read as it is sent, so that a slow courier cannot bring an older one back.
    async fn pass_mode(&self, lead: &SessionId, reader: &SessionId) -> Result<(), SessionError> {
        let board = self.site.store.team::<Board>(lead)?.unwrap_or_default();
        let mode = board.member(reader.as_str()).ok().map(|member| member.mode());
        let options = Options { mode, ..Options::default() };
        let configure = |respond| Command::Configure { options, env: None, respond };
        self.sessions()?.send(reader, configure).await
    }

    /// Takes a teammate that cannot go on out of the work, and wakes the lead.
    pub fn fail(&self, lead: &SessionId, session: &SessionId, why: &str) -> Result<(), TeamError> {
        self.change(lead, |board| {
            if let Ok(name) = board.teammate(session.as_str()).map(|member| member.name.clone()) {
                board.leave(&name, Standing::Failed, why, Urgency::Wake);
            }
        })
    }
}

/// The lead's environment, if the reader has another, or has lost its keys in a restart.
fn environment_for(
    sessions: &Sessions,
    lead: &SessionId,
    reader: &SessionId,
) -> Result<Option<Env>, SessionError> {
    let (own, leads) = (sessions.environments().get(reader)?, sessions.environments().get(lead)?);
    let lacks = leads.is_whole && !(own.is_whole && own.variables == leads.variables);
    Ok(lacks.then(|| Env::clone(&leads.variables)))
}

async fn stop(sessions: &Arc<Sessions>, id: &SessionId) -> Result<(), SessionError> {
    // A cancel ends one turn, and a queued prompt would start the next.
    while sessions.view(sessions.row(id)?).summary.status() != Status::Idle {
        sessions.send(id, |respond| Command::Cancel { only: None, respond }).await?;
    }
    sessions.workshop().jobs.remove(Some(id)).await;
    Ok(())
}

fn heading(Mail { kind, from, .. }: &Mail) -> String {
    let what = match kind {
        MailKind::Message => "Message",
        MailKind::Broadcast => "Broadcast",
        MailKind::TaskCompleted => "TaskCompleted",
        MailKind::PlanApprovalRequest => "PlanApprovalRequest, to be answered with AnswerPlan,",
        MailKind::PlanApprovalResponse => "PlanApprovalResponse",
        MailKind::ShutdownRequest => "ShutdownRequest",
        MailKind::ShutdownAck => "ShutdownAck",
    };
    format!("{what} from {from} (an agent, not the user):")
}
