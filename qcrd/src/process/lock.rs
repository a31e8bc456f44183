//! The lock that picks the one daemon of a home, and the note that it leaves for the next.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt as _, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use fs4::{FileExt, TryLockError};
use serde::{Deserialize, Serialize};

/// Held for as long as the daemon lives. The file is never removed, since two daemons could then
/// each lock a file of that name.
pub struct Lock {
    file: File,
    path: PathBuf,
}

/// What the lock file holds.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    /// For people. The lock alone says whether a daemon is alive, as pids are reused.
    pub pid: u32,
    /// Identifies the daemon's children. A clean exit, which ends them, removes it.
    pub mark: Option<String>,
    /// Where the sessions' environments are.
    pub runtime_dir: Option<PathBuf>,
    /// It exited for another to take over.
    pub made_way: bool,
}

impl Lock {
    /// `None` if another daemon holds it.
    pub fn try_acquire(path: &Path) -> io::Result<Option<Self>> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(path)?;
        Self::hold(file, path)
    }

    /// Takes the lock that [`Lock::pass_on`] gave this process.
    pub fn inherit(path: &Path) -> io::Result<Option<Self>> {
        let file = io::stdin().as_fd().try_clone_to_owned()?.into();
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        Ok(Self::hold(file, path)?.filter(Self::is_in_place))
    }

    /// Starts the next daemon with the lock as its standard input. The lock is never free in
    /// between, so no client can get in first with an older qcrd.
    pub fn pass_on(self, program: &Path) -> io::Result<()> {
        let mut next = Command::new(program);
        next.args(["--detach", "--take-over"]).stdin(self.file);
        next.stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
    }

    fn hold(file: File, path: &Path) -> io::Result<Option<Self>> {
        match FileExt::try_lock(&file) {
            Ok(()) => Ok(Some(Self { file, path: path.into() })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// The last daemon's note, and when it was last known to be at work.
    pub fn predecessor(&self) -> io::Result<(Note, SystemTime)> {
        let mut json = Vec::new();
        // An inherited file has been read before.
        (&self.file).rewind()?;
        (&self.file).take(1 << 16).read_to_end(&mut json)?;
        // A first start finds it empty.
        Ok((serde_json::from_slice(&json).unwrap_or_default(), self.file.metadata()?.modified()?))
    }

    pub fn write(&self, note: &Note) -> io::Result<()> {
        let json = serde_json::to_string(note)? + "\n";
        self.file.write_all_at(json.as_bytes(), 0)?;
        self.file.set_len(json.len() as u64)
    }

    /// Records that the daemon is still at work, so that the next can tell when a turn was cut off.
    pub fn beat(&self) -> io::Result<()> {
        self.file.set_modified(SystemTime::now())
    }

    /// False once the home has been removed, after which another daemon could start in it.
    pub fn is_in_place(&self) -> bool {
        let identity = |metadata: std::fs::Metadata| (metadata.dev(), metadata.ino());
        self.path.metadata().map(identity).ok() == self.file.metadata().map(identity).ok()
    }
}
