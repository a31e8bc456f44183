//! One scripted HTTP response. The constructors speak Chat Completions; `raw` speaks anything.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use super::PATIENCE;

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    frames: Vec<Frame>,
}

#[derive(Clone)]
enum Frame {
    Bytes(Vec<u8>),
    Wait(Gate),
    Pause(Duration),
}

/// Holds a response back until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    fn wait(&self) {
        drop(self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), PATIENCE * 2, |open| !*open));
    }
}

impl Reply {
    /// A whole answer.
    pub fn text(text: &str) -> Self {
        Self::stream().say(text).finish("stop")
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::calls([(tool, arguments)])
    }

    pub fn shell(command: &str) -> Self {
        Self::call("Shell", json!({ "command": command }))
    }

    /// Several calls in one reply. Their ids are the same in every reply, as some servers' are.
    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let add = |reply: Self, (index, (tool, arguments)): (usize, (&str, Value))| {
            reply.calling(index, &format!("call_{index}"), tool, &arguments.to_string())
        };
        calls.into_iter().enumerate().fold(Self::stream(), add).finish("tool_calls")
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, &json!({"error": {"message": message}}))
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::page(status, "application/json", body.to_string())
    }

    pub fn page(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), frames: Vec::new() }
            .header("content-type", content_type)
            .raw(body)
    }

    /// An event stream with nothing in it yet. Without `finish`, the connection just drops.
    pub fn stream() -> Self {
        Self { status: 200, headers: Vec::new(), frames: Vec::new() }
            .header("content-type", "text/event-stream")
    }

    pub fn say(self, text: &str) -> Self {
        self.delta(json!({ "content": text }))
    }

    pub fn calling(self, index: usize, id: &str, tool: &str, arguments: &str) -> Self {
        let function = json!({"name": tool, "arguments": arguments});
        self.delta(json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]}))
    }

    pub fn delta(self, delta: Value) -> Self {
        self.event(&json!({"choices": [{"index": 0, "delta": delta}]}))
    }

    pub fn finish(self, reason: &str) -> Self {
        self.finish_with_usage(reason, 100, 10)
    }

    pub fn finish_with_usage(self, reason: &str, input: u64, output: u64) -> Self {
        self.event(&json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}))
            .event(&json!({"choices": [], "usage": {"prompt_tokens": input, "completion_tokens": output}}))
            .raw("data: [DONE]\n\n")
    }

    pub fn event(self, data: &Value) -> Self {
        self.raw(format!("data: {data}\n\n"))
    }

    /// Bytes that go out in a write of their own.
    pub fn raw(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.frames.push(Frame::Bytes(bytes.into()));
        self
    }

    pub fn wait(mut self, gate: &Gate) -> Self {
        self.frames.push(Frame::Wait(gate.clone()));
        self
    }

    pub fn pause(mut self, time: Duration) -> Self {
        self.frames.push(Frame::Pause(time));
        self
    }

    /// Stays open and silent.
    pub fn hang(self) -> Self {
        self.wait(&Gate::default())
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub(super) fn send(self, mut out: impl Write) -> io::Result<()> {
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        out.write_all(
            format!("HTTP/1.1 {} Scripted\r\nconnection: close\r\n{headers}\r\n", self.status)
                .as_bytes(),
        )?;
        for frame in self.frames {
            match frame {
                Frame::Bytes(bytes) => out.write_all(&bytes)?,
                Frame::Wait(gate) => gate.wait(),
                Frame::Pause(time) => std::thread::sleep(time),
            }
        }
        Ok(())
    }
}

/// A call of the Shell tool, as its name and its arguments.
pub fn shell(command: &str) -> (&'static str, Value) {
    ("Shell", json!({ "command": command }))
}
