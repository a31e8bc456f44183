//! The bytes of files, by their hash, in a bare git repository of qcr's own.
//!
//! Only its object database is used: no index, attribute or filter ever sees a file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io, thread};

use git2::{MergeFileInput, ObjectType, Odb, Oid, Repository, RepositoryInitOptions};
use rustix::fs::FileType;

use super::error::{Result, at};
use super::node::{Content, File, Node, RawPath};
use super::stat::Stat;
use crate::support::file::{self, MAX_FILE_BYTES};

/// The most that is read in one go. The smallest files come first.
const MAX_BATCH_BYTES: u64 = 512 << 20;
/// A thread is worth starting for this many files.
const FILES_PER_THREAD: usize = 256;

pub struct Objects(Repository);

impl Objects {
    pub fn open(directory: &Path) -> Result<Self> {
        let mut options = RepositoryInitOptions::new();
        options.bare(true).external_template(false);
        let create = |_| Repository::init_opts(directory, &options);
        Ok(Self(Repository::open_bare(directory).or_else(create)?))
    }

    /// What is at `path` now. Its bytes are kept.
    pub fn look(&self, path: &Path) -> Result<Option<Node>> {
        let Some(stat) = Stat::of(path) else { return Ok(None) };
        keep(&self.0.odb()?, path, &stat, MAX_FILE_BYTES)
    }

    /// What each of these paths holds, or `None` for one that has just gone.
    pub fn keep_all(&self, found: &[(&Path, Stat)]) -> Result<Vec<Option<Node>>> {
        let (odb, limit) = (self.0.odb()?, self.size_limit(found)?);
        let keep_these = |part: &[(&Path, Stat)]| -> Result<Vec<_>> {
            part.iter().map(|(path, stat)| keep(&odb, path, stat, limit)).collect()
        };
        if found.len() <= FILES_PER_THREAD {
            return keep_these(found);
        }
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let parts = found.chunks(found.len().div_ceil(threads).max(FILES_PER_THREAD));
        thread::scope(|scope| {
            let workers: Vec<_> = parts.map(|part| scope.spawn(|| keep_these(part))).collect();
            let mut nodes = Vec::new();
            for worker in workers {
                nodes.extend(
                    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
                );
            }
            Ok(nodes)
        })
    }

    pub fn read(&self, content: Content) -> Result<Vec<u8>> {
        Ok(self.0.odb()?.read(Oid::from_bytes(&content)?)?.data().to_vec())
    }

    /// Joins what two texts each changed in `base`. `None` if they clash or one is binary.
    pub fn merge(&self, base: Content, ours: Content, theirs: Content) -> Result<Option<Content>> {
        let texts = [self.read(base)?, self.read(ours)?, self.read(theirs)?];
        if texts.iter().any(|text| text.contains(&0)) {
            return Ok(None);
        }
        let [base, ours, theirs] = texts.each_ref().map(|text| {
            let mut input = MergeFileInput::new();
            input.content(text);
            input
        });
        let merged = git2::merge_file(&base, &ours, &theirs, None)?;
        merged.is_automergeable().then(|| write(&self.0.odb()?, merged.content())).transpose()
    }

    /// Deletes every object but these.
    pub fn retain(&self, wanted: &HashSet<Content>) -> Result {
        let mut unwanted = Vec::new();
        self.0.odb()?.foreach(|id| {
            unwanted.extend((!wanted.contains(id.as_bytes())).then(|| id.to_string()));
            true
        })?;
        for id in unwanted {
            // Nothing is ever packed, so each object is a file.
            let path: PathBuf = self.0.path().join("objects").join(&id[..2]).join(&id[2..]);
            fs::remove_file(&path).map_err(at(&path))?;
        }
        Ok(())
    }

    /// The size above which files are passed over, so that these neither stall nor fill the disk.
    fn size_limit(&self, found: &[(&Path, Stat)]) -> Result<u64> {
        let files = found.iter().filter(|(_, stat)| stat.kind().is_file());
        let disk = rustix::fs::statvfs(self.0.path()).map_err(io::Error::from);
        let disk = disk.map_err(at(self.0.path()))?;
        let room = MAX_BATCH_BYTES.min(disk.f_bavail.saturating_mul(disk.f_frsize) / 4);
        Ok(largest_that_fits(files.map(|(_, stat)| stat.size()).collect(), room))
    }
}

fn largest_that_fits(mut sizes: Vec<u64>, room: u64) -> u64 {
    sizes.sort_unstable();
    let mut total = 0;
    let first_over = sizes.into_iter().take_while(|size| *size <= MAX_FILE_BYTES).find(|size| {
        total += size;
        total > room
    });
    first_over.map_or(MAX_FILE_BYTES, |size| size - 1)
}

fn keep(odb: &Odb, path: &Path, stat: &Stat, limit: u64) -> Result<Option<Node>> {
    let unkept = Node::Unkept { fingerprint: stat.fingerprint() };
    let (mode, shared_inode) = (stat.mode(), stat.shared_inode());
    let node = match stat.kind() {
        FileType::Directory => Ok(Node::Directory { mode }),
        FileType::Symlink => path.read_link().map(|target| Node::Link(RawPath(target))),
        FileType::RegularFile if stat.size() <= limit => match read(path, limit) {
            Ok(bytes) => Ok(Node::File(File { content: write(odb, &bytes)?, mode, shared_inode })),
            Err(error) => Err(error),
        },
        _ => return Ok(Some(unkept)),
    };
    Ok(match node {
        Ok(node) => Some(node),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(_) => Some(unkept),
    })
}

fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let (opened, metadata) = file::open(path, &file::options())?;
    let bytes = file::read_start(&opened, &metadata, limit + 1)?;
    if bytes.len() as u64 > limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

fn write(odb: &Odb, bytes: &[u8]) -> Result<Content> {
    let id = odb.write(ObjectType::Blob, bytes)?;
    Ok(id.as_bytes().try_into().map_err(|_| git2::Error::from_str("its hashes are not SHA-1"))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn when_room_runs_out_the_largest_files_are_passed_over() {
        assert_eq!(largest_that_fits(vec![50, 10, 30], 90), MAX_FILE_BYTES);
        assert_eq!(largest_that_fits(vec![50, 10, 30], 89), 49);
        assert_eq!(largest_that_fits(vec![30, 10, 30], 60), 29);
        assert_eq!(largest_that_fits(vec![10, MAX_FILE_BYTES + 1], 10), MAX_FILE_BYTES);
    }
}
