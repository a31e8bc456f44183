//! Reading the small text files that people write for qcr.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The start of a text file.
pub struct Text {
    pub text: String,
    /// The file is longer than the limit.
    pub cut: bool,
}

/// Reads up to `limit` bytes of the file at `path`; `None` if there is no such file.
pub fn read_text(path: &Path, limit: u64) -> io::Result<Option<Text>> {
    let metadata = match path.metadata() {
        Ok(metadata) => metadata,
        Err(error) => {
            let absent = [io::ErrorKind::NotFound, io::ErrorKind::NotADirectory];
            return if absent.contains(&error.kind()) { Ok(None) } else { Err(error) };
        }
    };
    // Opening a FIFO would wait for ever.
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Ok(Some(Text { text: text.into_owned(), cut: metadata.len() > limit }))
}
