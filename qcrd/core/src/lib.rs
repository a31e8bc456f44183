//! The heart of qcrd, free of sockets, SQL and terminals.
//!
//! A session is a log of [`event::Event`]s, and its [`state::State`] is a fold over that log. The
//! [`agent::Agent`] asks the state what comes next, does it, and commits what happened: it streams
//! replies from a [`model::Model`] and runs each [`tool::Tool`] call that passes the [`gate`].
//! Clients watch through a [`feed::Feed`].

pub mod agent;
pub mod arguments;
pub mod asker;
pub mod backoff;
pub mod budget;
pub mod conceal;
pub mod deferred;
mod dotted;
pub mod env;
pub mod event;
pub mod feed;
pub mod files;
pub mod gate;
pub mod id;
pub mod image;
pub mod listener;
pub mod message;
pub mod model;
mod outputs;
pub mod paths;
pub mod prompt;
pub mod settings;
pub mod state;
pub mod steps;
pub mod text;
pub mod tool;
pub mod toolbox;
pub mod until;
