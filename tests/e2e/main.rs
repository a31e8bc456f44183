//! Tests of the real `qcr` and `qcrd`, each with a scratch home and a scripted model on loopback.
//!
//! They are one binary, because linking is what takes the time.

// Helpers outside `#[test]` functions fail by panicking too.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod auth;
mod files;
mod print;
mod providers;
mod search;
mod shell;
mod support;
mod tui;
