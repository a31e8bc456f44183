//! The built-in tools of qcr: one file each in `tools`, over the file work that they share in
//! `support`.

mod support;
mod tools;

use std::path::PathBuf;

use qcr_core::tool::{Context, Output, ToolError};
use qcr_core::toolbox::Toolbox;

use crate::support::cancel::cancellable;
use crate::tools::{
    edit_file, glob, grep, list_directory, memory, read_file, shell, thinking, write_file,
};

pub fn builtin() -> Toolbox {
    Toolbox::default()
        .with(read_file::ReadFile)
        .with(write_file::WriteFile)
        .with(edit_file::EditFile)
        .with(shell::Shell)
        .with(grep::Grep)
        .with(glob::Glob)
        .with(list_directory::ListDirectory)
        .with(memory::Memory)
        .with(thinking::Thinking)
}

/// What ReadFile or ListDirectory gives for a path that a prompt mentions.
///
/// `path` comes from [`Context::resolve`]. It does not pass the gate here.
pub async fn attach(path: PathBuf, cx: Context) -> Result<Output, ToolError> {
    cancellable(move |cancel| match path.is_dir() {
        true => list_directory::list(&path),
        false => read_file::read(&path, read_file::ALL_LINES, &cx, cancel),
    })
    .await
}
