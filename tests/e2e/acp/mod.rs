//! `qcr acp`, driven as an editor drives it.

mod bad_input;
pub mod editor;
mod questions;
mod servers;
mod sessions;
mod turns;
