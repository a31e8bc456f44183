//! Opens only what is safe to read: a FIFO would block, and a device may never end.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use qcr_core::text::nearest;
use qcr_core::tool::ToolError;
use rustix::fs::OFlags;

/// The largest file that is held in memory, and so the largest that can be changed.
pub const MAX_FILE_BYTES: u64 = 16 << 20;
/// How far into a file a NUL makes it binary.
pub const SNIFF_BYTES: usize = 8 << 10;

/// Options for a path that was resolved and checked, and may have been swapped since.
pub fn options() -> OpenOptions {
    let flags = OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::NOFOLLOW;
    let mut options = OpenOptions::new();
    options.read(true).custom_flags(flags.bits().cast_signed());
    options
}

/// Opens a regular file. Anything else is refused unopened, since opening can have effects.
pub fn open(path: &Path, options: &OpenOptions) -> io::Result<(File, Metadata)> {
    let metadata = fs::metadata(path)?;
    let kind = metadata.file_type();
    let what = match () {
        () if kind.is_file() => return Ok((options.open(path)?, metadata)),
        () if kind.is_dir() => "a directory; ListDirectory shows what it holds",
        () if kind.is_fifo() => "a named pipe, which only Shell can use",
        () if kind.is_socket() => "a socket, which only Shell can use",
        () => "a device, which only Shell can use",
    };
    Err(io::Error::other(format!("this is {what}")))
}

/// The first `limit` bytes.
pub fn read_start(file: &File, metadata: &Metadata, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(metadata.len().min(limit) as usize + 1);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Like [`ToolError::at`], but for a path that is missing it names a neighbour with a like name.
pub fn failure(path: &Path) -> impl FnOnce(io::Error) -> ToolError {
    move |error| {
        if error.kind() != io::ErrorKind::NotFound {
            return ToolError::at(path)(error);
        }
        let hint = neighbour(path)
            .map_or("Glob finds files by name.".into(), |name| format!("Did you mean {name}?"));
        ToolError::Failed(format!("{} does not exist. {hint}", path.display()))
    }
}

fn neighbour(path: &Path) -> Option<String> {
    let entries = fs::read_dir(path.parent()?).ok()?.flatten().take(2_000);
    let names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    nearest(path.file_name()?.to_str()?, names.iter().map(String::as_str)).map(String::from)
}

pub fn is_utf16(bytes: &[u8]) -> bool {
    Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8)
}

pub fn is_binary(bytes: &[u8]) -> bool {
    !is_utf16(bytes) && bytes[..bytes.len().min(SNIFF_BYTES)].contains(&0)
}
