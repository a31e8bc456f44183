//! The built-in tools of qcr: one file each in `tools`, over the file work that they share in
//! `support`.

pub mod checkpoints;
pub mod jobs;
mod lsp;
mod sandbox;
mod support;
mod tools;
pub mod until;

use std::sync::Arc;

use qcr_core::toolbox::Toolbox;

use self::jobs::Jobs;
pub use self::lsp::{EditErrors, LanguageServers};
pub use self::sandbox::explain_block;
pub use self::support::browsers::Browsers;
pub use self::support::command::Command;
pub use self::tools::browser::Browser;
pub use self::tools::lsp::Lsp;
pub use self::tools::undo_edit::UndoEdit;

/// The tools that keep no state of their own between calls.
pub fn builtin() -> Toolbox {
    let clients = qcr_http::Clients::default();
    Toolbox::default()
        .with(tools::read_file::ReadFile)
        .with(tools::write_file::WriteFile)
        .with(tools::edit_file::EditFile)
        .with(tools::grep::Grep)
        .with(tools::glob::Glob)
        .with(tools::list_directory::ListDirectory)
        .with(tools::memory::Memory)
        .with(tools::thinking::Thinking)
        .with(tools::create_directory::CreateDirectory)
        .with(tools::copy_path::CopyPath)
        .with(tools::move_path::MovePath)
        .with(tools::delete_path::DeletePath)
        .with(tools::web_fetch::WebFetch(clients.clone()))
        .with(tools::web_search::WebSearch(clients))
        .with(tools::find_and_edit::FindAndEdit)
        .with(tools::format_file::FormatFile)
        .with(tools::mermaid::Mermaid)
        .with(tools::now::Now)
        .with(tools::todo_write::TodoWrite)
        .with(tools::ask_user_question::AskUserQuestion)
        .with(tools::config::Config)
        .with(tools::oracle::Oracle)
}

/// Adds Shell and Job, which share the background jobs.
pub fn with_shell(toolbox: Toolbox, jobs: &Arc<Jobs>) -> Toolbox {
    toolbox.with(tools::shell::Shell(jobs.clone())).with(tools::job::JobTool(jobs.clone()))
}
