//! One tool a file. Descriptions and the doc comments on arguments go into every request, so each
//! word there has to earn its place.

pub mod ask_user_question;
pub mod browser;
pub mod config;
pub mod copy_path;
pub mod create_directory;
pub mod delete_path;
pub mod edit_file;
pub mod find_and_edit;
pub mod format_file;
pub mod glob;
pub mod grep;
pub mod job;
pub mod list_directory;
pub mod lsp;
pub mod memory;
pub mod mermaid;
pub mod move_path;
pub mod now;
pub mod oracle;
pub mod read_file;
pub mod shell;
pub mod thinking;
pub mod todo_write;
pub mod undo_edit;
pub mod web_fetch;
pub mod web_search;
pub mod write_file;
