//! One tool a file. Descriptions and the doc comments on arguments go into every request, so each
//! word there has to earn its place.

pub mod ask_user_question;
pub mod edit_file;
pub mod glob;
pub mod grep;
pub mod job;
pub mod list_directory;
pub mod memory;
pub mod oracle;
pub mod read_file;
pub mod shell;
pub mod thinking;
pub mod todo_write;
pub mod write_file;
