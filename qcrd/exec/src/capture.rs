//! A command's output in fixed memory: its start, its end, and a file for the rest.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::live::Live;

const HEAD_BYTES: usize = 10_000;
/// Larger than the head, since builds and tests give their verdict last.
const TAIL_BYTES: usize = 20_000;
/// The file of a long output holds at most this much, from the start.
pub const MAX_SPILL_BYTES: u64 = 32 << 20;

type OpenSpill<'a> = Box<dyn FnMut() -> io::Result<(PathBuf, File)> + Send + 'a>;

/// Takes in what a command prints.
pub struct Capture<'a> {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
    open_spill: OpenSpill<'a>,
    spill: Option<io::Result<(PathBuf, File)>>,
    live: Live<'a>,
}

/// A command's output, with U+FFFD for bytes that are not UTF-8.
#[derive(Debug)]
pub struct Captured {
    /// All of it, or the part before the gap.
    pub head: String,
    pub gap: Option<Gap>,
}

/// What follows the head of a long output.
#[derive(Debug)]
pub struct Gap {
    pub omitted_bytes: u64,
    pub tail: String,
    pub total_bytes: u64,
    /// Holds the output up to [`MAX_SPILL_BYTES`].
    pub file: io::Result<PathBuf>,
}

impl<'a> Capture<'a> {
    /// `open_spill` is called only once the output outgrows memory. `progress` sees text as it
    /// arrives, thinned out during a flood.
    pub fn new(
        open_spill: impl FnMut() -> io::Result<(PathBuf, File)> + Send + 'a,
        progress: impl FnMut(&str) + Send + 'a,
    ) -> Self {
        Self {
            head: Vec::new(),
            tail: VecDeque::new(),
            total: 0,
            open_spill: Box::new(open_spill),
            spill: None,
            live: Live::new(progress),
        }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.live.show(bytes);
        if self.total + bytes.len() as u64 > (HEAD_BYTES + TAIL_BYTES) as u64 {
            self.save(bytes);
        }
        self.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        let rest = &rest[rest.len().saturating_sub(TAIL_BYTES)..];
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(TAIL_BYTES));
        self.tail.extend(rest);
    }

    fn save(&mut self, bytes: &[u8]) {
        let spill = self.spill.get_or_insert_with(|| {
            let (path, mut file) = (self.open_spill)()?;
            file.write_all(&self.head)?;
            file.write_all(self.tail.make_contiguous())?;
            Ok((path, file))
        });
        let room = MAX_SPILL_BYTES.saturating_sub(self.total) as usize;
        if let Ok((_, file)) = spill
            && let Err(error) = file.write_all(&bytes[..bytes.len().min(room)])
        {
            *spill = Err(error);
        }
    }

    pub(crate) fn finish(mut self) -> Captured {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let Some(spill) = self.spill else {
            self.head.extend(self.tail);
            return Captured { head: text(&self.head), gap: None };
        };
        // Neither side of the gap keeps a piece of a character.
        let torn = self.head.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let head = &self.head[..self.head.len() - torn];
        let torn = self.tail.iter().take(3).take_while(|byte| *byte & 0xC0 == 0x80).count();
        let tail = &self.tail.make_contiguous()[torn..];
        let gap = Gap {
            omitted_bytes: self.total - (head.len() + tail.len()) as u64,
            tail: text(tail),
            total_bytes: self.total,
            file: spill.map(|(path, _)| path),
        };
        Captured { head: text(head), gap: Some(gap) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_chunking_keeps_whole_characters_and_saves_every_byte() {
        let whole = "€".repeat(20_000);
        for size in [1, 7, 9_999, 30_001, 60_000] {
            let dir = tempfile::tempdir().unwrap();
            let path = dir.path().join("spill");
            let mut capture = Capture::new(|| Ok((path.clone(), File::create(&path)?)), |_| {});
            whole.as_bytes().chunks(size).for_each(|chunk| capture.push(chunk));
            let Captured { head, gap } = capture.finish();
            let gap = gap.unwrap();
            assert_eq!((head, gap.tail), ("€".repeat(3_333), "€".repeat(6_666)));
            assert_eq!(gap.omitted_bytes, 60_000 - 3 * 9_999);
            assert_eq!(std::fs::read_to_string(gap.file.unwrap()).unwrap(), whole);
        }
    }

    #[test]
    fn output_that_fits_is_whole_and_touches_no_file() {
        let whole = "€".repeat(10_000);
        let mut capture = Capture::new(|| panic!("opened a file"), |_| {});
        capture.push(whole.as_bytes());
        assert_eq!(capture.finish().head, whole);
    }

    #[test]
    fn a_file_that_cannot_be_made_is_reported_beside_the_output() {
        let mut capture = Capture::new(|| Err(io::ErrorKind::StorageFull.into()), |_| {});
        capture.push(&[b'x'; 40_000]);
        let gap = capture.finish().gap.unwrap();
        assert_eq!(gap.tail.len(), TAIL_BYTES);
        assert_eq!(gap.file.unwrap_err().kind(), io::ErrorKind::StorageFull);
    }
}
