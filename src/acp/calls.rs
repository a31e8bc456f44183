//! Tool calls as editors show them.

use std::path::Path;

use agent_client_protocol_schema::v1::{
    self as acp, ToolCallStatus, ToolCallUpdateFields, ToolKind,
};
use qcr_proto::v1::{CallFinished, CallStatus, ToolCall};
use serde_json::Value;

use super::diffs::{self, OnDisk};
use super::markdown::text;
use crate::output::brief;

pub fn announce(call: &ToolCall, directory: &str) -> acp::ToolCall {
    let input = crate::messages::arguments(call);
    let line = input["start_line"].as_u64().and_then(|line| u32::try_from(line).ok());
    let paths = ["path", "source_path", "destination_path"]
        .into_iter()
        .filter_map(|key| input[key].as_str());
    // An MCP tool's `path` may be anything, and `~` is the session's home, not the editor's.
    let paths = paths.filter(|path| !call.name.starts_with("mcp__") && !path.starts_with('~'));
    let located = |path| acp::ToolCallLocation::new(Path::new(directory).join(path)).line(line);
    acp::ToolCall::new(call.id.clone(), title(&call.name, ""))
        .name(call.name.clone())
        .kind(kind(&call.name))
        .locations(paths.map(located).collect())
        .raw_input(Some(input).filter(Value::is_object))
}

pub fn result(call: &CallFinished, directory: &str, on_disk: OnDisk) -> ToolCallUpdateFields {
    let succeeded = call.status() == CallStatus::Ok;
    let mut changes = diffs::read(&call.diff, directory, on_disk);
    if !call.content.is_empty() {
        changes.content.push(text(&call.content));
    }
    ToolCallUpdateFields::new()
        .title(title(&call.tool, &call.subject))
        .status(status(succeeded))
        .content(changes.content)
        .locations(Some(changes.locations).filter(|locations| !locations.is_empty()))
}

pub fn status(succeeded: bool) -> ToolCallStatus {
    if succeeded { ToolCallStatus::Completed } else { ToolCallStatus::Failed }
}

pub fn title(tool: &str, subject: &str) -> String {
    match (tool, subject) {
        ("Shell", command) if !command.is_empty() => brief(command, 200),
        _ => brief(&format!("{tool} {subject}"), 200),
    }
}

pub fn kind(tool: &str) -> ToolKind {
    match tool {
        "ReadFile" | "ListDirectory" | "Ls" | "GetSkill" | "Lsp" => ToolKind::Read,
        "EditFile" | "EditTool" | "WriteFile" | "FindAndEdit" | "FormatFile" | "UndoEdit"
        | "CopyPath" | "CreateDirectory" => ToolKind::Edit,
        "DeletePath" => ToolKind::Delete,
        "MovePath" => ToolKind::Move,
        "Glob" | "Grep" | "ToolSearch" => ToolKind::Search,
        "Shell" | "Job" => ToolKind::Execute,
        "Thinking" | "TodoWrite" | "Task" | "Oracle" => ToolKind::Think,
        "WebFetch" | "WebSearch" | "Browser" => ToolKind::Fetch,
        _ => ToolKind::Other,
    }
}
