//! The file work behind the tools.

pub mod cancel;
pub mod change;
pub mod command;
pub mod diff;
pub mod edit;
pub mod file;
pub mod hits;
pub mod lines;
pub mod near_miss;
pub mod report;
pub mod save;
pub mod walk;
