//! The HTTP listener, with blocking calls. It writes to the socket itself, so a test can send anything.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::{PATIENCE, World};

#[derive(Clone)]
pub struct Http {
    pub url: String,
    pub token: String,
}

pub struct Call {
    address: String,
    line: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub body: String,
    headers: Vec<(String, String)>,
}

/// The JSON of each server-sent event, until the stream ends. Dropping it hangs up.
pub struct Events(BufReader<TcpStream>);

impl World {
    /// Turns the listener on, on a free port.
    pub fn serve(&self) -> Http {
        self.serve_with(&[])
    }

    pub fn serve_with(&self, flags: &[&str]) -> Http {
        let printed = self.qcr(&[&["serve", "--port", "0", "--json"], flags].concat()).json();
        let text = |key: &str| printed[key].as_str().unwrap().into();
        Http { url: text("url"), token: text("token") }
    }
}

impl Http {
    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    /// With the token. It is HTTP/1.0, so that a reply is not cut into chunks.
    pub fn request(&self, method: &str, path: &str) -> Call {
        let (address, line) = (self.address().into(), format!("{method} {path} HTTP/1.0"));
        Call { address, line, headers: Vec::new(), body: Vec::new() }
            .header("host", self.address())
            .header("authorization", &format!("Bearer {}", self.token))
    }

    pub fn get(&self, path: &str) -> Call {
        self.request("GET", path)
    }

    pub fn post(&self, path: &str, json: &Value) -> Call {
        self.request("POST", path).header("content-type", "application/json").body(json.to_string())
    }
}

impl Call {
    pub fn header(self, name: &str, value: &str) -> Self {
        let mut call = self.without(name);
        call.headers.push((name.into(), value.into()));
        call
    }

    pub fn without(mut self, name: &str) -> Self {
        self.headers.retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        self
    }

    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        let length = self.body.len().to_string();
        self.header("content-length", &length)
    }

    pub fn send(self) -> Response {
        let (mut response, mut rest) = self.open();
        // A server that refuses a body unread resets the connection after its answer.
        rest.read_to_string(&mut response.body).ok();
        response
    }

    pub fn events(self) -> Events {
        let (mut response, mut rest) = self.open();
        if response.header("content-type") != Some("text/event-stream") {
            rest.read_to_string(&mut response.body).ok();
            panic!("not a stream: {response:?}");
        }
        Events(rest)
    }

    fn open(self) -> (Response, BufReader<TcpStream>) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let headers = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        let head = format!("{}\r\n{}\r\n", self.line, headers.collect::<String>());
        // The server may answer before it has read all.
        stream.write_all(&[head.as_bytes(), &self.body].concat()).ok();
        let mut reader = BufReader::new(stream);
        let mut lines =
            (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let status = lines.next().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        let pair =
            |line: String| line.split_once(": ").map(|(name, value)| (name.into(), value.into()));
        (
            Response { status, headers: lines.filter_map(pair).collect(), body: String::new() },
            reader,
        )
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

impl Iterator for Events {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let started = std::time::Instant::now();
        loop {
            // Keep-alive comments would hold off the socket's own timeout for ever.
            assert!(started.elapsed() < PATIENCE, "no event came");
            let mut line = String::new();
            match self.0.read_line(&mut line) {
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                    panic!("no event came")
                }
                Ok(_) if line.ends_with('\n') => {}
                _ => return None,
            }
            if let Some(data) = line.strip_prefix("data:") {
                return Some(serde_json::from_str(data).unwrap());
            }
        }
    }
}
