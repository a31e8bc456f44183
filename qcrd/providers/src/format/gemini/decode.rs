//! Reads a generateContent stream, which has no end marker but its last chunk's finish reason.

use qcr_core::message::{Stop, Usage};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::failure::Failure;
use crate::format::text::Text;
use crate::format::{Decoder, Draft, Flow};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", rename_all = "camelCase")]
struct Event<'a> {
    candidates: Option<Vec<Candidate<'a>>>,
    usage_metadata: Option<Counts>,
    prompt_feedback: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", rename_all = "camelCase")]
struct Candidate<'a> {
    content: Option<Content<'a>>,
    finish_reason: Text<'a>,
    finish_message: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Content<'a> {
    parts: Option<Vec<Piece<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", rename_all = "camelCase")]
struct Piece<'a> {
    text: Text<'a>,
    thought: Option<bool>,
    thought_signature: Text<'a>,
    function_call: Option<Call<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Call<'a> {
    id: Text<'a>,
    name: Text<'a>,
    args: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    prompt_token_count: u64,
    cached_content_token_count: u64,
    candidates_token_count: u64,
    thoughts_token_count: u64,
}

#[derive(Default)]
pub(super) struct GeminiDecoder {
    /// The part that more text would join, and whether it is thought.
    run: Option<(usize, bool)>,
    finished: bool,
}

impl Decoder for GeminiDecoder {
    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<Flow, Failure> {
        let event: Event = serde_json::from_str(data)?;
        if !event.error.is_null() {
            return Err(Failure::from_json(&event.error));
        }
        if let Some(reason) = event.prompt_feedback["blockReason"].as_str() {
            return Err(Failure::Fatal(format!(
                "the prompt was blocked ({reason}); reword it or switch model"
            )));
        }
        if let Some(counts) = event.usage_metadata.filter(|counts| counts.prompt_token_count > 0) {
            draft.usage = Usage {
                input: counts.prompt_token_count,
                output: counts.candidates_token_count.saturating_add(counts.thoughts_token_count),
                cache_read: counts.cached_content_token_count,
                reasoning: counts.thoughts_token_count,
                ..Usage::default()
            };
        }
        let candidate = event.candidates.into_iter().flatten().next().unwrap_or_default();
        for piece in candidate.content.and_then(|content| content.parts).into_iter().flatten() {
            self.take_piece(&piece, draft);
        }
        let stopped = |advice| {
            let reason = [&*candidate.finish_reason, &candidate.finish_message].join(" ");
            format!("the model stopped with {}; {advice}", reason.trim_end())
        };
        match &*candidate.finish_reason {
            "" | "FINISH_REASON_UNSPECIFIED" => return Ok(Flow::More),
            "STOP" => {}
            "MAX_TOKENS" | "CONTINUATION" => draft.stop = Stop::Length,
            "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" => {
                return Err(Failure::Broken(stopped("try again")));
            }
            _ => return Err(Failure::Fatal(stopped("reword the prompt or switch model"))),
        }
        self.finished = true;
        Ok(Flow::More)
    }

    fn may_end(&self) -> bool {
        self.finished
    }
}

impl GeminiDecoder {
    fn take_piece(&mut self, piece: &Piece<'_>, draft: &mut Draft) {
        let signature = &*piece.thought_signature;
        let thought = piece.thought == Some(true);
        let part = if let Some(call) = &piece.function_call {
            let part = draft.open_call(&call.id, &call.name);
            draft.append(part, call.args.map_or("{}", RawValue::get));
            self.run = None;
            part
        } else if piece.text.is_empty() && signature.is_empty() {
            return;
        } else {
            // A signature on an empty part must go back on an empty part.
            let part = match self.run.filter(|run| run.1 == thought && !piece.text.is_empty()) {
                Some((part, _)) => part,
                None if thought => draft.open_reasoning(),
                None => draft.open_text(),
            };
            draft.append(part, &piece.text);
            self.run = signature.is_empty().then_some((part, thought));
            part
        };
        if !signature.is_empty() {
            *draft.payload(part, signature.len()) = signature.into();
        }
    }
}
