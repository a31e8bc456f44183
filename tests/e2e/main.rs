//! Tests of the real `qcr` and `qcrd`, each with a scratch home and a scripted model on loopback.
//!
//! They are one binary, because linking is what takes the time.

// Helpers outside `#[test]` functions fail by panicking too.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod auth;
mod config;
mod doctor;
mod files;
mod memorix;
mod print;
mod providers;
mod records;
mod search;
mod shell;
mod support;
mod tui;
mod usage;
