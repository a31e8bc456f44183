//! What the file system says of a path, and when that is enough to know that it has not changed.

// The types of the fields differ between systems.
#![allow(clippy::unnecessary_cast)]

use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::{Duration, SystemTime};

use qcr_core::paths::follow_links;
use rustix::fs::{AtFlags, FileType};

/// File times come from a clock that moves in steps of at most 10 ms.
const TICK: Duration = Duration::from_millis(20);
/// Some file systems keep only whole seconds, or even pairs of them.
const COARSE_TICK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Stat(rustix::fs::Stat);

impl Stat {
    /// `None` if nothing can be seen there. A path that now leads through a link names no file.
    pub fn of(path: &Path) -> Option<Self> {
        let stat = rustix::fs::lstat(path).ok()?;
        let is_real = |parent: &Path| follow_links(parent).is_ok_and(|real| real == parent);
        path.parent().is_none_or(is_real).then_some(Self(stat))
    }

    pub fn within(directory: &OwnedFd, name: &OsStr) -> rustix::io::Result<Self> {
        rustix::fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW).map(Self)
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.0.st_mode)
    }

    pub fn mode(&self) -> u32 {
        self.0.st_mode as u32 & 0o7777
    }

    pub fn size(&self) -> u64 {
        self.0.st_size as u64
    }

    pub fn inode(&self) -> u64 {
        self.0.st_ino as u64
    }

    pub fn shared_inode(&self) -> Option<u64> {
        (self.0.st_nlink > 1).then(|| self.inode())
    }

    /// No program can set this time back, as it can the time of modification.
    pub fn changed_at(&self) -> SystemTime {
        let seconds = u64::try_from(self.0.st_ctime).unwrap_or(0);
        SystemTime::UNIX_EPOCH + Duration::new(seconds, self.0.st_ctime_nsec as u32)
    }

    pub fn fingerprint(&self) -> u64 {
        hash((self.0.st_size, self.0.st_mode, self.0.st_mtime, self.0.st_mtime_nsec))
    }

    /// A number that any later change alters. `began` is a time before the path was looked at.
    ///
    /// A path that changed within a tick of that has none: it could change again and keep its times.
    pub fn mark(&self, began: SystemTime) -> Option<u64> {
        let Self(stat) = self;
        let tick = if stat.st_ctime_nsec == 0 { COARSE_TICK } else { TICK };
        let times = (stat.st_ctime, stat.st_ctime_nsec, stat.st_mtime, stat.st_mtime_nsec);
        (self.changed_at() + tick < began)
            .then(|| hash((stat.st_ino, stat.st_size, stat.st_mode, times)))
    }
}

/// Whether two marks prove that nothing changed between them.
pub fn unchanged(then: Option<u64>, now: Option<u64>) -> bool {
    then.is_some() && then == now
}

fn hash(fields: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_not_trusted_within_a_tick_of_a_change() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let stat = Stat::of(&file.path().canonicalize().unwrap()).unwrap();
        let mark_after = |wait| stat.mark(stat.changed_at() + wait);
        let (early, late) = (Duration::from_millis(10), Duration::from_secs(3));
        assert!(!unchanged(mark_after(early), mark_after(early)));
        assert!(!unchanged(mark_after(early), mark_after(late)));
        assert!(unchanged(mark_after(late), mark_after(late * 2)));
    }
}
