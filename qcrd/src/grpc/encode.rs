//! From the daemon's own types to the wire.

use qcr_core::event::{
    CallStatus, Decision, Entry, Event, Input, InputKind, Options, Origin, Outcome, Question,
    QuestionKind, TurnEnd,
};
use qcr_core::gate::Mode;
use qcr_core::message::{Reply, Stop, ToolCall, Usage};
use qcr_core::state::{Queued, Status};
use qcr_core::tool::{Choice, Todo, TodoStatus};
use qcr_core::toolbox::inner_call;
use qcr_proto::v1::{self, event::Kind};

use crate::sessions::View;

pub fn session(View { id, summary, clients, fault, damaged }: View) -> v1::Session {
    let state = match summary.status() {
        _ if damaged => v1::SessionState::Damaged,
        Status::Idle => v1::SessionState::Idle,
        Status::Running => v1::SessionState::Running,
        Status::Waiting => v1::SessionState::Waiting,
    };
    let (turn_input_id, turn_started_at) = summary.turn.clone().unwrap_or_default();
    let (parent_id, lead_id) = match &summary.origin {
        Origin::Person | Origin::Schedule(_) | Origin::Agent => Default::default(),
        Origin::Parent { session, .. } => (session.to_string(), String::new()),
        Origin::Teammate { lead, .. } => (String::new(), lead.to_string()),
    };
    v1::Session {
        parent_id,
        lead_id,
        id: id.to_string(),
        title: summary.title.clone(),
        directory: summary.directory.display().to_string(),
        project: summary.main_project().display().to_string(),
        worktree: summary
            .source
            .as_ref()
            .map(|_| summary.project.display().to_string())
            .unwrap_or_default(),
        state: state.into(),
        provider: summary.model.provider.clone(),
        model: summary.model.model.clone(),
        approval_mode: mode(summary.situation.mode),
        branch: summary.situation.branch.clone().unwrap_or_default(),
        created_at: summary.created_at,
        updated_at: summary.updated_at,
        cursor: summary.cursor,
        question: summary.question.as_deref().cloned().map(question),
        queued: summary.queued.iter().map(queued).collect(),
        turn_input_id: turn_input_id.to_string(),
        turn_started_at,
        last_outcome: summary.last.as_ref().map(|(how, _)| outcome(*how)).unwrap_or_default(),
        last_reason: summary.last.as_ref().map(|(_, why)| why.clone()).unwrap_or_default(),
        preview: summary.preview.clone(),
        usage: Some(usage(summary.usage)),
        context_tokens: summary.context_tokens,
        context_window: summary.situation.window.unwrap_or(0),
        clients,
        fault: fault.unwrap_or_default(),
        todos: summary.todos.iter().map(todo).collect(),
    }
}

pub fn event(Entry { cursor, at, event }: Entry) -> v1::Event {
    v1::Event { cursor, committed_at: at, kind: kind(event) }
}

fn kind(event: Event) -> Option<Kind> {
    Some(match event {
        Event::Configured(changed) => {
            Kind::Configured(v1::Configured { options: Some(options(changed)) })
        }
        Event::InputQueued(queued) => Kind::InputQueued(input(&queued, Vec::new())),
        Event::InputWithdrawn(id) => {
            Kind::InputWithdrawn(v1::InputWithdrawn { input_id: id.to_string() })
        }
        Event::TurnStarted { input_id, .. } => {
            Kind::TurnStarted(v1::TurnStarted { input_id: input_id.to_string() })
        }
        Event::InputDelivered { input: delivered, attachments } => Kind::InputDelivered(input(
            &delivered,
            attachments.into_iter().map(|file| file.path).collect(),
        )),
        Event::Notice(text) => Kind::Notice(v1::Notice { text }),
        Event::Replied { attempt, reply, .. } => Kind::Replied(replied(attempt, reply)),
        Event::Retracted { attempt, reason, retry_in_ms } => {
            Kind::Retracted(v1::Retracted { attempt, reason, retry_in_ms })
        }
        Event::Asked(asked) => Kind::Asked(question(asked)),
        Event::Answered(answer) => Kind::Answered(v1::Answered {
            question_id: answer.question_id.to_string(),
            decision: decision(answer.decision),
            reason: answer.reason,
        }),
        Event::CallStarted { call_id, tool, subject, .. } => {
            Kind::CallStarted(v1::CallStarted { call_id: call_id.to_string(), tool, subject })
        }
        Event::CallFinished(result) => Kind::CallFinished(v1::CallFinished {
            call_id: result.call_id.to_string(),
            tool: result.tool,
            subject: result.subject,
            status: call_status(result.status),
            content: result.output.content.text,
            diff: result.output.diff,
        }),
        Event::Compacted(compaction) => {
            Kind::Compacted(v1::Compacted { summary: compaction.summary })
        }
        Event::Rewound(rewind) => Kind::Rewound(v1::Rewound { to: rewind.to }),
        Event::TurnEnded(end) => Kind::TurnEnded(turn_ended(end)),
        Event::Created { .. }
        | Event::Briefed(_)
        | Event::Observed(_)
        | Event::Noted(_)
        | Event::ResultReplaced { .. }
        | Event::FellBack(_)
        | Event::WarnedOfLoop
        | Event::Charged(_)
        | Event::Summarised { .. }
        | Event::Continued(_)
        | Event::CallChecked { .. }
        | Event::Recovered => return None,
    })
}

