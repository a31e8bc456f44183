//! The loopback port that a browser comes back to after a sign-in.

use std::net::Ipv4Addr;

use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::mcp::Error;

const MAX_HEAD_BYTES: u64 = 64 << 10;

pub struct Callback {
    pub url: String,
    listener: TcpListener,
}

/// A request that has yet to be answered.
pub struct Visit {
    pub url: Url,
    stream: TcpStream,
}

impl Callback {
    /// On any free port, if `port` is 0.
    pub async fn listen(port: u16) -> Result<Self, Error> {
        let failed = |error| Error::SignIn(format!("cannot listen on port {port}: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?;
        let url = format!("http://{}/callback", listener.local_addr().map_err(failed)?);
        Ok(Self { url, listener })
    }

    /// Waits for the request that carries the `state` of the page at `authorization_url`.
    pub async fn visit(&self, authorization_url: &str) -> Result<Visit, Error> {
        let failed = |error: &dyn std::fmt::Display| Error::SignIn(error.to_string());
        let base = Url::parse(&self.url).map_err(|error| failed(&error))?;
        let page = Url::parse(authorization_url).map_err(|error| failed(&error))?;
        // Browsers open connections that they never use, so each is read by itself.
        let mut reads = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    let (stream, _) = accepted.map_err(|error| failed(&error))?;
                    reads.spawn(Visit::read(stream, base.clone()));
                }
                Some(read) = reads.join_next() => match read {
                    Ok(Some(visit)) if parameter(&visit.url, "state") == parameter(&page, "state") => {
                        return Ok(visit);
                    }
                    Ok(Some(stranger)) => stranger.answer(false).await,
                    _ => {}
                },
            }
        }
    }
}

impl Visit {
    async fn read(mut stream: TcpStream, base: Url) -> Option<Self> {
        let mut lines = BufReader::new((&mut stream).take(MAX_HEAD_BYTES)).lines();
        let first = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        let url = base.join(first.strip_prefix("GET ")?.split(' ').next()?).ok()?;
        Some(Self { url, stream })
    }

    /// Why the authorization server said no, if it did.
    pub fn refusal(&self) -> Option<String> {
        let error = parameter(&self.url, "error")?;
        let more = parameter(&self.url, "error_description").map(|more| format!(" ({more})"));
        Some(format!("it was refused: {error}{}", more.unwrap_or_default()))
    }

    pub async fn answer(mut self, signed_in: bool) {
        let (status, text) = match signed_in {
            true => ("200 OK", "qcr is signed in. You can close this page.\n"),
            false => ("400 Bad Request", "qcr is not signed in. See your terminal.\n"),
        };
        let length = text.len();
        let response = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {length}\r\n\
             connection: close\r\n\r\n{text}"
        );
        if let Err(error) = self.stream.write_all(response.as_bytes()).await {
            tracing::debug!(%error, "a browser left before its answer");
        }
    }
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(own, _)| own == name).map(|(_, value)| value.into())
}
