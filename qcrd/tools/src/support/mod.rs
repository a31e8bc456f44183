//! The file work behind the tools.

pub mod browsers;
pub mod cancel;
pub mod change;
pub mod command;
pub mod copy;
pub mod diagram;
pub mod diff;
pub mod edit;
pub mod entry;
pub mod file;
pub mod filter;
pub mod formatters;
#[cfg(test)]
mod fuzz;
pub mod hits;
pub mod html;
pub mod limits;
pub mod lines;
pub mod near_miss;
pub mod report;
pub mod save;
pub mod substitute;
pub mod sweep;
pub mod transfer;
pub mod tree;
pub mod walk;
pub mod web;
