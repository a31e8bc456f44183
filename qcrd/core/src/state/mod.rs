//! A session's state: a fold over its log, and nothing else.
//!
//! The loop keeps no progress of its own, so going on after a crash is the same as going on.

mod history;
mod repeats;
mod summary;
mod turn;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

pub use self::history::{BYTES_PER_TOKEN, History, estimate_tokens};
use self::repeats::LOOP_WARNING;
pub use self::repeats::REPEAT_LIMIT;
pub use self::summary::{Queued, Status, Summary};
pub use self::turn::{OpenCall, Turn};
use crate::budget::Allowance;
use crate::event::{
    Answer, Attachment, CallResult, CallStatus, Decision, Entry, Event, Input, InputKind, Options,
    Question, QuestionKind, Rewind, Terms,
};
use crate::gate::Effect;
use crate::id::{CallId, InputId};
use crate::message::{Reply, Stop, ToolCall};
use crate::tool::Stamp;
use crate::until::{self, Until};

#[derive(Debug, Default)]
pub struct State {
    pub summary: Arc<Summary>,
    pub options: Arc<Options>,
    pub history: History,
    pub turn: Option<Turn>,
    /// The system prompt must be made again before the next request.
    pub needs_briefing: bool,
    pub granted: Arc<Vec<Effect>>,
    pub seen: Arc<HashMap<PathBuf, Stamp>>,
    /// Every input so far, with the cursor before it, to recognise a retry.
    pub inputs: HashMap<InputId, u64>,
    /// The last answer, to recognise a retry.
    pub last_answer: Option<Answer>,
    pub call_ids: HashSet<CallId>,
    /// Notices so far, so that a standing warning is given once.
    pub notices: HashSet<String>,
    /// Those of the input that began the latest run.
    pub terms: Option<Box<Terms>>,
    /// A person said yes to more of this since the last reply.
    pub renewed: Option<Allowance>,
    undelivered: HashMap<InputId, Input>,
}

impl State {
    /// The undelivered inputs that pass `pick`, oldest first.
    pub fn queued(&self, pick: impl Fn(&Queued) -> bool) -> impl Iterator<Item = &Input> {
        let picked = self.summary.queued.iter().filter(move |queued| pick(queued));
        picked.filter_map(|queued| self.undelivered.get(&queued.id))
    }

    /// The options for the next request.
    pub fn options_now(&self) -> Arc<Options> {
        let mut options = self.options.clone();
        if let Some(model) = self.turn.as_ref().and_then(|turn| turn.fallback.clone()) {
            Arc::make_mut(&mut options).model = Some(model);
        }
        if let Some((mode, _)) = self.turn.as_ref().and_then(|turn| turn.modes) {
            Arc::make_mut(&mut options).mode = Some(mode);
        }
        options
    }

    /// The event that takes the model's view back to that of `earlier`, a state between two turns.
    pub fn rewind_to(&self, earlier: &Self) -> Rewind {
        let (now, then) = (&self.history.messages, &earlier.history.messages);
        let kept = now.iter().zip(then).take_while(|(now, then)| now == then).count();
        Rewind {
            to: earlier.summary.cursor,
            kept,
            restored: then[kept..].to_vec(),
            latest_request: earlier.history.latest_request.clone(),
            todos: earlier.summary.todos.to_vec(),
            seen: HashMap::clone(&earlier.seen),
        }
    }

