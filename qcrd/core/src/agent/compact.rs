//! Compaction: the model's older history is replaced by a summary. The log keeps all of it.

use super::request::Ask;
use super::{Agent, Flow};
use crate::event::{Compaction, Event, InputKind, Outcome};
use crate::listener::{Point, Say};
use crate::message::{Message, PartKind, Stop};
use crate::model::{ModelError, ModelErrorKind, SystemPrompt};
use crate::state::{BYTES_PER_TOKEN, estimate_tokens};
use crate::text::without_middle;

const INSTRUCTIONS: &str = include_str!("compact.md");
/// Assumed where the window is unknown. A request that still overflows is halved.
const CAUTIOUS_WINDOW: u64 = 64_000;
const MAX_RESERVE_TOKENS: u64 = 40_000;
const MAX_KEPT_TOKENS: u64 = 20_000;
/// The summariser sees this much of each call and result; the archive has the rest.
const CLIPPED_CHARS: usize = 3_000;
const MIN_PIECE_BYTES: usize = 1_000;

#[derive(Debug, thiserror::Error)]
pub(super) enum CompactError {
    #[error("there is no earlier history to summarise")]
    Nothing,
    #[error("{0}")]
    Denied(String),
    #[error("the summary was cut off at the output limit; raise model.max_tokens")]
    CutOff,
    #[error("the model gave no summary")]
    Empty,
    #[error("the transcript could not be archived: {0}")]
    Archive(#[from] std::io::Error),
    #[error(transparent)]
    Model(#[from] ModelError),
}

type Compacted<T = ()> = Flow<Result<T, CompactError>>;

impl Agent {
    /// The whole of a `/compact` turn.
    pub(super) async fn compact_on_request(&mut self) -> Flow {
        let window = self.window()?.unwrap_or(CAUTIOUS_WINDOW);
        match self.compact(window, 0, false).await? {
            Ok(()) => Ok(()),
            Err(error) => {
                self.end(Outcome::Failed, format!("nothing was compacted: {error}")).await
            }
        }
    }

    /// Compacts ahead of a request that would leave the model too little room.
    pub(super) async fn compact_if_due(&mut self) -> Flow {
        let window = self.window()?;
        let threshold = self.kit()?.settings.auto_compress_threshold as usize;
        let history = &self.state.history;
        let full =
            window.is_some_and(|size| history.tokens() > size - (size / 5).min(MAX_RESERVE_TOKENS));
        let long = threshold > 0 && history.messages.len() > threshold;
        if !(full || long) || self.compaction_failed {
            return Ok(());
        }
        let keep = if long { threshold / 2 } else { usize::MAX };
        match self.compact(window.unwrap_or(CAUTIOUS_WINDOW), keep, false).await? {
            Ok(()) | Err(CompactError::Nothing) => Ok(()),
            // The request may still fit. If it does not, the overflow brings another try.
            Err(error) => {
                self.compaction_failed = true;
                self.commit(vec![Event::Notice(format!("the history was not compacted: {error}"))])
                    .await
            }
        }
    }

    /// `named` is the window that the provider's error gave.
    pub(super) async fn compact_after_overflow(&mut self, named: Option<u64>) -> Compacted {
        self.commit(Vec::from_iter(self.observation(named))).await?;
        // Whatever the window is said to be, it is smaller than the request that did not fit.
        let window = named.or(self.window()?).unwrap_or(CAUTIOUS_WINDOW);
        let refused = self.state.history.tokens().max(4_000);
        self.compact(window.min(refused), usize::MAX, true).await
    }

    fn window(&mut self) -> Flow<Option<u64>> {
        let (kit, state) = self.kit_and_state()?;
        Ok(kit.model.window().into_iter().chain(state.summary.situation.window).min())
    }

    /// Changes no history unless it succeeds. At most `max_kept` of the latest messages stay as they are.
    /// As a `last_resort`, a summary that was cut off is better than a session that cannot go on.
    async fn compact(&mut self, window: u64, max_kept: usize, last_resort: bool) -> Compacted {
        let messages = &self.state.history.messages;
        let older = &messages[..cut(messages, (window / 5).min(MAX_KEPT_TOKENS), max_kept)];
        // A lone prompt that does not fit is the user's to shorten: a summary of it is not what they sent.
        if older.len() < 2 && older.len() == messages.len() || older.is_empty() {
            return Ok(Err(CompactError::Nothing));
        }
        let kept = messages.len() - older.len();
        let request_is_kept = self.state.history.latest_request.0 >= older.len();
        let (whole, clipped) = (transcript(older, usize::MAX), transcript(older, CLIPPED_CHARS));

        self.afford().await?;
        let requested = self.state.turn.as_ref().filter(|turn| turn.kind == InputKind::Compact);
        let (manual, focus) =
            (requested.is_some(), requested.map(|turn| turn.text.clone()).unwrap_or_default());
        if let Some(Say::Deny(reason) | Say::Halt(reason)) =
            self.consult(Point::Compact { manual, focus: &focus }).await?.say
        {
            return Ok(Err(CompactError::Denied(reason)));
        }

        let window_bytes =
            usize::try_from(window.saturating_mul(BYTES_PER_TOKEN)).unwrap_or(usize::MAX);
        let summary = match self.summarise(&clipped, focus, window_bytes / 2, last_resort).await? {
            Ok(summarised) => summarised,
            Err(error) => return Ok(Err(error)),
        };
        let archive = match self.kit()?.places.save_archive(&whole) {
            Ok(path) => path.display().to_string(),
            Err(error) => return Ok(Err(error.into())),
        };
        let mut message = format!(
            "<qcr>The earlier conversation was replaced by this summary. Its full text is in {archive}, \
             beside any older parts; use Grep there for details.</qcr>\n\n{summary}"
        );
        if !request_is_kept {
            let request = without_middle(&self.state.history.latest_request.1, window_bytes / 5);
            message += &format!("\n\nThe user's latest request:\n{request}");
        }
        let todos = &self.state.summary.todos;
        if !todos.is_empty() {
            message += &format!("\n\nThe todo list: {}", serde_json::json!(todos));
        }
        self.commit(vec![Event::Compacted(Compaction { summary, message, kept })]).await?;
        Ok(Ok(()))
    }

    /// Folds the transcript into one summary piece by piece, since it may not fit one request.
    async fn summarise(
        &mut self,
        transcript: &str,
        focus: String,
        mut piece_bytes: usize,
        last_resort: bool,
    ) -> Compacted<String> {
        let system = SystemPrompt { base: INSTRUCTIONS.into(), project: focus };
        let (mut summary, mut rest) = (String::new(), transcript);
        while !rest.is_empty() {
            let (piece, after) =
                rest.split_at(rest.floor_char_boundary(piece_bytes.max(MIN_PIECE_BYTES)));
            let earlier = match summary.as_str() {
                "" => String::new(),
                summary => format!("<earlier-summary>\n{summary}\n</earlier-summary>\n"),
            };
            let text = format!("{earlier}<transcript>\n{piece}\n</transcript>\nWrite the summary.");
            let messages = [Message::User(text.into())];
            match self.request(&Ask::Aside { system: &system, messages: &messages }).await? {
                Ok(answered) => {
                    let (by, usage) = (answered.reply.by.clone(), answered.reply.usage);
                    self.commit(vec![Event::Summarised { by, usage }]).await?;
                    summary = answered.reply.text().trim().into();
                    if summary.is_empty() || answered.reply.stop == Stop::Refusal {
                        return Ok(Err(CompactError::Empty));
                    }
                    if answered.reply.stop == Stop::Length && !last_resort {
                        return Ok(Err(CompactError::CutOff));
                    }
                    rest = after;
                }
                Err(ModelError { kind: ModelErrorKind::Overflow { .. }, .. })
                    if piece.len() > MIN_PIECE_BYTES =>
                {
                    piece_bytes = piece.len() / 2;
                }
                Err(error) => return Ok(Err(error.into())),
            }
        }
        Ok(Ok(summary))
    }
}

/// Where the kept messages start: as early as the limits allow, and never between a call and its result.
fn cut(messages: &[Message], max_tokens: u64, max_kept: usize) -> usize {
    let (mut start, mut tokens) = (messages.len(), 0);
    for (index, message) in messages.iter().enumerate().rev().take(max_kept) {
        tokens += estimate_tokens(message);
        if tokens > max_tokens {
            break;
        }
        if !matches!(message, Message::Tool(_)) {
            start = index;
        }
    }
    start
}

/// The messages as plain text, with each call and result cut to `clip` characters.
fn transcript(messages: &[Message], clip: usize) -> String {
    let mut text = String::new();
    let mut add = |heading: &str, body: &str| text += &format!("## {heading}\n{body}\n\n");
    for message in messages {
        match message {
            Message::User(content) => add("User", &content.text),
            Message::Tool(result) => {
                add(
                    &format!("Result of {}", result.tool),
                    &without_middle(&result.content.text, clip),
                );
            }
            Message::Assistant(reply) => {
                for part in &reply.parts {
                    match &part.kind {
                        PartKind::Text(said) => add("Agent", said),
                        PartKind::Call(call) => {
                            add(
                                &format!("Call to {}", call.name),
                                &without_middle(&call.arguments, clip),
                            );
                        }
                        PartKind::Reasoning(_) => {}
                    }
                }
            }
        }
    }
    text
}
