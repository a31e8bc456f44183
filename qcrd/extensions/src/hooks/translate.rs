//! A tool's arguments and result in Claude Code's shape, and its arguments back in qcr's.

use qcr_core::arguments;
use qcr_core::message::ToolCall;
use qcr_core::paths::Places;
use qcr_core::toolbox::Toolbox;
use serde_json::{Map, Value, json};

/// The tool, a name that it takes for an argument, and Claude Code's.
const RENAMED: &[(&str, &str, &str)] = &[
    ("Shell", "timeout_ms", "timeout"),
    ("Shell", "background", "run_in_background"),
    ("Shell", "is_background", "run_in_background"),
    ("ReadFile", "path", "file_path"),
    ("ReadFile", "start_line", "offset"),
    ("WriteFile", "path", "file_path"),
    ("EditFile", "path", "file_path"),
    ("EditFile", "old_text", "old_string"),
    ("EditFile", "new_text", "new_string"),
    ("Glob", "base", "path"),
    ("Grep", "case_insensitive", "-i"),
    ("Grep", "context", "-C"),
    ("Grep", "max_results", "head_limit"),
    ("Task", "task", "prompt"),
    ("Task", "agent", "subagent_type"),
    ("GetSkill", "name", "skill"),
];
/// Arguments of Claude Code's that mean nothing to qcr's tool.
const FOREIGN: &[(&str, &str)] = &[("Grep", "output_mode"), ("Grep", "-n"), ("WebFetch", "prompt")];

pub fn input_to_claude(call: &ToolCall, tools: &Toolbox, places: &Places) -> Value {
    let mut input = declared(call, tools);
    for (_, ours, theirs) in RENAMED.iter().filter(|(tool, ..)| *tool == call.name) {
        rename(&mut input, ours, theirs);
    }
    let mut input = Value::Object(input);
    if let Some(Ok(real)) = input["file_path"].as_str().map(|path| places.resolve(path))
        && RENAMED.contains(&(&call.name, "path", "file_path"))
    {
        input["file_path"] = real.to_string_lossy().into();
    }
    match call.name.as_str() {
        "ReadFile" => {
            let first = input["offset"].as_u64().unwrap_or(1).max(1);
            if let Some(more) = input["end_line"].as_u64().and_then(|last| last.checked_sub(first))
                && let Some(input) = input.as_object_mut()
            {
                input.remove("end_line");
                input.insert("limit".into(), (more + 1).into());
            }
            input
        }
        "AskUserQuestion" => json!({"questions": [{
            "question": input["question"],
            "options": each(&input["options"], |label| json!({ "label": label })),
            "multiSelect": input["multi_select"] == true,
        }]}),
        _ => input,
    }
}

pub fn input_to_qcr(tool: &str, mut input: Map<String, Value>) -> Value {
    if let Some(asked) = input.get("questions").filter(|_| tool == "AskUserQuestion") {
        return json!({
            "question": asked[0]["question"],
            "options": each(&asked[0]["options"], |option| option["label"].clone()),
            "multi_select": asked[0]["multiSelect"],
        });
    }
    for (_, ours, theirs) in RENAMED.iter().filter(|(name, ..)| *name == tool) {
        rename(&mut input, theirs, ours);
    }
    input.retain(|name, _| !FOREIGN.contains(&(tool, name)));
    input.into()
}

/// The `tool_response` of a call that succeeded. `tool` is Claude Code's name.
pub fn response(tool: &str, input: &Value, text: &str) -> Value {
    match tool {
        // qcr takes both streams through one pipe.
        "Bash" => json!({"stdout": text, "stderr": "", "interrupted": false}),
        "Read" => {
            json!({"type": "text", "file": {"filePath": input["file_path"], "content": text}})
        }
        "Edit" | "Write" => json!({"filePath": input["file_path"], "success": true}),
        _ => json!({ "content": text }),
    }
}

/// The text of a [`response`] as a hook has changed it, or of MCP's content blocks.
pub fn response_text(response: &Value) -> String {
    let parts: Vec<_> = match response {
        Value::String(text) => return text.clone(),
        Value::Array(blocks) => blocks.iter().collect(),
        _ => {
            let places = ["/stdout", "/stderr", "/file/content", "/content", "/text"];
            places.into_iter().filter_map(|place| response.pointer(place)).collect()
        }
    };
    if parts.is_empty() {
        return response.to_string();
    }
    let texts = parts.into_iter().map(response_text).filter(|text| !text.is_empty());
    texts.collect::<Vec<_>>().join("\n")
}

/// The arguments under their declared names. A tool takes `cmd` for `command`, which a guard must
/// see all the same. Only a call that never ran can have arguments that are no object.
fn declared(call: &ToolCall, tools: &Toolbox) -> Map<String, Value> {
    let usual = tools.specs().iter().find(|spec| spec.name == call.name).cloned();
    let spec = usual.or_else(|| {
        let is_qcrs = !call.name.starts_with("mcp__");
        is_qcrs.then(|| tools.deferred().into_iter().find(|spec| spec.name == call.name))?
    });
    let parsed = spec.and_then(|spec| arguments::parse(&call.arguments, &spec.parameters).ok());
    parsed.or_else(|| serde_json::from_str(&call.arguments).ok()).unwrap_or_default()
}

fn rename(input: &mut Map<String, Value>, from: &str, to: &str) {
    if let Some(value) = input.remove(from) {
        input.insert(to.into(), value);
    }
}

fn each(list: &Value, change: fn(&Value) -> Value) -> Value {
    list.as_array().into_iter().flatten().map(change).collect()
}
