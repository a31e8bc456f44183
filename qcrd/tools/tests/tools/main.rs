//! The tools' edge cases, called with JSON as the loop calls them.
#![allow(clippy::unwrap_used)]

mod arguments;
mod edit;
mod edit_properties;
mod memory;
mod read;
mod search;
mod session;
mod write;
