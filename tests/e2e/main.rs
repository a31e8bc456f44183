//! Tests of the real `qcr` and `qcrd`, each with a scratch home and a scripted model on loopback.
//!
//! They are one binary, because linking is what takes the time.

// Helpers outside `#[test]` functions fail by panicking too.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod a2a;
mod acp;
mod agui;
mod api;
mod approvals;
mod auth;
mod budgets;
mod checkpoints;
mod compaction;
mod config;
mod config_tool;
#[cfg(target_os = "linux")]
mod crash;
mod daemon;
mod doctor;
mod faults;
mod files;
mod fuzz;
mod hooks;
mod inbox;
mod instructions;
mod interop;
mod jobs;
#[cfg(target_os = "linux")]
mod limits;
mod lsp;
mod manual;
mod mcp;
mod memorix;
mod modes;
mod notifications;
mod paths;
mod plugins;
mod print;
mod programs;
mod providers;
mod prune;
mod real_model;
mod records;
mod recovery;
mod releases;
mod rules;
mod sandbox;
mod schedules;
mod search;
mod secrets;
mod serve;
mod service;
mod session_tools;
mod sessions;
mod shell;
mod skills;
#[cfg(target_os = "linux")]
mod soak;
mod subagents;
mod support;
mod teams;
mod timings;
mod tool_docs;
mod trust;
mod tui;
mod turns;
mod until;
mod upgrade;
mod usage;
mod web;
mod worktrees;
