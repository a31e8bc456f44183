//! The tools' edge cases, called with JSON as the loop calls them.
#![allow(clippy::unwrap_used)]

mod arguments;
mod checkpoints;
mod edit;
mod edit_properties;
mod find_and_edit;
mod format;
mod memory;
mod mermaid;
mod paths;
mod read;
mod search;
mod session;
mod write;
