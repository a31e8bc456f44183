//! The terminal interface, driven through a pseudo-terminal and read back from an emulated screen.

mod agents;
mod approvals;
mod chat;
mod dashboard;
mod editor;
mod extensions;
mod jobs;
mod mcp;
mod print;
mod rewind;
mod schedules;
mod setup;
mod sharing;
mod terminal;
mod todos;
mod transcript;
mod trust;
mod window;
