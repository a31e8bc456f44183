//! Delivering inputs to the model, with the files that they name by `@path`.

use serde_json::json;

use super::{Agent, Flow};
use crate::event::{Attachment, Event, Input, InputKind};
use crate::id::CallId;
use crate::tool::{Context, ToolError};
use crate::toolbox::Toolbox;

const MAX_ATTACHMENTS: usize = 20;
/// A pasted log can hold any number of `@`s, and each costs a look at the disk.
const MAX_MENTIONS: usize = 500;
const MAX_PATH_BYTES: usize = 4096;

impl Agent {
    /// Delivers the steering text that has come since the last tool boundary.
    pub(super) async fn steer(&mut self) -> Flow {
        self.kit()?;
        let inputs = self.state.queued(|queued| queued.kind.joins_turn()).cloned().collect();
        let events = self.deliveries(inputs).await;
        self.commit(events).await
    }

    /// Commands wait meanwhile, so an input cannot be both withdrawn and delivered.
    pub(super) async fn deliveries(&mut self, inputs: Vec<Input>) -> Vec<Event> {
        let mut events = Vec::new();
        for input in inputs {
            let (mut attachments, mut notices) = (Vec::new(), Vec::new());
            if let Some(kit) = self
                .kit
                .as_ref()
                .filter(|_| input.kind.is_message() && input.kind != InputKind::Report)
            {
                let (tools, cx) = (kit.tools.clone(), self.context(kit, "", &CallId::default()));
                for (count, path) in mentioned_files(&input.text, &cx).into_iter().enumerate() {
                    match attach(&path, count, &tools, &cx).await {
                        Ok(attachment) => attachments.push(attachment),
                        Err(error) => notices.push(format!("@{path} was not attached: {error}")),
                    }
                }
            }
            events.push(Event::InputDelivered { input, attachments });
            events.extend(notices.into_iter().map(Event::Notice));
        }
        events
    }
}

async fn attach(
    path: &str,
    count: usize,
    tools: &Toolbox,
    cx: &Context,
) -> Result<Attachment, ToolError> {
    if count >= MAX_ATTACHMENTS {
        return Err(ToolError::Failed(format!(
            "a prompt attaches at most {MAX_ATTACHMENTS} files"
        )));
    }
    let real = cx.resolve(path)?;
    // Prompts are often pasted from elsewhere, so naming a secret file is not yet a yes.
    if !cx.gate().may_search(&real) {
        return Err(ToolError::Failed("it may hold secrets; the model can ask to read it".into()));
    }
    let tool = if real.is_dir() { "ListDirectory" } else { "ReadFile" };
    let output = tools.parse(tool, &json!({ "path": path }).to_string())?.run(cx.clone()).await?;
    Ok(Attachment { path: path.into(), output })
}

/// The `@path` and `@"quoted path"` words that name something that exists.
fn mentioned_files(text: &str, cx: &Context) -> Vec<String> {
    let exists = |path: &&str| !path.is_empty() && cx.resolve(path).is_ok_and(|real| real.exists());
    let starts_word = |at: usize| {
        text[..at].chars().next_back().is_none_or(|c| !c.is_ascii_alphanumeric() && c != '@')
    };
    let mut files = Vec::new();
    for (at, _) in text.match_indices('@').filter(|(at, _)| starts_word(*at)).take(MAX_MENTIONS) {
        let rest = &text[at + 1..text.floor_char_boundary(at + 1 + MAX_PATH_BYTES)];
        let word = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => rest.split(char::is_whitespace).next(),
        };
        let word = word.unwrap_or_default();
        let bare = word.trim_end_matches(|c| ".,;:!?)]}'\"`。，；：！？）".contains(c));
        let found = [word, bare].into_iter().find(exists).map(String::from);
        files.extend(found.filter(|path| !files.contains(path)));
    }
    files
}
