//! The history in the shape that every format wants: input and replies, strictly in turn.

use std::borrow::Cow;

use qcr_core::id::CallId;
use qcr_core::message::{Content, Image, Message, Reply, ToolResult};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use super::Options;

/// OpenAI's limit, the lowest of any provider.
const MAX_ID_BYTES: usize = 40;
const MAX_NAME_CHARS: usize = 64;

/// All that comes between two replies. It is never empty.
pub(crate) struct Input<'a> {
    /// The reply whose calls the results answer.
    pub after: Option<&'a Reply>,
    pub results: Vec<(&'a ToolResult, Said<'a>)>,
    pub prompts: Vec<Said<'a>>,
    /// It ends the request, and so carries the cache mark.
    pub newest: bool,
}

/// Content that the model can take. The text is never blank, as several APIs refuse that.
pub(crate) struct Said<'a> {
    pub text: Cow<'a, str>,
    pub images: &'a [Image],
}

impl<'a> Input<'a> {
    /// Of the messages from index `first` on.
    pub fn new(
        options: &Options,
        after: Option<&'a Reply>,
        messages: &'a [Message],
        first: usize,
        newest: bool,
    ) -> Self {
        let mut input = Self { after, results: Vec::new(), prompts: Vec::new(), newest };
        for (index, message) in messages.iter().enumerate().skip(first) {
            match message {
                Message::User(content) => input.prompts.push(Said::new(options, index, content)),
                Message::Tool(result) => {
                    input.results.push((result, Said::new(options, index, &result.content)))
                }
                Message::Assistant(_) => {}
            }
        }
        // A reply that was cut off may be followed by another, or end the history.
        if input.results.is_empty() && input.prompts.is_empty() {
            input.prompts.push(Said { text: "Continue.".into(), images: &[] });
        }
        input
    }
}

impl<'a> Said<'a> {
    /// The text and then the images, as a format writes them.
    pub fn blocks(&self, text: fn(&str) -> Value, image: fn(&Image) -> Value) -> Vec<Value> {
        std::iter::once(text(&self.text)).chain(self.images.iter().map(image)).collect()
    }

    fn new(options: &Options, index: usize, content: &'a Content) -> Self {
        let Content { text, images } = content;
        let obstacle = match options.facts.images {
            Some(false) => Some("this model cannot read images"),
            _ => (index < options.omitted.images_before)
                .then_some("the server refused a request with it"),
        };
        if let Some(obstacle) = obstacle.filter(|_| !images.is_empty()) {
            let text = format!("{text}\n[An image was left out: {obstacle}.]");
            return Self { text: text.into(), images: &[] };
        }
        let text = match (text.trim().is_empty(), images.is_empty()) {
            (false, _) => text,
            (true, true) => "(empty)",
            (true, false) => "(image)",
        };
        Self { text: text.into(), images }
    }
}

pub(crate) fn has_image(message: &Message) -> bool {
    match message {
        Message::User(content) | Message::Tool(ToolResult { content, .. }) => {
            !content.images.is_empty()
        }
        Message::Assistant(_) => false,
    }
}

/// The reply in a message, unless it has nothing that an API would accept.
pub(super) fn spoken(message: &Message) -> Option<&Reply> {
    let Message::Assistant(reply) = message else { return None };
    (reply.calls().next().is_some() || !reply.text().trim().is_empty()).then_some(reply)
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// A call's id in a form that every provider accepts, the same each time.
pub(super) fn portable_id(id: &CallId) -> Cow<'_, str> {
    let id = id.as_str();
    if (1..=MAX_ID_BYTES).contains(&id.len()) && id.chars().all(is_plain) {
        id.into()
    } else {
        format!("call_{:032x}", xxh3_128(id.as_bytes())).into()
    }
}

/// A model can call a tool by any name, but an API refuses a history with an odd one.
pub(super) fn portable_name(name: &str) -> String {
    let lead = (!name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')).then_some('_');
    let rest = name.chars().map(|c| if is_plain(c) { c } else { '_' });
    lead.into_iter().chain(rest).take(MAX_NAME_CHARS).collect()
}

pub(super) fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}
