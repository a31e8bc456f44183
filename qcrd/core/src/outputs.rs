//! The files that hold what is too long for the model, which may read them without asking.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::id::random_hex;
use crate::paths::Places;

/// For each session. Before it gets another file, the oldest ones beyond these go.
const MAX_BYTES: u64 = 128 << 20;
const MAX_FILES: usize = 1_000;
const OUTPUT: &str = "txt";
const ARCHIVE: &str = "md";

impl Places {
    /// Makes a file for the output of a call or a job.
    pub fn new_output_file(&self) -> io::Result<(PathBuf, File)> {
        if self.outputs.exists()
            && let Err(error) = drop_oldest(&self.outputs)
        {
            tracing::warn!("old output stays in {}: {error}", self.outputs.display());
        }
        self.new_file(OUTPUT)
    }

    pub fn save_output(&self, text: &str) -> io::Result<PathBuf> {
        fill(self.new_output_file()?, text)
    }

    /// Saves history that the model no longer sees. It stays for as long as the session.
    pub fn save_archive(&self, text: &str) -> io::Result<PathBuf> {
        fill(self.new_file(ARCHIVE)?, text)
    }

    fn new_file(&self, extension: &str) -> io::Result<(PathBuf, File)> {
        fs::create_dir_all(&self.outputs)?;
        let path = self.outputs.join(random_hex(8)).with_extension(extension);
        File::create_new(&path).map(|file| (path, file))
    }
}

fn fill((path, mut file): (PathBuf, File), text: &str) -> io::Result<PathBuf> {
    file.write_all(text.as_bytes()).map(|()| path)
}

fn drop_oldest(directory: &Path) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == OUTPUT) {
            let metadata = path.symlink_metadata()?;
            files.push((metadata.modified()?, metadata.len(), path));
        }
    }
    files.sort_unstable();
    let mut bytes = 0;
    for (newer, (_, size, path)) in files.into_iter().rev().enumerate() {
        bytes += size;
        if bytes > MAX_BYTES || newer >= MAX_FILES {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
