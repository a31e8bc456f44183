//! The terminal interface, driven through a pseudo-terminal and read back from an emulated screen.

mod approvals;
mod chat;
mod dashboard;
mod editor;
mod setup;
mod sharing;
mod terminal;
mod transcript;
mod window;
