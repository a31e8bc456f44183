//! Delivering inputs to the model, with the files that they name by `@path`.

use serde_json::json;

use super::{Agent, Flow};
use crate::event::{Attachment, Event, Input, InputKind, Outcome};
use crate::id::CallId;
use crate::listener::{Point, Ruling, Say};
use crate::settings::parse_rule;
use crate::tool::{Context, Output, ToolError};
use crate::toolbox::Toolbox;

const MAX_ATTACHMENTS: usize = 20;
/// A pasted log can hold any number of `@`s, and each costs a look at the disk.
const MAX_MENTIONS: usize = 500;
const MAX_PATH_BYTES: usize = 4096;

impl Agent {
    pub(super) async fn deliver(&mut self, mut input: Input) -> Flow {
        self.kit()?;
        let from_person = input.kind.is_message() && input.kind != InputKind::Report;
        let ruling =
            if from_person { self.consult(Point::Input(&input)).await? } else { Ruling::default() };
        if self.state.queued(|queued| queued.id == input.id).next().is_none() {
            return Ok(());
        }
        if let Some(Say::Deny(reason) | Say::Halt(reason)) = ruling.say {
            if self.state.turn.as_ref().is_some_and(|turn| turn.input_id == input.id) {
                return self.end(Outcome::Failed, reason).await;
            }
            return self.commit(vec![Event::Notice(reason), Event::InputWithdrawn(input.id)]).await;
        }
        input.expansion = ruling.rewrite;
        let (mut attachments, mut notices) = (Vec::new(), Vec::new());
        for rule in ruling.allow {
            match parse_rule(&rule) {
                Ok(_) => input.terms.get_or_insert_default().allow.push(rule),
                Err(error) => notices.push(format!("{error}, so it allows nothing")),
            }
        }

        // Commands wait from here on, so the input cannot be both withdrawn and delivered.
        self.kit()?;
        if let Some(kit) = self.kit.as_ref().filter(|_| from_person) {
            let (tools, cx) = (kit.tools.clone(), self.context(kit, "", &CallId::default()));
            for (count, path) in mentioned_files(input.words(), &cx).into_iter().enumerate() {
                match attach(&path, count, input.text.contains(&path), &tools, &cx).await {
                    Ok(attachment) => attachments.push(attachment),
                    Err(error) => notices.push(format!("@{path} was not attached: {error}")),
                }
            }
        }
        attachments.extend(input.images.drain(..).zip(1..).map(|(content, number)| Attachment {
            path: format!("image {number}"),
            output: Output { content, ..Output::default() },
        }));
        let context = ruling.context.into_iter().map(Event::Noted);
        let delivered = context.chain([Event::InputDelivered { input, attachments }]);
        self.commit(delivered.chain(notices.into_iter().map(Event::Notice)).collect()).await
    }
}

async fn attach(
    path: &str,
    count: usize,
    typed: bool,
    tools: &Toolbox,
    cx: &Context,
) -> Result<Attachment, ToolError> {
    use crate::gate::{Effect, Verdict};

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
    // A command's file, or the output in its text, is not the user's word.
    if !typed && cx.gate().judge(&[Effect::Read(real.clone())]) != Verdict::Run {
        return Err(ToolError::Failed("you did not name it; the model can ask to read it".into()));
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