fn options(options: Options) -> v1::SessionOptions {
    let (provider, model) = options.model.map(|name| (name.provider, name.model)).unzip();
    let Options { system_prompt, title, .. } = options;
    v1::SessionOptions {
        provider,
        model,
        approval_mode: options.mode.map(mode),
        system_prompt,
        title,
        budget: options.budget.map(super::budgets::encode),
    }
}

fn input(input: &Input, attachments: Vec<String>) -> v1::Input {
    v1::Input {
        id: input.id.to_string(),
        kind: input_kind(input.kind),
        text: input.whole(),
        attachments,
    }
}

fn queued(queued: &Queued) -> v1::Input {
    let (id, kind, text) = (queued.id.to_string(), input_kind(queued.kind), queued.preview.clone());
    v1::Input { id, kind, text, attachments: Vec::new() }
}

fn replied(attempt: u64, reply: Reply) -> v1::Replied {
    let stop_reason = match reply.stop {
        Stop::Complete => v1::StopReason::Complete,
        Stop::Length => v1::StopReason::Length,
        Stop::Refusal => v1::StopReason::Refusal,
        Stop::Interrupted => v1::StopReason::Interrupted,
    };
    v1::Replied {
        attempt,
        text: reply.text(),
        reasoning: reply.reasoning(),
        calls: reply.calls().cloned().map(call).collect(),
        stop_reason: stop_reason.into(),
        usage: Some(usage(reply.usage)),
        provider: reply.by.provider,
        model: reply.by.model,
    }
}

fn todo(todo: &Todo) -> v1::Todo {
    v1::Todo {
        id: todo.id.clone(),
        content: todo.content.clone(),
        status: todo_status(todo.status),
    }
}

fn call(call: ToolCall) -> v1::ToolCall {
    let ToolCall { id, name, arguments } = inner_call(call);
    v1::ToolCall { id: id.to_string(), name, arguments }
}

pub fn usage(usage: Usage) -> v1::Usage {
    v1::Usage {
        input_tokens: usage.input,
        output_tokens: usage.output,
        cache_read_tokens: usage.cache_read,
        cache_write_tokens: usage.cache_write,
        reasoning_tokens: usage.reasoning,
        cost_usd: (!usage.unpriced).then_some(usage.cost),
    }
}

fn question(question: Question) -> v1::Question {
    let kind = match question.kind {
        QuestionKind::Approval(approval) => v1::question::Kind::Approval(v1::Approval {
            call: Some(call(approval.call)),
            subject: approval.intent.subject,
            reason: approval.reason,
            diff: approval.diff,
            session_scope: approval.session_scope.unwrap_or_default(),
            rules: approval.rules,
        }),
        QuestionKind::Choice { choice: Choice { question, options, multi_select }, .. } => {
            v1::question::Kind::Choice(v1::Choice { question, options, multi_select })
        }
        QuestionKind::Plan(text) => v1::question::Kind::Plan(v1::Plan { text }),
        QuestionKind::Pause { reason, needs_environment } => {
            let over_budget = question.allowance.is_some();
            v1::question::Kind::Pause(v1::Pause { reason, needs_environment, over_budget })
        }
    };
    v1::Question {
        id: question.id.to_string(),
        asked_at: question.asked_at,
        from: question.from.unwrap_or_default(),
        kind: Some(kind),
    }
}

fn turn_ended(end: TurnEnd) -> v1::TurnEnded {
    v1::TurnEnded {
        input_id: end.input_id.to_string(),
        outcome: outcome(end.outcome),
        reason: end.reason,
        steps: end.steps,
        usage: Some(usage(end.usage)),
        duration_ms: end.duration_ms,
        model_ms: end.model_ms,
        denied_calls: end.denied.into_iter().map(call).collect(),
    }
}

/// Defines a function from a core enum to the number of the wire enum's variant of the same name.
macro_rules! same_names {
    ($($function:ident: $from:ident => $to:ident { $($variant:ident),+ })+) => {$(
        pub fn $function(value: $from) -> i32 {
            match value { $($from::$variant => v1::$to::$variant.into()),+ }
        }
    )+};
}

same_names! {
    mode: Mode => ApprovalMode { ReadOnly, Suggest, Workspace, Auto }
    input_kind: InputKind => InputKind { Prompt, Steer, Plan, Command, Compact, Report }
    call_status: CallStatus => CallStatus { Ok, Failed, Denied, Interrupted }
    decision: Decision => Decision { Allow, AllowForSession, AllowAlways, Deny, DenyUnattended, Superseded }
    todo_status: TodoStatus => TodoStatus { Pending, InProgress, Completed }
    outcome: Outcome => Outcome { Done, Failed, Cancelled, MaxTurns, Limit, Unattended }
}
