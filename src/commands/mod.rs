//! One file for each subcommand.

pub mod acp;
pub mod auth;
pub mod chat;
pub mod config;
pub mod cron;
pub mod daemon;
pub mod doctor;
pub mod inbox;
pub mod job;
pub mod manual;
pub mod mcp;
pub mod models;
pub mod plugin;
pub mod serve;
pub mod session;
pub mod team;
pub mod trust;
pub mod usage;
