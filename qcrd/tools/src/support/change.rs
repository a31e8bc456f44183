//! The one way in which a tool changes a file: lock, read, work out the new content, save.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use qcr_core::tool::{Context, Output, Stamp, ToolError, blocking};

use super::cancel::{Cancel, cancellable};
use super::file::{self, MAX_FILE_BYTES};
use super::{diff, report, save};

const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// A call that rewrites one file.
pub trait Change {
    fn path(&self, cx: &Context) -> Result<PathBuf, ToolError>;

    /// Works out the result and touches nothing. It may be asked more than once.
    fn plan(&self, target: &Target) -> Result<Plan, ToolError>;
}

/// The file as it is now.
pub struct Target<'a> {
    pub path: &'a Path,
    /// The path as it is shown.
    pub name: String,
    /// `None` if there is no such file.
    pub bytes: Option<Vec<u8>>,
    /// The version that the model last saw.
    pub seen: Option<Stamp>,
}

pub struct Plan {
    pub bytes: Vec<u8>,
    /// What the model is told.
    pub summary: String,
    /// Set when the model knows the file as it will be.
    pub seen: Option<Stamp>,
}

/// A change that was worked out earlier, and holds only while the file is as it was then.
pub struct Swap<'a> {
    pub path: &'a Path,
    pub old: &'a [u8],
    pub new: &'a [u8],
}

impl Change for Swap<'_> {
    fn path(&self, _: &Context) -> Result<PathBuf, ToolError> {
        Ok(self.path.into())
    }

    fn plan(&self, target: &Target) -> Result<Plan, ToolError> {
        // It is already new if it was changed under another of its hard links.
        if !target.bytes.as_ref().is_some_and(|bytes| bytes == self.old || bytes == self.new) {
            return Err(target.refusal("was changed by something else meanwhile. Try again"));
        }
        Ok(Plan { bytes: self.new.into(), summary: String::new(), seen: None })
    }
}

impl<'a> Target<'a> {
    fn read(path: &'a Path, file: Option<&File>, cx: &Context) -> Result<Self, ToolError> {
        let read = |file: &File| {
            let metadata = file.metadata()?;
            check_size(metadata.len())?;
            if metadata.permissions().readonly() {
                return Err(io::Error::other("it is marked read-only, so it was left as it is"));
            }
            file::read_start(file, &metadata, u64::MAX)
        };
        let bytes = file.map(read).transpose().map_err(ToolError::at(path))?;
        Ok(Self { path, name: cx.places.show(path), bytes, seen: cx.seen.get(path).copied() })
    }

    /// Whether something other than this session's file tools changed it since the model saw it.
    pub fn is_stale(&self) -> bool {
        let versions = self.seen.zip(self.bytes.as_ref());
        versions.is_some_and(|(seen, bytes)| seen.hash != Stamp::of(bytes).hash)
    }

    pub fn require_fresh(&self) -> Result<(), ToolError> {
        match self.is_stale() {
            true => Err(self.refusal("has changed since you read it. Read it again first")),
            false => Ok(()),
        }
    }

    /// Refuses where writing `text`, which is UTF-8, would damage a file that is not.
    pub fn require_room_for(&self, text: &str) -> Result<(), ToolError> {
        let bytes = self.bytes.as_deref().unwrap_or_default();
        let problem = if file::is_utf16(bytes) {
            "is UTF-16. Convert it with iconv in Shell first"
        } else if file::is_binary(bytes) {
            "is a binary file. Use Shell"
        } else if !text.is_ascii() && !bytes.is_utf8() {
            "is not UTF-8, so only ASCII can be written to it. Leave the other characters out of \
             the edit, or convert the file with iconv in Shell first"
        } else {
            return Ok(());
        };
        Err(self.refusal(problem))
    }

    pub fn refusal(&self, problem: &str) -> ToolError {
        ToolError::Failed(format!("Nothing was written: {} {problem}.", self.name))
    }

    fn plan(&self, change: &impl Change) -> Result<(Plan, String), ToolError> {
        let plan = change.plan(self)?;
        check_size(plan.bytes.len() as u64).map_err(ToolError::at(self.path))?;
        let diff = diff::unified(&self.name, self.bytes.as_deref(), &plan.bytes);
        Ok((plan, diff))
    }
}

/// The content of a file that exists and could be changed.
pub fn read(path: &Path, cx: &Context) -> Result<Vec<u8>, ToolError> {
    let (file, _) = file::open(path, &file::options()).map_err(file::failure(path))?;
    Ok(Target::read(path, Some(&file), cx)?.bytes.unwrap_or_default())
}

pub async fn preview(
    change: impl Change + Send + 'static,
    cx: Context,
) -> Result<String, ToolError> {
    blocking(move || {
        let path = change.path(&cx)?;
        let file = open(&path, false).map_err(ToolError::at(&path))?;
        let planned = Target::read(&path, file.as_ref(), &cx)?.plan(&change);
        report::discreet(planned.map(|(_, diff)| diff), &path, &cx)
    })
    .await
}

pub async fn run(change: impl Change + Send + 'static, cx: Context) -> Result<Output, ToolError> {
    cancellable(move |cancel| apply(&change, &cx, cancel)).await
}

/// [`run`], for a thread that may block.
pub fn apply(change: &impl Change, cx: &Context, cancel: &Cancel) -> Result<Output, ToolError> {
    let path = change.path(cx)?;
    let started = Instant::now();
    while started.elapsed() < LOCK_PATIENCE && !cancel.is_set() {
        match attempt(change, &path, cx)? {
            Some(output) => return Ok(output),
            None => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    Err(ToolError::at(&path)(io::Error::other("another program keeps it locked; try later")))
}

/// `None` if another writer is at the file, or got there first.
fn attempt(change: &impl Change, path: &Path, cx: &Context) -> Result<Option<Output>, ToolError> {
    let file = open(path, true).map_err(ToolError::at(path))?;
    if let Some(file) = &file
        && !lock(file, path).map_err(ToolError::at(path))?
    {
        return Ok(None);
    }
    let target = Target::read(path, file.as_ref(), cx)?;
    let (plan, diff) = target.plan(change)?;
    let saved = match file.as_ref().zip(target.bytes) {
        Some((_, old)) if old == plan.bytes => Ok(()),
        Some((file, old)) => save::replace(path, file, &old, &plan.bytes),
        None => save::create(path, &plan.bytes),
    };
    match saved {
        Ok(()) => {
            let seen = plan.seen.map(|stamp| (path.to_owned(), stamp)).into_iter().collect();
            Ok(Some(Output { content: plan.summary.into(), diff, seen, ..Output::default() }))
        }
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(None),
        Err(error) => Err(ToolError::at(path)(error)),
    }
}

fn open(path: &Path, write: bool) -> io::Result<Option<File>> {
    match file::open(path, file::options().write(write)) {
        Ok((file, _)) => Ok(Some(file)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// The lock is on the file itself, so it holds between sessions, daemons and hard links.
fn lock(file: &File, path: &Path) -> io::Result<bool> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(false),
        // A file system without locks can still be edited.
        Ok(()) | Err(TryLockError::Error(_)) => {}
    }
    // The last holder may have renamed a new file into place.
    Ok(fs::metadata(path)?.ino() == file.metadata()?.ino())
}

fn check_size(bytes: u64) -> io::Result<()> {
    if bytes <= MAX_FILE_BYTES {
        return Ok(());
    }
    let limit = MAX_FILE_BYTES >> 20;
    Err(io::Error::other(format!(
        "{bytes} bytes is over the {limit} MiB limit for edits; use Shell"
    )))
}
