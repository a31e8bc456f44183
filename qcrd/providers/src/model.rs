//! A model behind an HTTP API.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use qcr_core::message::ModelName;
use qcr_core::model::{Chunk, Model, ModelStream, Request};
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

use crate::endpoint::below;
use crate::failure::{Failure, Peer};
use crate::format::{self, Encoder, Options};
use crate::http::{self, Network};
use crate::stream::{Patience, Reader};

pub(crate) struct Line {
    pub network: Network,
    pub base: Url,
    pub key: Option<SecretString>,
    pub key_advice: String,
    pub patience: Patience,
    pub options: Options,
}

pub(crate) struct RemoteModel {
    line: Arc<Line>,
    encoder: Encoder,
}

impl RemoteModel {
    pub fn new(line: Line) -> Self {
        Self { line: Arc::new(line), encoder: Encoder::default() }
    }
}

impl Model for RemoteModel {
    fn name(&self) -> &ModelName {
        &self.line.options.name
    }

    fn window(&self) -> Option<u64> {
        self.line.options.facts.context_window
    }

    fn stream(&mut self, request: &Request<'_>) -> ModelStream {
        let body = self.encoder.encode(&self.line.options, request);
        let (line, blamed) = (self.line.clone(), self.line.clone());
        let opened = async move {
            let reader = line.open(body?).await?;
            Ok::<_, Failure>(stream::try_unfold(Some((reader, line)), |state| async {
                let Some((mut reader, line)) = state else { return Ok(None) };
                Ok::<_, Failure>(Some(match reader.next().await? {
                    Some(chunk) => (chunk, Some((reader, line))),
                    None => (Chunk::Done(reader.finish().into_reply(&line.options)), None),
                }))
            }))
        };
        let explain = move |failure: Failure| {
            failure.explain(&Peer {
                provider: &blamed.options.name.provider,
                origin: blamed.base.origin().ascii_serialization(),
                key_advice: &blamed.key_advice,
                secrets: blamed.key.iter().map(ExposeSecret::expose_secret).collect(),
            })
        };
        stream::once(opened).try_flatten().map_err(explain).boxed()
    }
}

impl Line {
    async fn open(&self, body: Vec<u8>) -> Result<Reader, Failure> {
        let format = format::of(self.options.format);
        let url = below(&self.base, &format.path(&self.options.model));
        let mut request =
            self.network.client(&url).await?.post(url).header("content-type", "application/json");
        if let Some(key) = &self.key {
            request = request.bearer_auth(key.expose_secret());
        }
        let response = self.patience.wait(false, http::send(request.body(body))).await??;
        Ok(Reader::new(response.bytes_stream().err_into().boxed(), format.decoder(), self.patience))
    }
}
