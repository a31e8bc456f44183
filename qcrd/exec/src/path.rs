//! Finds programs on a `PATH`.

use std::path::PathBuf;

use rustix::fs::{Access, access};

/// Each executable file called `name` in the directories of `path`, in order.
pub fn find_programs(name: &str, path: &str) -> impl Iterator<Item = PathBuf> {
    std::env::split_paths(path)
        // A relative entry would let a repository supply the program.
        .filter(|directory| directory.is_absolute())
        .map(move |directory| directory.join(name))
        .filter(|program| access(program, Access::EXEC_OK).is_ok() && program.is_file())
}
