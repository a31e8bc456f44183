//! A model behind an HTTP API.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{self, BoxFuture};
use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use qcr_core::backoff::Backoff;
use qcr_core::message::ModelName;
use qcr_core::model::{Chunk, Model, ModelError, ModelErrorKind, ModelStream, Request};
use qcr_core::settings::{ModelFacts, ModelSettings};

use crate::catalogue::{Provider, merge_facts};
use crate::endpoint::Endpoint;
use crate::failure::Failure;
use crate::format::{self, Encoder, LOOSE_BINDING_HEADER, Omitted, Options};
use crate::listing::{self, Listing, Listings};
use crate::omission::{Attempt, Omissions};
use crate::stream::{Patience, Reader};

/// The model id that stands for the first that a server lists.
const FIRST_LISTED: &str = "auto";
/// Long enough for a model on a CPU, which any base URL may lead to.
const FIRST_TOKEN_SECONDS: u32 = 15 * 60;
/// Hidden reasoning and buffered tool input are silent for minutes.
const IDLE_SECONDS: u32 = 5 * 60;

pub(crate) struct RemoteModel {
    line: Arc<Line>,
    encoder: Encoder,
}

/// What a model and its running request share.
struct Line {
    endpoint: Arc<Endpoint>,
    listings: Listings,
    omissions: Omissions,
    backoff: Backoff,
    patience: Patience,
    /// The options as far as the user's settings decide them.
    configured: Options,
    /// No request can be made before the server's list of models is known.
    needs_listing: bool,
    drop_payloads: AtomicBool,
}

type Headers = Vec<(&'static str, &'static str)>;

impl RemoteModel {
    pub fn new(
        name: &ModelName,
        provider: Provider<'_>,
        settings: &ModelSettings,
        endpoint: Endpoint,
        listings: Listings,
        omissions: Omissions,
        backoff: Backoff,
    ) -> Self {
        let provider = provider.at(endpoint.base());
        let entry = provider.entry;
        let seconds = |limit: Option<NonZeroU32>, default| {
            Duration::from_secs(limit.map_or(default, u32::from).into())
        };
        let mut facts = provider.user.models.get(&name.model).cloned().unwrap_or_default();
        facts.context_window = settings.context_window.or(facts.context_window);
        facts.format = facts.format.or(provider.user.format);
        let marks_by_name =
            entry.cache_marks_prefix.as_ref().is_some_and(|prefix| name.model.starts_with(prefix));
        let line = Line {
            patience: Patience {
                first_token: seconds(
                    provider.get(|layer| layer.first_token_seconds),
                    FIRST_TOKEN_SECONDS,
                ),
                idle: seconds(provider.get(|layer| layer.idle_seconds), IDLE_SECONDS),
            },
            needs_listing: name.model == FIRST_LISTED || entry.copilot && facts.format.is_none(),
            configured: Options {
                name: name.clone(),
                format: endpoint.format,
                model: name.model.clone(),
                facts,
                max_tokens: settings.max_tokens,
                temperature: settings.temperature,
                effort: settings.reasoning_effort.clone(),
                max_tokens_field: provider.get(|layer| layer.max_tokens_field.clone()),
                cache_marks: provider.get(|layer| layer.cache_marks).unwrap_or(marks_by_name),
                dialect: entry.dialect,
                loose_binding: entry.owns(endpoint.base())
                    && entry.loose_binding.contains(&name.model),
                drop_payloads: false,
                omitted: Omitted::default(),
                extra_body: provider.layers().rev().flat_map(|layer| layer.body.clone()).collect(),
            },
            endpoint: Arc::new(endpoint),
            listings,
            omissions,
            backoff,
            drop_payloads: AtomicBool::new(false),
        };
        Self { line: Arc::new(line), encoder: Encoder::default() }
    }

    /// The request's body: made at once, unless the server's list of models must come first.
    fn encode(
        &mut self,
        request: &Request<'_>,
        omitted: Omitted,
    ) -> BoxFuture<'static, Result<(Options, Vec<u8>), Failure>> {
        let (listing, fresh) = self.line.listings.get(&self.line.endpoint);
        if !self.line.needs_listing
            || fresh && listing.as_ref().is_some_and(|models| !models.is_empty())
        {
            let options = self.line.options(listing.as_ref(), omitted);
            let body = self.encoder.encode(&options, request);
            return future::ready(body.map(|body| (options, body))).err_into().boxed();
        }
        let line = self.line.clone();
        let Request { lineage, by_user, .. } = *request;
        let (system, cache_key) = (request.system.clone(), request.cache_key.to_owned());
        let (tools, messages) = (request.tools.to_vec(), request.messages.to_vec());
        Box::pin(async move {
            let listing = line.listings.fetch(&line.endpoint).await?;
            let options = line.options(Some(&listing), omitted);
            if options.model == FIRST_LISTED && listing.is_empty() {
                return Err(Failure::Fatal(
                    "the server lists no model; load one, or name one with --model".into(),
                ));
            }
            let request = Request {
                system: &system,
                tools: &tools,
                messages: &messages,
                lineage,
                cache_key: &cache_key,
                by_user,
            };
            let body = Encoder::default().encode(&options, &request)?;
            Ok((options, body))
        })
    }
}

