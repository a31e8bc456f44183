//! Starting a sub-agent, and attending it until it has answered.

use std::sync::Arc;

use qcr_core::agent::{Command, CommandError};
use qcr_core::budget::Allowance;
use qcr_core::event::{
    Answer, Decision, Event, Input, InputKind, Options, Origin, Outcome, Question, Terms,
};
use qcr_core::feed::Feed;
use qcr_core::id::SessionId;
use qcr_core::message::Usage;
use qcr_core::state::Status;
use qcr_core::text::one_line;
use qcr_core::tool::{Context, Output, ToolError};
use qcr_extensions::agents::AgentDefinition;

use super::{Args, GENERAL};
use crate::sessions::{Following, Offspring, SessionError, Sessions};

const ROLE: &str = "You are a sub-agent. Another agent gave you this task and sees only your last \
    message, so put all that it needs there.";

/// A sub-agent at work, as its parent's call sees it.
pub struct Errand {
    sessions: Arc<Sessions>,
    cx: Context,
    name: String,
    child: Following,
    /// The child's events up to here are accounted for below.
    cursor: u64,
    /// Those up to here were charged before a restart.
    charged: u64,
    answer: String,
    /// The budget that its last question was about.
    asked_for: Option<Allowance>,
    steps: u32,
    calls: u32,
}

impl Errand {
    /// Each step is harmless to repeat, so after a crash this finds the same sub-agent.
    pub async fn start(
        sessions: Arc<Sessions>,
        args: &Args,
        agent: Option<AgentDefinition>,
        cx: Context,
    ) -> Result<Self, SessionError> {
        let (name, definition) = (args.name(), agent.as_ref());
        let offspring = Offspring {
            title: name.clone(),
            origin: Origin::Parent {
                session: cx.session.clone(),
                turn: cx.turn,
                name: definition.map_or(GENERAL, |agent| &agent.name).into(),
            },
            roles: [ROLE.into()]
                .into_iter()
                .chain(definition.map(|it| it.prompt.clone()))
                .collect(),
            model: definition.and_then(|agent| agent.model.clone()),
            mode: cx.mode,
            tools: Some(args.limits(definition)),
        };
        let id = sessions.create(sessions.offspring(&cx, offspring)?)?.id;
        let child = sessions.hold(&id)?;
        let charged = sessions.store().last_cursor(&child.row)?;
        let input = Input {
            id: "task".into(),
            // As data, the model's words are neither a slash command nor a way to attach files.
            data: args.task.clone(),
            max_turns: agent.and_then(|agent| agent.max_turns),
            terms: Some(Box::new(Terms { granted: cx.granted.to_vec(), ..Terms::default() })),
            ..Input::new(InputKind::Prompt, "")
        };
        sessions.send(&id, |respond| Command::Submit { input, env: None, respond }).await?;
        Ok(Self {
            sessions,
            cx,
            name,
            child,
            cursor: 0,
            charged,
            answer: String::new(),
            asked_for: None,
            steps: 0,
            calls: 0,
        })
    }

    /// Follows the sub-agent to the end of its turn.
    pub async fn attend(mut self) -> Result<Result<Output, ToolError>, SessionError> {
        let (sessions, parent) = (self.sessions.clone(), self.sessions.hold(&self.cx.session)?);
        self.child.feed.update_text(|live| live.parent = Some(parent.feed.clone()));
        let (id, is_planning) = (self.child.row.id.clone(), self.cx.planning);
        let (outcome, reason) = tokio::select! {
            ended = self.until_idle() => ended?,
            Err(error) = inherit_mode(&sessions, &parent.feed, &id), if !is_planning => return Err(error),
        };
        sessions.workshop().jobs.remove(Some(&id)).await;
        let Self { answer, name, steps, calls, .. } = self;
        let text = format!("{answer}\n\n[{name}; turns: {steps}, tool calls: {calls}]");
        Ok(match outcome {
            Outcome::Done | Outcome::Unattended => Ok(Output::text(text.trim_start())),
            _ => Err(ToolError::Failed(format!(
                "The sub-agent did not finish: {reason}\n\n{}",
                text.trim_start()
            ))),
        })
    }

