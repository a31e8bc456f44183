//! The event that each point of a turn stands for.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use qcr_core::event::{CallResult, CallStatus, Input};
use qcr_core::listener::{Point, Ruling, Say};
use qcr_core::message::{Message, ToolCall};
use qcr_core::state::State;
use qcr_core::tool::{Context, Intent};
use serde_json::{Value, json};

use super::event::HookEvent::{self, *};
use super::job::{self, Call, Job};
use super::session::Session;

/// How often Stop hooks can make one turn go on.
const MAX_OBJECTIONS: u32 = 8;

type Hearing = Option<BoxFuture<'static, Ruling>>;

/// A session as its turn stands.
pub struct Moment<'a> {
    pub session: &'a Arc<Session>,
    pub state: &'a State,
    pub cx: &'a Context,
}

impl Moment<'_> {
    pub fn at(&self, point: Point<'_>) -> Hearing {
        let session = self.session;
        // These two run where the history is out of reach.
        if session.agent.is_none()
            && (session.configured.has(SessionEnd) || session.configured.has(Notification))
        {
            session.update_transcript(&self.state.history);
        }
        match point {
            Point::Input(input) if session.agent.is_none() => self.prompt(input),
            Point::Briefing if std::mem::take(&mut session.memory().compacted) => {
                self.start("compact")
            }
            Point::Input(_) | Point::Briefing => None,
            Point::Request => {
                let waiting = std::mem::take(&mut session.memory().waiting);
                (!waiting.is_empty()).then(|| ready(Ruling::from_iter(waiting)).boxed())
            }
            Point::Call(call, intent) => {
                let declared = (call.arguments.clone(), intent.clone());
                session.memory().intents.insert(call.id.clone(), declared);
                self.call(PreToolUse, call, intent, None)
            }
            Point::Permission(call, intent) => self.permission(call, intent),
            Point::Result(call, result) => self.result(call, result),
            Point::Compact { manual, focus } => {
                let trigger = if manual { "manual" } else { "auto" };
                let fields = json!({"trigger": trigger, "custom_instructions": focus});
                self.event(PreCompact, Some(trigger), fields)
            }
            Point::Stop => self.stop(),
        }
    }

    /// The first prompt since the session was opened starts it.
    fn prompt(&self, input: &Input) -> Hearing {
        let source = if self.state.history.messages.is_empty() { "startup" } else { "resume" };
        let started = self.session.memory().started;
        let start = if started { None } else { self.start(source) };
        let submit = self.event(UserPromptSubmit, None, json!({"prompt": input.whole()}));
        let session = self.session.clone();
        let both = async move {
            let mut start = heard(start).await;
            // Only now, so that a cancel does not cost the session its start.
            session.memory().started = true;
            let submit = heard(submit).await;
            if start.say.is_some() || submit.say.is_some() {
                // It would be dropped with the prompt.
                let context = std::mem::take(&mut start.context);
                session.memory().waiting.push(Ruling { context, ..Ruling::default() });
            }
            Ruling::from_iter([start, submit])
        };
        Some(both.boxed())
    }

    fn start(&self, source: &str) -> Hearing {
        let fields = json!({"source": source, "model": self.state.summary.model.model});
        self.event(SessionStart, Some(source), fields)
    }

    fn permission(&self, call: &ToolCall, intent: &Intent) -> Hearing {
        let mut open = self.state.turn.iter().flat_map(|turn| turn.unfinished());
        let check = open.find(|open| open.call.id == call.id).and_then(|open| open.check.as_ref());
        // A guard that asked, or failed, wants a person and not another hook.
        let needs_person = check.is_some_and(|check| check.ask.is_some());
        let hearing = self.call(PermissionRequest, call, intent, None)?;
        let limit = move |mut ruling: Ruling| {
            ruling.say.take_if(|say| needs_person && *say == Say::Allow);
            ruling
        };
        Some(hearing.map(limit).boxed())
    }

    fn result(&self, call: &ToolCall, result: &CallResult) -> Hearing {
        let event = if result.status == CallStatus::Ok { PostToolUse } else { PostToolUseFailure };
        let declared = self.session.memory().intents.remove(&call.id);
        // A call with no such record is the user's own command, or was rewritten or recovered.
        let is_users = self.state.turn.as_ref().is_some_and(|turn| !turn.kind.is_message());
        if is_users || !self.session.configured.has(event) {
            return None;
        }
        let intent = match declared {
            Some((arguments, intent)) if arguments == call.arguments => intent,
            _ => {
                let parsed = self.session.tools.parse(&call.name, &call.arguments);
                let again = parsed.and_then(|call| call.intent(self.cx));
                again.unwrap_or(Intent { subject: result.subject.clone(), effects: Vec::new() })
            }
        };
        self.call(event, call, &intent, Some(result))
    }

    fn stop(&self) -> Hearing {
        let agent = self.session.agent.as_deref();
        let event = if agent.is_some() { SubagentStop } else { Stop };
        let objections = self.state.turn.as_ref().map_or(0, |turn| turn.continuations);
        let last = self.state.history.messages.iter().rev().find_map(|message| match message {
            Message::Assistant(reply) => Some(reply.text()),
            _ => None,
        });
        let fields = json!({"stop_hook_active": objections > 0, "last_assistant_message": last});
        let limit = move |mut ruling: Ruling| {
            match ruling.say.take() {
                Some(Say::Deny(_)) if objections >= MAX_OBJECTIONS => ruling.notices.push(format!(
                    "a {event} hook still objects after {MAX_OBJECTIONS} rounds, so the turn ends; \
                     have it look at stop_hook_active"
                )),
                // The model is done, so this cuts nothing short.
                Some(Say::Halt(reason)) => ruling.notices.push(reason),
                say => ruling.say = say,
            }
            ruling
        };
        Some(self.event(event, agent, fields)?.map(limit).boxed())
    }

    fn event(&self, event: HookEvent, word: Option<&str>, fields: Value) -> Hearing {
        self.run(job::for_event(&self.session.configured, event, word, fields))
    }

    fn call(
        &self,
        event: HookEvent,
        call: &ToolCall,
        intent: &Intent,
        result: Option<&CallResult>,
    ) -> Hearing {
        let Session { configured, tools, places, .. } = &**self.session;
        self.run(job::for_call(configured, event, &Call { call, intent, result, tools, places }))
    }

    fn run(&self, jobs: Vec<Job>) -> Hearing {
        (!jobs.is_empty()).then(|| {
            self.session.update_transcript(&self.state.history);
            self.session.run(jobs, self.cx.mode)
        })
    }
}

async fn heard(hearing: Hearing) -> Ruling {
    match hearing {
        Some(hearing) => hearing.await,
        None => Ruling::default(),
    }
}
