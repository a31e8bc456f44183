//! What a job has printed: the latest in memory, and the start in a file.

use std::fs::File;
use std::io::Write;

use encoding_rs::{Decoder, UTF_8};
use qcr_exec::MAX_SPILL_BYTES;

/// The most that one read gives.
const RECENT_BYTES: usize = 20_000;

/// Offsets count the bytes of the text, which has U+FFFD for what was not UTF-8.
pub struct Printed {
    recent: String,
    pub total: u64,
    /// Holds back a character that is split between two reads.
    decoder: Decoder,
    /// Closed once it is full or fails.
    file: Option<File>,
    pub saved: u64,
}

/// The output from some offset on.
pub struct Excerpt {
    /// Bytes before `text` that are no longer in memory.
    pub skipped: u64,
    pub text: String,
    pub next: u64,
}

impl Printed {
    pub fn new(file: File) -> Self {
        let decoder = UTF_8.new_decoder_without_bom_handling();
        Self { recent: String::new(), total: 0, decoder, file: Some(file), saved: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.decode(bytes, false);
    }

    pub fn finish(&mut self) {
        self.decode(&[], true);
        self.file = None;
    }

    pub fn since(&self, offset: u64) -> Excerpt {
        let (first, offset) = (self.total - self.recent.len() as u64, offset.min(self.total));
        let start = self.recent.ceil_char_boundary(offset.saturating_sub(first) as usize);
        let skipped = first + start as u64 - offset;
        Excerpt { skipped, text: self.recent[start..].into(), next: self.total }
    }

    fn decode(&mut self, bytes: &[u8], last: bool) {
        // With this much room the decoder takes all of its input.
        let room = self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default();
        let mut text = String::with_capacity(room);
        let (_all_taken, ..) = self.decoder.decode_to_string(bytes, &mut text, last);
        self.save(text.as_bytes());
        self.total += text.len() as u64;
        self.recent += &text[start_of_tail(&text)..];
        self.recent.drain(..start_of_tail(&self.recent));
    }

    fn save(&mut self, bytes: &[u8]) {
        let Some(file) = &mut self.file else { return };
        let bytes = &bytes[..bytes.len().min((MAX_SPILL_BYTES - self.saved) as usize)];
        match file.write_all(bytes) {
            Ok(()) => self.saved += bytes.len() as u64,
            Err(error) => {
                tracing::warn!(%error, "cannot save more of a job's output");
                self.file = None;
            }
        }
    }
}

fn start_of_tail(text: &str) -> usize {
    text.ceil_char_boundary(text.len().saturating_sub(RECENT_BYTES))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_at_any_offset_give_whole_characters_and_account_for_every_byte() {
        let mut printed = Printed::new(tempfile::tempfile().unwrap());
        "€".repeat(10_000).as_bytes().chunks(7).for_each(|chunk| printed.push(chunk));
        for offset in [0, 10_001, 29_997, 29_998, 30_000] {
            let Excerpt { skipped, text, next } = printed.since(offset);
            assert!(text.chars().all(|c| c == '€') && text.len() <= RECENT_BYTES);
            assert_eq!((offset + skipped + text.len() as u64, next), (30_000, 30_000));
        }
        assert_eq!(printed.since(u64::MAX).text, "");
    }
}
