//! The built-in tools of qcr: one file each in `tools`, over the file work that they share in
//! `support`.

pub mod jobs;
mod sandbox;
mod support;
mod tools;

use qcr_core::toolbox::Toolbox;

/// The tools that keep no state of their own between calls.
pub fn builtin() -> Toolbox {
    Toolbox::default()
        .with(tools::read_file::ReadFile)
        .with(tools::write_file::WriteFile)
        .with(tools::edit_file::EditFile)
        .with(tools::grep::Grep)
        .with(tools::glob::Glob)
        .with(tools::list_directory::ListDirectory)
        .with(tools::memory::Memory)
        .with(tools::thinking::Thinking)
        .with(tools::todo_write::TodoWrite)
        .with(tools::ask_user_question::AskUserQuestion)
        .with(tools::oracle::Oracle)
}
