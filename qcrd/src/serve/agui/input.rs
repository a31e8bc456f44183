//! What a client sends to start a run.

use axum::http::StatusCode;
use qcr_core::event::{Input, InputKind};
use qcr_core::text::one_line;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::Failure;
use super::transcript::Transcript;
use crate::a2a::wire::or_default;
use crate::intake::{self, BadPrompt};
use crate::serve::refusal::Refusal;

const MAX_ID_BYTES: usize = 128;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunInput {
    #[serde(alias = "thread_id")]
    pub thread_id: String,
    #[serde(alias = "run_id")]
    pub run_id: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub messages: Vec<Message>,
    #[serde(default, deserialize_with = "or_default")]
    context: Vec<Context>,
    #[serde(default, deserialize_with = "or_default")]
    pub resume: Vec<Resume>,
    #[serde(default, deserialize_with = "or_default")]
    pub tools: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Message {
    #[serde(default, deserialize_with = "or_default")]
    pub id: String,
    pub role: String,
    #[serde(default)]
    pub content: Value,
}

#[derive(Deserialize)]
struct Context {
    description: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resume {
    pub interrupt_id: String,
    pub status: ResumeStatus,
    #[serde(default)]
    pub payload: Value,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum ResumeStatus {
    Resolved,
    Cancelled,
}

impl RunInput {
    pub fn parse(body: &[u8]) -> Result<Self, Refusal> {
        let bad = |cause: &str| {
            let message = format!("the body is not a RunAgentInput: {}", one_line(cause, 300));
            Refusal::new(StatusCode::BAD_REQUEST, message)
        };
        let input: Self = serde_json::from_slice(body).map_err(|error| bad(&error.to_string()))?;
        if input.thread_id.trim().is_empty() {
            return Err(bad("threadId is empty"));
        }
        let ids = input.messages.iter().map(|message| &message.id);
        if ids.chain(&input.run_id).chain([&input.thread_id]).any(|id| id.len() > MAX_ID_BYTES) {
            return Err(bad("an id is over 128 bytes"));
        }
        Ok(input)
    }

    /// The user's messages at the end that the session has not had, a prompt each. The rest of the
    /// client's history is not needed: the session has its own.
    pub fn prompts(&self, transcript: &Transcript) -> Result<Vec<Input>, Failure> {
        let is_talk = |message: &&Message| ["user", "assistant", "tool"].contains(&&*message.role);
        let latest = self.messages.iter().rev().filter(is_talk);
        let mut prompts = Vec::new();
        for message in latest.take_while(|message| message.role == "user") {
            let (text, images) = message.parts()?;
            let mut prompt = Input::new(InputKind::Prompt, text);
            match transcript.has_had(&message.id, &prompt.text) {
                Some(true) => break,
                Some(false) => return Err(bad_message("has the id of another; give it a new one")),
                // Context alone asks for nothing.
                None if prompt.text.trim().is_empty() && images.is_empty() => {
                    return Err(BadPrompt::Empty.into());
                }
                None if message.id.is_empty() => {}
                None => prompt.id = message.id.as_str().into(),
            }
            if prompts.is_empty() {
                let facts =
                    self.context.iter().map(|it| format!("{}: {}", it.description, it.value));
                prompt.data = facts.collect::<Vec<_>>().join("\n");
            }
            prompt.images = intake::encoded_images(&images)?;
            intake::check(&prompt)?;
            prompts.push(prompt);
        }
        prompts.reverse();
        Ok(prompts)
    }
}

impl Message {
    /// Its text, and its images in base64.
    fn parts(&self) -> Result<(String, Vec<&str>), Failure> {
        let unreadable = || {
            bad_message(
                "must be text, or images as data; put any other file in the project and name it as @path",
            )
        };
        let Value::Array(parts) = &self.content else {
            return Ok((self.content.as_str().ok_or_else(unreadable)?.into(), Vec::new()));
        };
        let (mut texts, mut images) = (Vec::new(), Vec::new());
        for part in parts {
            match part["text"].as_str() {
                Some(text) => texts.push(text),
                None => images.push(image(part).ok_or_else(unreadable)?),
            }
        }
        Ok((texts.join("\n"), images))
    }
}

/// No URL is fetched, but a `data:` one holds the image itself.
fn image(part: &Value) -> Option<&str> {
    let (source, value) = (&part["source"]["type"], part["source"]["value"].as_str()?);
    match (part["type"].as_str()?, source.as_str()?) {
        ("image", "data") => Some(value),
        ("image", "url") => Some(value.strip_prefix("data:")?.split_once(";base64,")?.1),
        _ => None,
    }
}

fn bad_message(fault: &str) -> Failure {
    Failure::new("bad_message", format!("the user's message {fault}"))
}