    pub fn apply(&mut self, entry: Entry) {
        // The summary forgets the question, which an answer needs.
        let question = self.summary.question.clone();
        Arc::make_mut(&mut self.summary).apply(&entry);
        match entry.event {
            Event::Configured(options) => self.configure(options),
            Event::Briefed(system) => {
                self.history.brief(system);
                self.needs_briefing = false;
            }
            Event::Created { .. } => self.needs_briefing = true,
            Event::InputQueued(input) => {
                self.inputs.insert(input.id.clone(), entry.cursor.saturating_sub(1));
                self.undelivered.insert(input.id.clone(), input);
            }
            Event::InputWithdrawn(id) => {
                self.undelivered.remove(&id);
                self.in_turn(|turn| turn.complete |= turn.input_id == id);
            }
            Event::TurnStarted { input_id, kind, max_turns } => {
                self.start_turn(Turn::new(input_id, kind, max_turns, entry.cursor, entry.at));
            }
            Event::InputDelivered { input, attachments } => {
                self.deliver(input, attachments, entry.cursor);
            }
            Event::Noted(text) => match self.turn.as_mut().filter(|turn| !turn.calls.is_empty()) {
                Some(turn) => turn.notes.push(text),
                None => self.history.note(&text),
            },
            Event::Continued(text) => {
                self.history.note(&text);
                self.in_turn(|turn| {
                    (turn.complete, turn.continuations) = (false, turn.continuations + 1)
                });
            }
            Event::CallChecked { call_id, check } => {
                self.in_call(&call_id, |open| open.check = Some(check))
            }
            Event::Notice(text) => drop(self.notices.insert(text)),
            Event::Replied { reply, took_ms, .. } => self.reply(reply, took_ms),
            Event::WarnedOfLoop => {
                self.history.note(LOOP_WARNING);
                self.in_turn(|turn| turn.repeats.warn());
            }
            Event::Answered(answer) => self.answer(question.as_deref(), answer),
            Event::CallStarted { call_id, tool, subject, resumable } => {
                self.in_turn(|turn| {
                    let is_until = tool == until::TOOL && turn.calls.is_empty();
                    if let Some(until) = turn.until.as_mut().filter(|_| is_until) {
                        until.is_running = true;
                        let (id, name) = (call_id.clone(), tool.clone());
                        turn.calls = vec![ToolCall { id, name, arguments: "{}".into() }.into()];
                    }
                });
                self.in_call(&call_id, |open| {
                    (open.started, open.resumable) = (Some((tool, subject)), resumable)
                });
            }
            Event::CallFinished(result) => self.finish_call(result),
            Event::ResultReplaced { call_id, text } => {
                // It joins the history only with the last result of its reply.
                self.in_call(&call_id, |open| {
                    open.result.iter_mut().for_each(|it| it.output.content.text.clone_from(&text));
                });
                self.history.replace_result(&call_id, text);
            }
            Event::Charged(usage) | Event::Summarised { usage, .. } => {
                self.in_turn(|turn| turn.usage += usage)
            }
            Event::FellBack(model) => self.in_turn(|turn| turn.fallback = Some(model)),
            Event::Recovered => self.in_turn(|turn| turn.cut_offs += 1),
            Event::Compacted(compaction) => {
                self.in_turn(|turn| turn.complete |= turn.kind == InputKind::Compact);
                self.history.compact(compaction);
                // The cache is lost anyway, so this is the moment to pick up new instructions.
                self.needs_briefing = true;
            }
            Event::Rewound(Rewind { kept, restored, latest_request, seen, .. }) => {
                self.history.rewind(kept, restored, latest_request);
                self.seen = Arc::new(seen);
            }
            Event::TurnEnded(_) => self.turn = None,
            Event::Observed(_) | Event::Retracted { .. } | Event::Asked(_) => {}
        }
    }

    fn start_turn(&mut self, mut turn: Turn) {
        let (input, own) = (self.undelivered.get(&turn.input_id), self.summary.situation.mode);
        let mode = |terms: &Option<Box<Terms>>| terms.as_ref()?.mode;
        if let Some(input) = input.filter(|input| input.begins_run()) {
            self.terms.clone_from(&input.terms);
            let is_scheduled = self.terms.as_ref().is_some_and(|terms| terms.schedule.is_some());
            let allowed = |mode: crate::gate::Mode| if is_scheduled { mode } else { mode.min(own) };
            turn.modes = mode(&self.terms).map(|mode| (allowed(mode), own));
            // A plan changes nothing, so its command is left to the turn that carries it out.
            let command = self.terms.as_ref().and_then(|terms| terms.until.clone());
            let command = command.filter(|_| turn.kind != InputKind::Plan);
            turn.until = command.map(|command| Until { command, ..Until::default() });
        } else if turn.kind == InputKind::Report {
            // A job that a run left behind must not wake the model with more rights than it had.
            turn.modes = mode(&self.terms).filter(|mode| *mode < own).map(|mode| (mode, own));
        }
        self.turn = Some(turn);
    }

    fn in_turn(&mut self, change: impl FnOnce(&mut Turn)) {
        self.turn.as_mut().map(change);
    }

    fn in_call(&mut self, id: &CallId, change: impl FnOnce(&mut OpenCall)) {
        self.turn.as_mut().and_then(|turn| turn.call_mut(id)).map(change);
    }

    fn configure(&mut self, new: Options) {
        let old = Options::clone(&self.options);
        if new.model.is_some() {
            self.in_turn(|turn| turn.fallback = None);
        }
        if new.mode.is_some() {
            self.in_turn(|turn| turn.modes = None);
        }
        self.needs_briefing |=
            new.system_prompt.is_some() && new.system_prompt != old.system_prompt;
        self.options = Arc::new(Options {
            model: new.model.or(old.model),
            mode: new.mode.or(old.mode),
            system_prompt: new.system_prompt.or(old.system_prompt),
            title: new.title.or(old.title),
            gateway: new.gateway.or(old.gateway),
            origin: new.origin.or(old.origin),
            tools: new.tools.or(old.tools),
            budget: new.budget.or(old.budget),
        });
    }

