//! What a hook's exit code and output mean.

use qcr_core::listener::{Ruling, Say};
use qcr_core::text::{one_line, without_middle};
use qcr_exec::Ending;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::config::Hook;
use super::event::HookEvent::{
    PermissionRequest, PostToolUse, PreToolUse, SessionStart, UserPromptSubmit,
};
use super::job::Job;
use super::run::{Ran, RunError};
use super::translate::{input_to_qcr, response_text};

/// The most that one hook may say in one place.
const MAX_CHARS: usize = 10_000;
const MAX_COMPLAINT_CHARS: usize = 500;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Printed {
    r#continue: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<Decision>,
    reason: Option<String>,
    hook_specific_output: Option<Specific>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Specific {
    additional_context: Option<String>,
    permission_decision: Option<Decision>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Map<String, Value>>,
    updated_tool_output: Option<Value>,
    #[serde(rename = "updatedMCPToolOutput")]
    updated_mcp_tool_output: Option<Value>,
    decision: Option<Permission>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Permission {
    behavior: Decision,
    message: Option<String>,
    interrupt: Option<bool>,
    updated_input: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Decision {
    #[serde(alias = "approve")]
    Allow,
    /// A call that waits in the inbox is qcr's way to defer it.
    #[serde(alias = "defer")]
    Ask,
    #[serde(alias = "block")]
    Deny,
}

pub fn ruling(job: &Job, ran: Result<Ran, RunError>) -> Ruling {
    let hook = &*job.hook;
    let Ran { ending, stdout, stderr } = match ran {
        Ok(ran) => ran,
        Err(error) => return failure(hook, "could not run", &error.to_string()),
    };
    let code = match ending {
        Ending::TimedOut => {
            return failure(hook, &format!("timed out after {:?}", hook.timeout), &stderr);
        }
        // The shell's own codes for a program that it could not start, or that a signal ended.
        Ending::Exited(126 | 127) => return failure(hook, "could not start", &stderr),
        Ending::Exited(129..=192) | Ending::Signalled(_) => {
            return failure(hook, "was killed", &stderr);
        }
        Ending::Exited(code) => code,
    };
    let printed = stdout.starts_with('{').then(|| serde_json::from_str::<Printed>(&stdout));
    let gave_reason = matches!(&printed, Some(Ok(_))) && stderr.is_empty();
    let mut ruling = match printed {
        Some(Ok(printed)) => from_json(job, printed),
        _ if code == 0 && matches!(hook.event, SessionStart | UserPromptSubmit) => {
            Ruling { context: Vec::from_iter(bounded(Some(stdout))), ..Ruling::default() }
        }
        Some(Err(error)) if code != 2 => {
            failure(hook, "printed JSON that cannot be used", &error.to_string())
        }
        _ => Ruling::default(),
    };
    match code {
        0 => {}
        2 if gave_reason && matches!(ruling.say, Some(Say::Deny(_))) => {}
        2 if hook.event.takes_objections() => {
            let halt = ruling.say.take_if(|say| matches!(say, Say::Halt(_)));
            ruling.say = halt.or(Some(Say::Deny(objection(hook, Some(stderr)))));
        }
        _ => {
            let notice = complaint(hook, &format!("exited with code {code}"), &stderr);
            ruling.say = ruling.say.max(block_on_failure(hook, &notice));
            ruling.notices.push(notice);
        }
    }
    ruling
}

/// As a [`Ruling`] adds up, except that every denial's reason is kept.
pub fn together(rulings: Vec<Ruling>) -> Ruling {
    let mut reasons = Vec::new();
    for ruling in &rulings {
        match &ruling.say {
            Some(Say::Deny(reason)) if !reasons.contains(reason) => reasons.push(reason.clone()),
            _ => {}
        }
    }
    let mut all = Ruling::from_iter(rulings);
    if let Some(Say::Deny(reason)) = &mut all.say {
        *reason = without_middle(&reasons.join("\n"), 2 * MAX_CHARS).into();
    }
    all.notices.dedup();
    all.context.dedup();
    all
}

/// What is left of a ruling that nothing waited for.
pub fn belated(mut ruling: Ruling) -> Ruling {
    if let Some(Say::Deny(reason)) = ruling.say {
        ruling.context.push(reason);
    }
    Ruling { notices: ruling.notices, context: ruling.context, ..Ruling::default() }
}

fn from_json(job: &Job, printed: Printed) -> Ruling {
    let (hook, specific) = (&*job.hook, printed.hook_specific_output.unwrap_or_default());
    let message = bounded(printed.system_message);
    let decide = |decision, reason: Option<String>| match decision {
        // Some guards explain themselves only to the user, and the model would try again.
        Decision::Deny => Some(Say::Deny(objection(hook, reason.or(message.clone())))),
        Decision::Ask if hook.event == PreToolUse => {
            let reason = reason.unwrap_or_default();
            Some(Say::Ask(complaint(hook, "wants your approval", &reason)))
        }
        Decision::Allow if job.whole_call.is_some() => Some(Say::Allow),
        Decision::Ask | Decision::Allow => None,
    };
    let mut ruling = Ruling {
        notices: Vec::from_iter(message.clone()),
        context: Vec::from_iter(bounded(specific.additional_context)),
        ..Ruling::default()
    };
    if let Some(decision) = printed.decision.filter(|_| hook.event.takes_objections()) {
        ruling.say = decide(decision, printed.reason);
    }
    if hook.event == PreToolUse {
        if let Some(decision) = specific.permission_decision {
            ruling.say = ruling.say.max(decide(decision, specific.permission_decision_reason));
        }
        match (specific.updated_input, &job.whole_call) {
            (Some(input), _) if job.fields["tool_input"].as_object() == Some(&input) => {}
            (Some(input), Some(tool)) => {
                ruling.rewrite = Some(input_to_qcr(tool, input).to_string())
            }
            (Some(_), None) => {
                let cause = "rewrote one path of a call, which cannot be applied";
                ruling.say = ruling.say.max(Some(Say::Ask(complaint(hook, cause, ""))));
            }
            (None, _) => {}
        }
    }
    if let Some(tool) = job.whole_call.as_ref().filter(|_| hook.event == PostToolUse) {
        let for_mcp = specific.updated_mcp_tool_output.filter(|_| tool.starts_with("mcp__"));
        let output = specific.updated_tool_output.or(for_mcp);
        let output = output.filter(|output| *output != job.fields["tool_response"]);
        ruling.rewrite = output.as_ref().map(response_text);
    }
    match specific.decision.filter(|_| hook.event == PermissionRequest) {
        Some(Permission { behavior: Decision::Deny, message, interrupt: Some(true), .. }) => {
            ruling.say = Some(Say::Halt(objection(hook, message)));
        }
        // Its yes is for another call than the one that would run.
        Some(Permission { behavior: Decision::Allow, updated_input: Some(input), .. })
            if input != job.fields["tool_input"] =>
        {
            let cause = "cannot rewrite a call; do that in a PreToolUse hook";
            ruling.notices.push(complaint(hook, cause, ""));
        }
        Some(permission) => ruling.say = decide(permission.behavior, permission.message),
        None => {}
    }
    if printed.r#continue == Some(false) {
        let reason = printed.stop_reason.unwrap_or_default();
        ruling.say = Some(Say::Halt(complaint(hook, "ended the turn", &reason)));
    }
    ruling
}

/// A guard that gave no answer has not said yes.
fn failure(hook: &Hook, what: &str, detail: &str) -> Ruling {
    let notice = complaint(hook, what, detail);
    let ask = (hook.event == PreToolUse).then(|| Say::Ask(notice.clone()));
    let say = block_on_failure(hook, &notice).or(ask);
    Ruling { say, notices: vec![notice], ..Ruling::default() }
}

fn block_on_failure(hook: &Hook, notice: &str) -> Option<Say> {
    let can_block = hook.event.takes_objections() || hook.event == PermissionRequest;
    (hook.blocks_on_failure && can_block).then(|| Say::Deny(notice.into()))
}

fn complaint(hook: &Hook, what: &str, detail: &str) -> String {
    let gap = if detail.is_empty() { "" } else { ": " };
    format!("the {} {what}{gap}{}", hook.label(), one_line(detail, MAX_COMPLAINT_CHARS))
}

fn objection(hook: &Hook, reason: Option<String>) -> String {
    match bounded(reason) {
        Some(reason) => format!("A {} hook objects: {reason}", hook.event),
        None => complaint(hook, "objects, and gives no reason", ""),
    }
}

fn bounded(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty()).map(|text| without_middle(&text, MAX_CHARS).into())
}
