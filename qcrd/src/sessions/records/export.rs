//! Writing a session out.

use std::collections::BTreeMap;

use qcr_core::event::{CallStatus, Entry, Event, InputKind};
use qcr_core::id::SessionId;
use qcr_core::state::Summary;
use serde_json::{Value, json};

use super::document::{Archive, Document, Metadata, Timed, VERSION};
use super::{RecordError, markdown, saved_outputs};
use crate::sessions::Sessions;

impl Sessions {
    pub fn export_markdown(&self, id: &SessionId) -> Result<String, RecordError> {
        let (entries, summary) = self.readable(id)?;
        Ok(markdown::render(id, &summary, &entries))
    }

    pub fn export_json(&self, id: &SessionId) -> Result<String, RecordError> {
        let (entries, summary) = self.readable(id)?;
        let (outputs_directory, mut outputs) = (self.workshop().outputs(id), BTreeMap::new());
        for file in saved_outputs(&outputs_directory)? {
            let bytes = std::fs::read(&file).map_err(RecordError::at(&file))?;
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            outputs.insert(name.into(), String::from_utf8_lossy(&bytes).into());
        }
        let messages = messages(&entries);
        let timed = |Entry { cursor, at, mut event }| {
            // It is made from a URL that may hold a password.
            if let Event::Configured(options) = &mut event {
                options.gateway = None;
            }
            Timed { cursor, at, event }
        };
        let events = entries.into_iter().map(timed).collect();
        let archive = Archive { version: VERSION, events, outputs_directory, outputs };
        let time = |at| jiff::Timestamp::from_millisecond(at).ok().map(|time| time.to_string());
        let document = Document {
            id: id.to_string(),
            title: Some(summary.title).filter(|title| !title.is_empty()),
            model: Some(summary.model.model),
            provider: Some(summary.model.provider),
            created_at: time(summary.created_at),
            updated_at: time(summary.updated_at),
            messages,
            metadata: Some(Metadata { qcr: Some(archive) }),
        };
        Ok(serde_json::to_string_pretty(&document)? + "\n")
    }

    /// As much of the log as can be read, so that a damaged session can be rescued.
    fn readable(&self, id: &SessionId) -> Result<(Vec<Entry>, Summary), RecordError> {
        let (entries, mut summary) =
            (self.store().readable_log(&self.row(id)?)?, Summary::default());
        entries.iter().for_each(|entry| summary.apply(entry));
        Ok((entries, summary))
    }
}

/// All that was said, also before a compaction.
fn messages(entries: &[Entry]) -> Vec<Value> {
    let mut in_own_command = false;
    let message = |entry: &Entry| match &entry.event {
        Event::InputDelivered { input, .. } if input.kind != InputKind::Compact => {
            in_own_command = input.kind == InputKind::Command;
            let mark = if in_own_command { "!" } else { "" };
            Some(json!({"role": "user", "content": format!("{mark}{}", input.whole())}))
        }
        Event::Replied { reply, .. } => {
            let mut message = json!({"role": "assistant", "content": reply.text()});
            if let Some(reasoning) = Some(reply.reasoning()).filter(|text| !text.is_empty()) {
                message["reasoning"] = reasoning.into();
            }
            if reply.calls().next().is_some() {
                message["tool_calls"] = json!(reply.calls().collect::<Vec<_>>());
            }
            Some(message)
        }
        // No reply made this call, so a tool message would answer nothing.
        Event::CallFinished(result) if in_own_command => {
            Some(json!({"role": "user", "content": result.output.content.text}))
        }
        Event::CallFinished(result) => Some(json!({
            "role": "tool",
            "tool_call_id": result.call_id,
            "name": result.tool,
            "content": result.output.content.text,
            "is_error": result.status != CallStatus::Ok,
        })),
        _ => None,
    };
    entries.iter().filter_map(message).collect()
}
