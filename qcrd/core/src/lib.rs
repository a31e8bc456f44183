//! The heart of qcrd, free of sockets, SQL and terminals.
//!
//! A session is a log of [`event::Event`]s. The agent loop streams replies from a
//! [`model::Model`] and runs each [`tool::Tool`] call that passes the [`gate`].

mod arguments;
pub mod env;
pub mod gate;
pub mod id;
pub mod message;
pub mod model;
pub mod paths;
pub mod settings;
pub mod text;
pub mod tool;
pub mod toolbox;
