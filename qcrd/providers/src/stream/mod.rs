//! Reads a reply from a stream of server-sent events, within limits of time and size.

use std::num::NonZeroUsize;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use qcr_core::model::Chunk;
use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};

use crate::failure::Failure;
use crate::format::{Decoder, Draft, Flow, MAX_REPLY_BYTES};

/// One event may repeat the whole reply.
const MAX_EVENT_BYTES: NonZeroUsize = NonZeroUsize::MIN.saturating_add(MAX_REPLY_BYTES);
const MAX_STRAY_BYTES: usize = 16 << 10;
const DRAIN_LIMIT: Duration = Duration::from_secs(2);
/// Deltas that come within this time are passed on as one, which costs far less than one by one.
const GATHER: Duration = Duration::from_millis(1);

pub(crate) type Body = BoxStream<'static, Result<Bytes, Failure>>;

/// How long a server may send nothing at all, not even a keep-alive.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    pub first_token: Duration,
    pub idle: Duration,
}

impl Patience {
    pub async fn wait<T>(self, started: bool, work: impl Future<Output = T>) -> Result<T, Failure> {
        let (limit, setting) = if started {
            (self.idle, "idle_seconds")
        } else {
            (self.first_token, "first_token_seconds")
        };
        tokio::time::timeout(limit, work).await.map_err(|_| {
            Failure::Broken(format!(
                "the server was silent for {} s; if it is only slow, raise the provider's {setting}",
                limit.as_secs()
            ))
        })
    }
}

pub(crate) struct Reader {
    body: Body,
    patience: Patience,
    events: SseDecoder,
    decoder: Box<dyn Decoder>,
    draft: Draft,
    /// What came after the last event. Gemini puts an error there, as bare JSON.
    stray: Vec<u8>,
    saw_event: bool,
    /// Held back until the text before it has been passed on.
    end: Option<Result<(), Failure>>,
}

impl Reader {
    pub fn new(body: Body, decoder: Box<dyn Decoder>, patience: Patience) -> Self {
        let events = SseDecoder::with_limit(MAX_EVENT_BYTES);
        let draft = Draft::default();
        Self {
            body,
            patience,
            events,
            decoder,
            draft,
            stray: Vec::new(),
            saw_event: false,
            end: None,
        }
    }

    /// The next piece of the reply, or `None` when it is whole.
    pub async fn next(&mut self) -> Result<Option<Chunk>, Failure> {
        loop {
            if let Some(chunk) = self.draft.next_chunk() {
                return Ok(Some(chunk));
            }
            if let Some(end) = self.end.take() {
                return end.map(|()| None);
            }
            self.end = match self.read().await {
                Ok(Flow::More) => None,
                Ok(Flow::End) => Some(Ok(())),
                Err(failure) => Some(Err(failure)),
            };
        }
    }

    /// The whole reply. The body is read to its end, or its connection could not be used again.
    pub fn finish(self) -> Draft {
        let mut body = self.body;
        let mut drain = Box::pin(async move { while let Some(Ok(_)) = body.next().await {} });
        if drain.as_mut().now_or_never().is_none() {
            tokio::spawn(tokio::time::timeout(DRAIN_LIMIT, drain));
        }
        self.draft
    }

    async fn read(&mut self) -> Result<Flow, Failure> {
        let mut bytes = self.patience.wait(self.draft.has_begun(), self.body.next()).await?;
        let mut gathered = pin!(tokio::time::sleep(GATHER));
        while let Some(piece) = bytes {
            if self.feed(&piece?)? == Flow::End {
                return Ok(Flow::End);
            }
            bytes = tokio::select! {
                biased;
                () = &mut gathered => return Ok(Flow::More),
                bytes = self.body.next() => bytes,
            };
        }
        self.body = futures_util::stream::empty().boxed();
        // Some servers leave out the blank line after their last event.
        match self.feed(b"\n\n") {
            Ok(Flow::End) => Ok(Flow::End),
            Ok(Flow::More) => match self.stray_failure() {
                Some(failure) => Err(failure),
                None if self.decoder.may_end() => Ok(Flow::End),
                None => Err(cut_off()),
            },
            Err(Failure::Broken(_)) => Err(cut_off()),
            Err(failure) => Err(failure),
        }
    }

    fn feed(&mut self, mut bytes: &[u8]) -> Result<Flow, Failure> {
        let mut after_event = bytes;
        while let Some(event) = self.events.next(&mut bytes) {
            let event = event.map_err(|_| Failure::too_large(MAX_REPLY_BYTES))?;
            let SseEvent::Message(event) = event else { continue };
            self.saw_event = true;
            self.stray.clear();
            after_event = bytes;
            let data = event.data.trim();
            if event.event == "error" {
                return Err(Failure::from_json(
                    &serde_json::from_str(data).unwrap_or_else(|_| data.into()),
                ));
            }
            if data.is_empty() || event.event == "ping" {
                continue;
            }
            if data == "[DONE]" {
                return if self.decoder.may_end_at_done() { Ok(Flow::End) } else { Err(cut_off()) };
            }
            let flow = self.decoder.decode(data, &mut self.draft)?;
            self.draft.check_size()?;
            if flow == Flow::End {
                return Ok(flow);
            }
        }
        self.stray.extend(after_event.iter().take(MAX_STRAY_BYTES - self.stray.len()));
        Ok(Flow::More)
    }

    fn stray_failure(&self) -> Option<Failure> {
        let stray = self.stray.trim_ascii();
        let json = serde_json::from_slice::<Value>(stray).ok();
        match json.filter(|json| json.get(0).unwrap_or(json).get("error").is_some()) {
            Some(error) => Some(Failure::from_json(&error)),
            None if !self.saw_event && matches!(stray.first(), Some(b'<' | b'{' | b'[')) => {
                Some(Failure::Fatal(
                    "the server answered with something other than a stream; check the base URL"
                        .into(),
                ))
            }
            None => None,
        }
    }
}

fn cut_off() -> Failure {
    Failure::Broken("the reply was cut off before its end; try again".into())
}

#[cfg(test)]
mod tests;
