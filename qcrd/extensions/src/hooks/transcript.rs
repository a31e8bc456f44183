//! The file behind `transcript_path`: the history as compact JSON lines, in Claude Code's shape.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use qcr_core::message::{Message, PartKind, ToolCall};
use qcr_core::state::History;
use qcr_core::toolbox::inner_call;
use serde_json::{Value, json};

use super::private;
use crate::names::to_claude;

/// How much of a history its file has.
#[derive(Default)]
pub struct Transcript {
    /// The history's lineage, and a count of its messages.
    written: Option<(u64, usize)>,
}

impl Transcript {
    /// Adds what is new, or starts again if the history was compacted or rewound.
    pub fn update(
        &mut self,
        path: &Path,
        history: &History,
        input_of: impl Fn(&ToolCall) -> Value,
    ) -> io::Result<()> {
        let extends = |(lineage, count): &(u64, usize)| {
            *lineage == history.lineage && *count <= history.messages.len() && path.exists()
        };
        let count = self.written.take().filter(extends).map_or(0, |(_, count)| count);
        let file = private::append_to(path)?;
        if count == 0 {
            file.set_len(0)?;
        }
        let mut file = BufWriter::new(file);
        for message in &history.messages[count..] {
            writeln!(file, "{}", line(message, &input_of))?;
        }
        file.flush()?;
        self.written = Some((history.lineage, history.messages.len()));
        Ok(())
    }
}

fn line(message: &Message, input_of: impl Fn(&ToolCall) -> Value) -> Value {
    let message = match message {
        Message::User(content) => json!({"role": "user", "content": content.text}),
        Message::Tool(result) => json!({"role": "user", "content": [{
            "type": "tool_result",
            "tool_use_id": result.call_id,
            "content": result.content.text,
            "is_error": result.is_error,
        }]}),
        Message::Assistant(reply) => {
            let blocks = reply.parts.iter().map(|part| match &part.kind {
                PartKind::Text(text) => json!({"type": "text", "text": text}),
                PartKind::Reasoning(text) => json!({"type": "thinking", "thinking": text}),
                PartKind::Call(call) => {
                    let call = inner_call(call.clone());
                    let (name, input) = (to_claude(&call.name), input_of(&call));
                    json!({"type": "tool_use", "id": call.id, "name": name, "input": input})
                }
            });
            json!({"role": "assistant", "model": reply.by.model, "content": Value::from_iter(blocks)})
        }
    };
    json!({"type": message["role"], "message": message})
}