    async fn until_idle(&mut self) -> Result<(Outcome, String), SessionError> {
        let feed = self.child.feed.clone();
        loop {
            let (summary, is_broken) = {
                let live = feed.live();
                (live.summary.clone(), live.damaged || live.deleted)
            };
            self.read_news(summary.cursor).await?;
            match (&summary.question, &summary.last) {
                _ if is_broken => return Err(SessionError::Crashed),
                (Some(question), _) => tokio::select! {
                    relayed = self.relay(question) => relayed?,
                    // It was answered in the sub-agent's own session, or is moot.
                    () = feed.until(|live| live.summary.question.as_ref() != Some(question)) => {}
                },
                (None, Some(last)) if summary.status() == Status::Idle => return Ok(last.clone()),
                _ => feed.until(|live| live.summary.cursor > summary.cursor || live.damaged).await,
            }
        }
    }

    async fn read_news(&mut self, last: u64) -> Result<(), SessionError> {
        let mut usage = Usage::default();
        loop {
            let entries = self.sessions.store().events_after(&self.child.row, self.cursor, last)?;
            if entries.is_empty() {
                break;
            }
            for entry in entries {
                self.cursor = entry.cursor;
                if let Some(allowance) = self.declined(&entry.event) {
                    let decline = |respond| Command::Decline { allowance, respond };
                    self.sessions.send(&self.cx.session, decline).await?;
                }
                let spent = self.note(entry.event);
                usage += spent.filter(|_| self.cursor > self.charged).unwrap_or_default();
            }
        }
        if usage != Usage::default() {
            self.sessions
                .send(&self.cx.session, |respond| Command::Charge { usage, respond })
                .await?;
        }
        Ok(())
    }

    /// A no to more of a budget may be given in the sub-agent's own session.
    fn declined(&mut self, event: &Event) -> Option<Allowance> {
        match event {
            Event::Asked(question) => self.asked_for.clone_from(&question.allowance),
            Event::Answered(answer) if answer.decision == Decision::Deny => {
                return self.asked_for.take();
            }
            _ => {}
        }
        None
    }

    /// Returns what the event cost.
    fn note(&mut self, event: Event) -> Option<Usage> {
        match event {
            Event::Replied { reply, .. } => {
                self.steps += 1;
                self.answer = Some(reply.text())
                    .filter(|text| !text.trim().is_empty())
                    .unwrap_or(std::mem::take(&mut self.answer));
                Some(reply.usage)
            }
            Event::CallStarted { tool, subject, .. } => {
                (self.cx.progress)(&format!("{tool} {}\n", one_line(&subject, 200)));
                None
            }
            Event::CallFinished(result) => {
                self.calls += 1;
                result.output.spent.map(|(_, usage)| usage)
            }
            Event::Summarised { usage, .. } => Some(usage),
            _ => None,
        }
    }

    async fn relay(&self, question: &Question) -> Result<(), SessionError> {
        let reaction = match self.logged_answer(question)? {
            Some(answer) => Some((answer, None)),
            None => self.cx.asker.ask(&self.name, question.clone()).await,
        };
        let Some((answer, env)) = reaction else {
            // Only the end of the parent's turn closes it unanswered.
            return std::future::pending().await;
        };
        match self
            .sessions
            .send(&self.child.row.id, |respond| Command::Answer { answer, env, respond })
            .await
        {
            Err(SessionError::Command(CommandError::NotOpen)) => Ok(()),
            result => result,
        }
    }

    /// A crash may come after the parent has logged an answer, and before the sub-agent has.
    fn logged_answer(&self, question: &Question) -> Result<Option<Answer>, SessionError> {
        let (parent, mut cursor) = (self.sessions.row(&self.cx.session)?, self.cx.turn);
        loop {
            let entries = self.sessions.store().events_after(&parent, cursor, u64::MAX)?;
            let Some(last) = entries.last() else { return Ok(None) };
            cursor = last.cursor;
            for entry in entries {
                if let Event::Answered(answer) = entry.event
                    && answer.question_id == question.id
                    && answer.decision != Decision::Superseded
                {
                    return Ok(Some(answer));
                }
            }
        }
    }
}

/// Passes on each change that the user makes to the parent's mode.
async fn inherit_mode(
    sessions: &Arc<Sessions>,
    parent: &Feed,
    child: &SessionId,
) -> Result<(), SessionError> {
    let mut mode = parent.live().summary.situation.mode;
    loop {
        parent.until(|live| live.summary.situation.mode != mode).await;
        mode = parent.live().summary.situation.mode;
        let options = Options { mode: Some(mode), ..Options::default() };
        sessions.send(child, |respond| Command::Configure { options, env: None, respond }).await?;
    }
}
