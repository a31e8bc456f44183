//! The protocol's framing: a length, a blank line and JSON.
//!
//! The crates that do this allocate whatever length a peer claims, which would let one broken
//! server abort the daemon.

use std::io;

use bstr::ByteSlice;
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

const MAX_MESSAGE_BYTES: u64 = 32 << 20;
/// Headers, and whatever else a server prints between two messages.
const MAX_NOISE_BYTES: u64 = 1 << 20;

/// A request has an id and a method, a notification only a method, and a response only an id.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Message {
    pub id: Option<Value>,
    pub method: Option<String>,
    pub params: Value,
    pub result: Value,
    pub error: Option<Refusal>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Refusal {
    pub code: i64,
    pub message: String,
}

pub fn frame(mut message: Value) -> String {
    message["jsonrpc"] = "2.0".into();
    let body = message.to_string();
    format!("Content-Length: {}\r\n\r\n{body}", body.len())
}

/// The next message, past any banner or stray log lines. `None` at the end of the stream.
pub async fn read(stream: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Message>> {
    let (mut head, mut line, mut length) = (stream.take(MAX_NOISE_BYTES), Vec::new(), None);
    let length = loop {
        line.clear();
        if head.read_until(b'\n', &mut line).await? == 0 {
            let noise = || io::Error::other("over 1 MiB of text between messages");
            return if head.limit() == 0 { Err(noise()) } else { Ok(None) };
        }
        line.make_ascii_lowercase();
        if let Some((_, value)) = line.rsplit_once_str("content-length:") {
            length = value.to_str_lossy().trim().parse::<u64>().ok();
        } else if let (Some(length), []) = (length, line.trim_ascii()) {
            break length;
        }
    };
    if length > MAX_MESSAGE_BYTES {
        let limit = MAX_MESSAGE_BYTES >> 20;
        return Err(io::Error::other(format!("a message of over {limit} MiB")));
    }
    let mut body = Vec::new();
    if stream.take(length).read_to_end(&mut body).await? as u64 != length {
        return Ok(None);
    }
    Ok(Some(serde_json::from_slice(&body).map_err(io::Error::other)?))
}
