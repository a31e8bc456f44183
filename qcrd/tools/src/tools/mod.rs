//! One tool a file. Descriptions and the doc comments on arguments go into every request, so each
//! word there has to earn its place.

pub mod edit_file;
pub mod glob;
pub mod grep;
pub mod list_directory;
pub mod memory;
pub mod read_file;
pub mod shell;
pub mod thinking;
pub mod write_file;
