//! The end of what a server wrote to its standard error, with qcr's remarks on it.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

const MAX_LINES: usize = 200;
/// A longer line is kept as several.
const MAX_LINE_BYTES: u64 = 1_000;

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<VecDeque<String>>>);

impl Log {
    pub fn remark(&self, text: impl Display) {
        self.push(format!("[qcr] {}", qcr_core::text::one_line(&text.to_string(), 1_000)));
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    /// Reads `stream` to its end, and returns its last line.
    pub async fn follow(self, stream: impl AsyncRead + Unpin, secrets: Vec<String>) -> String {
        let (mut stream, mut bytes, mut last) = (BufReader::new(stream), Vec::new(), String::new());
        loop {
            bytes.clear();
            match (&mut stream).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).await {
                Ok(0) => return last,
                Ok(_) if bytes.trim_ascii().is_empty() => {}
                Ok(_) => {
                    last = String::from_utf8_lossy(bytes.trim_ascii_end()).into();
                    super::error::hide(&mut last, &secrets);
                    self.push(last.clone());
                }
                Err(error) => {
                    self.remark(format_args!("cannot read its standard error: {error}"));
                    return last;
                }
            }
        }
    }

    fn push(&self, line: String) {
        let mut lines = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if lines.len() == MAX_LINES {
            lines.pop_front();
        }
        lines.push_back(line);
    }
}
