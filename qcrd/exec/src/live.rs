//! Output as it arrives, at a rate that a person could follow.

use std::time::{Duration, Instant};

use encoding_rs::{Decoder, UTF_8};

const WINDOW: Duration = Duration::from_millis(100);
const BYTES_PER_WINDOW: usize = 16 << 10;

pub struct Live<'a> {
    progress: Box<dyn FnMut(&str) + Send + 'a>,
    /// Holds back a character that is split between two reads.
    decoder: Decoder,
    window_start: Instant,
    bytes_in_window: usize,
}

impl<'a> Live<'a> {
    pub fn new(progress: impl FnMut(&str) + Send + 'a) -> Self {
        Self {
            progress: Box::new(progress),
            decoder: UTF_8.new_decoder_without_bom_handling(),
            window_start: Instant::now(),
            bytes_in_window: 0,
        }
    }

    pub fn show(&mut self, bytes: &[u8]) {
        if self.window_start.elapsed() >= WINDOW {
            (self.window_start, self.bytes_in_window) = (Instant::now(), 0);
        }
        let Some(room) = BYTES_PER_WINDOW.checked_sub(self.bytes_in_window) else { return };
        self.bytes_in_window += bytes.len();
        let shown = &bytes[..bytes.len().min(room)];
        let cut = shown.len() < bytes.len();
        // With this much room the decoder takes all of its input.
        let capacity = self.decoder.max_utf8_buffer_length(shown.len()).unwrap_or_default();
        let mut text = String::with_capacity(capacity);
        let (_all_taken, ..) = self.decoder.decode_to_string(shown, &mut text, false);
        if cut {
            self.decoder = UTF_8.new_decoder_without_bom_handling();
            text.push_str("\n…\n");
        }
        if !text.is_empty() {
            (self.progress)(&text);
        }
    }
}