impl Model for RemoteModel {
    fn name(&self) -> &ModelName {
        &self.line.configured.name
    }

    fn window(&self) -> Option<u64> {
        let (listing, _) = self.line.listings.get(&self.line.endpoint);
        self.line.identify(listing.as_ref()).1.context_window
    }

    fn backoff(&self) -> Option<&Backoff> {
        Some(&self.line.backoff)
    }

    fn stream(&mut self, request: &Request<'_>) -> ModelStream {
        let Line { endpoint, configured, omissions, .. } = &*self.line;
        let attempt = omissions.attempt(endpoint.identity(), &configured.model, request);
        let encoded = self.encode(request, attempt.omitted);
        let headers = self.line.headers(request, &attempt);
        let (line, blamed) = (self.line.clone(), self.line.clone());
        let opened = async move {
            line.backoff.wait(|| true).await;
            let (options, body) = encoded.await?;
            // Boxed, so that a session holds its large state only until the reply begins.
            let reader = Box::pin(line.open(&options, body.into(), &headers)).await?;
            Ok::<_, Failure>(stream::try_unfold(
                Some(Box::new((reader, line, options))),
                |state| async {
                    let Some(mut state) = state else { return Ok(None) };
                    if let Some(chunk) = state.0.next().await? {
                        return Ok(Some((chunk, Some(state))));
                    }
                    let (reader, line, options) = *state;
                    line.backoff.accepted();
                    let reply = reader.finish().into_reply(&options);
                    if line.configured.facts.context_window.is_none() {
                        line.listings.refresh(&line.endpoint);
                    }
                    Ok::<_, Failure>(Some((Chunk::Done(reply), None)))
                },
            ))
        };
        opened
            .try_flatten_stream()
            .map_err(move |failure| blamed.explain(&failure, &attempt))
            .boxed()
    }
}

impl Line {
    /// The server's id for the model, and the facts: the user's, the server's, the catalogue's.
    fn identify<'a>(&'a self, listing: Option<&'a Listing>) -> (&'a str, ModelFacts) {
        let listing = listing.map_or(&[][..], |models| models);
        let mut id = self.configured.model.as_str();
        let mut listed = listing::find(listing, id);
        // A server with one model, such as llama.cpp, answers to any name.
        if let (None, Some((first, facts))) = (listed, listing.first()) {
            if id == FIRST_LISTED {
                (id, listed) = (first, Some(facts));
            } else if listing.len() == 1 && !self.endpoint.entry.copilot {
                listed = Some(facts);
            }
        }
        (
            id,
            merge_facts([
                Some(&self.configured.facts),
                listed,
                self.endpoint.entry.models().get(id),
            ]),
        )
    }

    fn options(&self, listing: Option<&Listing>, omitted: Omitted) -> Options {
        let (model, facts) = self.identify(listing);
        let configured = self.configured.clone();
        // Only for Copilot may the server decide: elsewhere the format would change mid-session.
        let format =
            if self.endpoint.entry.copilot { facts.format } else { configured.facts.format };
        Options {
            model: model.into(),
            format: format.unwrap_or(configured.format),
            temperature: configured.temperature.filter(|_| facts.temperature != Some(false)),
            drop_payloads: self.drop_payloads.load(Ordering::Relaxed),
            omitted,
            facts,
            ..configured
        }
    }

    fn headers(&self, request: &Request<'_>, attempt: &Attempt) -> Headers {
        let mut headers = vec![("content-type", "application/json")];
        if self.configured.loose_binding {
            headers.push(LOOSE_BINDING_HEADER);
        }
        if self.endpoint.entry.copilot {
            // Only the requests that a person began count against the plan.
            headers.push(("x-initiator", if request.by_user { "user" } else { "agent" }));
            if attempt.has_image() {
                headers.push(("copilot-vision-request", "true"));
            }
        }
        headers
    }

    async fn open(
        &self,
        options: &Options,
        body: Bytes,
        headers: &Headers,
    ) -> Result<Reader, Failure> {
        let format = format::of(options.format);
        tracing::debug!(
            provider = self.endpoint.provider,
            model = options.model,
            bytes = body.len(),
            "request"
        );
        let sent = self.endpoint.send(options.format, |client, base| {
            let request = client.post(format.url(base, &options.model)).body(body.clone());
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value))
        });
        let response = self.patience.wait(false, sent).await??;
        Ok(Reader::new(response.bytes_stream().err_into().boxed(), format.decoder(), self.patience))
    }

    fn explain(&self, failure: &Failure, attempt: &Attempt) -> ModelError {
        let mut error = self.endpoint.explain(failure);
        if let (Some(429), ModelErrorKind::Transient { retry_after }) =
            (failure.status(), error.kind)
        {
            self.backoff.refused(retry_after);
        }
        let at_once = ModelErrorKind::Transient { retry_after: Some(Duration::ZERO) };
        if failure.is_stale_reasoning() && !self.drop_payloads.swap(true, Ordering::Relaxed) {
            error.kind = at_once;
        } else if let Some(name) = attempt.give_way(failure) {
            // qcr's step takes the place of the user's.
            let cause = error.message.rsplit_once("; ").map_or(&*error.message, |(cause, _)| cause);
            error = ModelError { kind: at_once, message: format!("{cause}; going without {name}") };
        }
        error
    }
}
