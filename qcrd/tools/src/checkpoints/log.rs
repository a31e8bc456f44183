//! Files of records that are only ever added to.
//!
//! Zero bytes frame each record, so one that a crash or a full disk cut short costs only itself.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Result, at};

/// Makes the file if need be.
pub fn open(path: &Path) -> Result<File> {
    File::options().append(true).create(true).open(path).map_err(at(path))
}

pub fn append<T: Serialize>(path: &Path, record: &T) -> Result {
    let framed = postcard::to_allocvec_cobs(record).map_err(io::Error::other).map_err(at(path))?;
    open(path)?.write_all(&[&[0], &framed[..]].concat()).map_err(at(path))
}

/// Makes these the only records, all at once.
pub fn replace<T: Serialize>(path: &Path, records: &[T]) -> Result {
    let draft = path.with_extension("new");
    File::create(&draft).map_err(at(&draft))?;
    records.iter().try_for_each(|record| append(&draft, record))?;
    fs::rename(&draft, path).map_err(at(path))
}

/// A file that is not there has no records.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let mut bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.map_err(at(path))?,
    };
    let frames = bytes.split_mut(|byte| *byte == 0).filter(|frame| !frame.is_empty());
    let skip = |error: &postcard::Error| tracing::warn!(?path, "skipped a record: {error}");
    Ok(frames.filter_map(|frame| postcard::from_bytes_cobs(frame).inspect_err(skip).ok()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_is_cut_short_costs_only_itself() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("log");
        append(&path, &"first").unwrap();
        append(&path, &"second").unwrap();
        open(&path).unwrap().set_len(path.metadata().unwrap().len() - 3).unwrap();
        append(&path, &"third").unwrap();
        assert_eq!(read::<String>(&path).unwrap(), ["first", "third"]);
    }
}