    fn deliver(&mut self, input: Input, attachments: Vec<Attachment>, cursor: u64) {
        self.undelivered.remove(&input.id);
        let terms = input.terms.clone().unwrap_or_default();
        Arc::make_mut(&mut self.granted).extend(terms.granted);
        for attachment in &attachments {
            Arc::make_mut(&mut self.seen).extend(attachment.output.seen.iter().cloned());
        }
        if input.kind.is_message() {
            self.history.deliver(&input, attachments, &self.summary.situation);
        }
        self.in_turn(|turn| {
            turn.complete = false;
            if input.kind == InputKind::Command {
                let arguments = serde_json::json!({ "command": input.text }).to_string();
                let id = format!("user_{cursor}").into();
                turn.calls = vec![ToolCall { id, name: "Shell".into(), arguments }.into()];
            }
            turn.allow.extend(terms.allow.iter().filter_map(|rule| rule.parse().ok()));
            if input.id == turn.input_id {
                turn.text = input.text;
            }
        });
    }

    fn reply(&mut self, reply: Reply, took_ms: u64) {
        self.renewed = None;
        self.call_ids.extend(reply.calls().map(|call| call.id.clone()));
        self.in_turn(|turn| {
            let whole = reply.stop != Stop::Interrupted;
            turn.steps += u32::from(whole);
            turn.usage += reply.usage;
            turn.model_ms += took_ms;
            turn.stop = reply.stop;
            turn.calls = reply.calls().cloned().map(OpenCall::from).collect();
            turn.complete = whole && turn.calls.is_empty();
            if let Some(until) = &mut turn.until {
                until.passed = false;
                until.unanswered *= u32::from(turn.calls.is_empty());
            }
        });
        self.history.reply(reply);
    }

    fn answer(&mut self, question: Option<&Question>, answer: Answer) {
        self.last_answer = Some(answer.clone());
        let (Some(question), Some(turn)) = (question, &mut self.turn) else { return };
        if answer.decision == Decision::Superseded {
            return;
        }
        if question.allowance.is_some() && answer.decision.allows() {
            self.renewed.clone_from(&question.allowance);
        }
        turn.unattended |= answer.decision == Decision::DenyUnattended;
        let (call_id, approval) = match &question.kind {
            QuestionKind::Approval(approval) => (&approval.call.id, Some(approval)),
            QuestionKind::Choice { call_id, .. } => (call_id, None),
            QuestionKind::Pause { .. } | QuestionKind::Plan(_) => {
                turn.cut_offs = 0;
                return;
            }
        };
        let for_session = answer.decision == Decision::AllowForSession;
        if let Some(approval) =
            approval.filter(|asked| for_session && asked.session_scope.is_some())
        {
            Arc::make_mut(&mut self.granted).extend_from_slice(&approval.intent.effects);
        }
        if let Some(open) = turn.call_mut(call_id).filter(|_| question.from.is_none()) {
            (open.approval, open.answer) = (approval.cloned(), Some(answer));
        }
    }

    fn finish_call(&mut self, result: CallResult) {
        let Some(turn) = &mut self.turn else { return };
        let Some(open) = turn.calls.iter_mut().find(|open| open.call.id == result.call_id) else {
            return;
        };
        if let Some(until) = turn.until.as_mut().filter(|until| until.is_running) {
            (until.is_running, until.passed) = (false, result.status == CallStatus::Ok);
            turn.calls.clear();
            // One that was interrupted is simply tried again.
            if result.status == CallStatus::Failed {
                self.history.note(&until.objection(&result.output.content.text));
                (turn.complete, turn.cut_offs) = (false, 0);
                until.unanswered += 1;
            }
            return turn.notes.drain(..).for_each(|note| self.history.note(&note));
        }
        if !result.output.seen.is_empty() {
            Arc::make_mut(&mut self.seen).extend(result.output.seen.iter().cloned());
        }
        if let Some((_, usage)) = result.output.spent {
            turn.usage += usage;
        }
        if result.status == CallStatus::Denied {
            turn.denied.push(open.call.clone());
        }
        if result.status != CallStatus::Interrupted {
            turn.cut_offs = 0;
            turn.repeats.record(&open.call, &result);
        }
        open.result = Some(result);
        if turn.unfinished().next().is_some() {
            return;
        }
        // Results join the history together and in the order of the calls, whichever ended first.
        for OpenCall { call, result, .. } in std::mem::take(&mut turn.calls) {
            let Some(result) = result else { continue };
            if turn.kind == InputKind::Command {
                let output = result.output.content.text;
                self.history.note(&format!("The user ran `{}`:\n{output}", turn.text));
                turn.complete = true;
            } else {
                self.history.result(call.name, result);
            }
        }
        turn.notes.drain(..).for_each(|note| self.history.note(&note));
    }
}
