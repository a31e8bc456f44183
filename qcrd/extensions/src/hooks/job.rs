//! Which hooks run on an occasion, and what each is told.

use std::cell::LazyCell;
use std::sync::Arc;

use qcr_core::event::{CallResult, CallStatus};
use qcr_core::gate::Effect;
use qcr_core::message::ToolCall;
use qcr_core::paths::Places;
use qcr_core::tool::Intent;
use qcr_core::toolbox::Toolbox;
use serde_json::{Value, json};

use super::config::{Configured, Hook};
use super::event::HookEvent;
use super::translate::{input_to_claude, response};
use crate::names::{to_claude, to_qcr};

/// One run of one hook.
pub struct Job {
    pub hook: Arc<Hook>,
    /// What its input has beside the fields of every event.
    pub fields: Value,
    /// qcr's name for the tool, if the hook sees the whole call and so may allow or rewrite it.
    pub whole_call: Option<String>,
}

/// A call, as the events about tools know it.
pub struct Call<'a> {
    pub call: &'a ToolCall,
    pub intent: &'a Intent,
    pub result: Option<&'a CallResult>,
    pub tools: &'a Toolbox,
    pub places: &'a Places,
}

/// `word` is what matchers see, for an event that has any.
pub fn for_event(
    all: &Configured,
    event: HookEvent,
    word: Option<&str>,
    fields: Value,
) -> Vec<Job> {
    let hooks = all.of(event).filter(|hook| word.is_none_or(|word| hook.matcher.matches(word)));
    let mut jobs = Vec::new();
    for hook in hooks {
        add(&mut jobs, Job { hook: hook.clone(), fields: fields.clone(), whole_call: None });
    }
    jobs
}

/// A tool that changes files and has no counterpart is also shown as an Edit or Write of each path.
pub fn for_call(all: &Configured, event: HookEvent, about: &Call<'_>) -> Vec<Job> {
    let Call { call, intent, tools, places, .. } = *about;
    let input = LazyCell::new(|| input_to_claude(call, tools, places));
    let mut jobs = Vec::new();
    for hook in all.of(event) {
        let passes = |tool: &str, subject: &str, effects: &[Effect]| {
            hook.condition.as_ref().is_none_or(|rule| rule.holds(tool, subject, effects, places))
        };
        if hook.matcher.matches_tool(&call.name)
            && passes(&call.name, &intent.subject, &intent.effects)
        {
            let fields = about.fields(to_claude(&call.name), Value::clone(&input));
            add(&mut jobs, Job { hook: hook.clone(), fields, whole_call: Some(call.name.clone()) });
        }
        if matches!(call.name.as_str(), "EditFile" | "WriteFile") {
            continue;
        }
        for effect in &intent.effects {
            let (Effect::Write(path) | Effect::MakeDirectory(path) | Effect::Remove(path)) = effect
            else {
                continue;
            };
            let (path, effects) = (path.to_string_lossy(), std::slice::from_ref(effect));
            let fits =
                |name: &&str| hook.matcher.matches(name) && passes(to_qcr(name), &path, effects);
            let Some(name) = ["Edit", "Write"].into_iter().find(fits) else { continue };
            let text = |key: &str| input[key].as_str().unwrap_or_default();
            let (old, new) = (text("pattern"), text("replacement"));
            let shown = match name {
                "Edit" => json!({"file_path": path, "old_string": old, "new_string": new}),
                _ => json!({"file_path": path, "content": new}),
            };
            let fields = about.fields(name, shown);
            add(&mut jobs, Job { hook: hook.clone(), fields, whole_call: None });
        }
    }
    jobs
}

impl Call<'_> {
    fn fields(&self, name: &str, input: Value) -> Value {
        let mut fields =
            json!({"tool_name": name, "tool_use_id": self.call.id, "qcr_tool": self.call.name});
        if let Some(CallResult { status, output, .. }) = self.result {
            match status {
                CallStatus::Ok => {
                    fields["tool_response"] = response(name, &input, &output.content.text)
                }
                _ => fields["error"] = output.content.text.as_str().into(),
            }
        }
        fields["tool_input"] = input;
        fields
    }
}

/// A program that two files or matchers name runs once.
fn add(jobs: &mut Vec<Job>, job: Job) {
    let is_same = |other: &Job| {
        !Arc::ptr_eq(&other.hook, &job.hook)
            && other.hook.program == job.hook.program
            && other.hook.is_async == job.hook.is_async
            && other.fields == job.fields
    };
    if !jobs.iter().any(is_same) {
        jobs.push(job);
    }
}
