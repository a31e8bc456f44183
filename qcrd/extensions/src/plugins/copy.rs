//! Copying a plugin's folder so that the copy holds nothing from outside it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::InstallError;
use crate::files::inside;
use crate::problem::Problem;

/// `from` is a real path. `skip` is left out, since the copy may be made under `from`.
pub(super) fn copy(from: &Path, to: &Path, skip: &Path) -> Result<(), InstallError> {
    let walk = WalkDir::new(from).into_iter();
    for entry in walk.filter_entry(|entry| entry.file_name() != ".git" && entry.path() != skip) {
        let entry = entry.map_err(InstallError::at(from))?;
        let (path, kind) = (entry.path(), entry.file_type());
        let within =
            |path: &Path| PathBuf::from_iter(path.components().skip(from.components().count()));
        let target = to.join(within(path));
        let copied = if kind.is_dir() {
            fs::create_dir_all(&target)
        } else if kind.is_file() {
            fs::copy(path, &target).map(drop)
        } else if kind.is_symlink() {
            // Written afresh, since an absolute link would still lead to the original.
            let up = PathBuf::from_iter(std::iter::repeat_n("..", entry.depth().saturating_sub(1)));
            symlink(Path::new(".").join(up).join(within(&inside(from, path)?)), &target)
        } else {
            return Err(Problem::new(path, "it is no file, folder or link; remove it").into());
        };
        copied.map_err(InstallError::at(path))?;
    }
    Ok(())
}
